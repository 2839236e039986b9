"""Fitted linear models as JSON files."""
