"""One folder for each algorithm."""
