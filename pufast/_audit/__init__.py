"""The statistics of an audit: its draw, the second-stage model, and its counts."""
