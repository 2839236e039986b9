"""The evidence, intervals and survey designs."""
