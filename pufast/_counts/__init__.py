"""What a fitted model says about given rows: how many are positive, and which."""
