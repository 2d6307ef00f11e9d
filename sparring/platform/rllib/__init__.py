"""Sparring as an RLlib Algorithm, with its own EnvRunner and Learner that pass arrays."""

from sparring.imports import importing_libraries

with importing_libraries():
    from sparring.platform.rllib.algorithm import SparringAlgorithm, SparringConfig, plan_for, rllib_config
    from sparring.platform.rllib.learner import SparringLearner

__all__ = ["SparringAlgorithm", "SparringConfig", "SparringLearner", "plan_for", "rllib_config"]
