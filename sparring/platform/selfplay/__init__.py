"""Self-play: the pool of opponents, and the measures of a policy whose return says nothing."""
