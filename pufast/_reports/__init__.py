"""What is read off a fitted model: tables, summaries and counts."""
