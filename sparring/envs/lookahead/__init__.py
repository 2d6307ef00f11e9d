"""Games as a tree search sees them: positions that can be copied and played on, apart from the real game."""
