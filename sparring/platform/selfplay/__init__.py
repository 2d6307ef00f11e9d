"""Self-play: the opponent pool, and ratings and exploitability, which show progress where return cannot."""
