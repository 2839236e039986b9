"""One algorithm a file. A solver returns a status, and never warns."""
