"""What a fit gives: one immutable `Result`, and its form as plain values."""
