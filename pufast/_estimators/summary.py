"""The path by which a summary that 0.1.0 pickled finds its class."""

from pufast._reports.summary import Summary

__all__ = ["Summary"]
