"""A review: check rows, learn from the answers, and know when to stop."""
