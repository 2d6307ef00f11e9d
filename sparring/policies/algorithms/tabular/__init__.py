"""Tabular learners: Q-learning, SARSA, Monte Carlo, TD(n) and planning in a learned model."""

from sparring.policies.algorithms.tabular.algorithm import ModelBased, Sarsa, TabularQLearning

__all__ = ["ModelBased", "Sarsa", "TabularQLearning"]
