"""From a config to a plan: the agents' policies, the environment's properties, and defaults that fit them."""
