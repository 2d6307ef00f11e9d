"""Losses, returns and backups, as pure functions."""
