"""Trainers of tables and bandits, which change their arrays directly and need no gradients."""
