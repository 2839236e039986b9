"""Fitted models as JSON files."""
