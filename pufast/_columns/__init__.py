"""What a fit learns of a raw table's categories and free text, before the model."""
