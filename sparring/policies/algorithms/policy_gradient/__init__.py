"""REINFORCE, A2C, PPO, MAPPO and MMD."""

from sparring.policies.algorithms.policy_gradient.algorithm import PolicyGradient

__all__ = ["PolicyGradient"]
