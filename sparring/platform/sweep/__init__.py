"""Many runs from one file: variants x tasks x seeds, or a search, through Ray Tune."""
