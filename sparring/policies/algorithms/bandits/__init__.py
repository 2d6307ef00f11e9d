"""Bandits: epsilon-greedy, UCB and Thompson sampling, with or without a context."""

from sparring.policies.algorithms.bandits.algorithm import Bandit

__all__ = ["Bandit"]
