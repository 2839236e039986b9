"""The algorithms of Wawrzeńczyk and Mielniczuk (2022)."""
