"""Help where reward is rare. Each aid changes what a trainer learns from, and never what a run reports."""
