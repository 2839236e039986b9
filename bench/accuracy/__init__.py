"""Errors and coverage, against known truths."""
