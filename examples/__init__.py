"""Scripts that use pufast. Run one as `python -m examples.leads`."""
