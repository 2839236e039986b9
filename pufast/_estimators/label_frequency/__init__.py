"""Estimators of the label frequency c alone."""
