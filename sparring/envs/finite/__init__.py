"""Finite MDPs: as data to solve, and as environments to play."""

from sparring.envs.finite.env import FiniteEnv
from sparring.envs.finite.mdp import FiniteMDP

__all__ = ["FiniteEnv", "FiniteMDP"]
