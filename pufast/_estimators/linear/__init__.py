"""The classifiers whose log-odds are linear in the features, one a file."""
