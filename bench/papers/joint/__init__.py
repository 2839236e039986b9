"""Tables 2-4 and Figures 1-2 of Wawrzeńczyk and Mielniczuk (2022)."""
