"""Methods for sparse rewards. Each changes what a trainer learns from, and never what a run reports."""
