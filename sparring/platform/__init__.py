"""How it runs: config, RLlib classes, sampling, run folders, tracking and the command line."""
