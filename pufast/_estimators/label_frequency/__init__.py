"""Estimators of the label frequency c alone, one a file."""
