"""Policies that are arrays of estimates and not neural networks: tables, and the arms of bandits."""
