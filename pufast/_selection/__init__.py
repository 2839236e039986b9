"""Whatever rests on held-out rows."""
