"""A round robin of a run's snapshots and other opponents."""
