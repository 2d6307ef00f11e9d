"""Choosing a move by looking ahead, in games whose rules are compiled."""
