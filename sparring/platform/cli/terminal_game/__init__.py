"""A person against a policy, in the terminal."""
