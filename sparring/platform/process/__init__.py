"""The process that a run is in: its threads, generators, hangs and crashes."""
