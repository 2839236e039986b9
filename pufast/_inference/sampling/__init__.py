"""The two ways in which labeled and unlabeled rows can have been drawn."""
