"""Behaviour cloning."""

from sparring.policies.algorithms.cloning.algorithm import BehaviourCloning

__all__ = ["BehaviourCloning"]
