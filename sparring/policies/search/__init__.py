"""Choosing a move by looking ahead."""
