"""DQN and its family, on discrete and continuous actions."""

from sparring.policies.algorithms.q_learning.algorithm import QLearning
from sparring.policies.algorithms.q_learning.soft import SoftQ

__all__ = ["QLearning", "SoftQ"]
