"""Read what callers pass into one source of rows, or say why it cannot be read."""
