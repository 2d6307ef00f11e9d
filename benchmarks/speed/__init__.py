"""Sparring's speed beside that of its peers, on matched work."""
