"""The smooth model: its basis, its prior, and the effects read off it."""
