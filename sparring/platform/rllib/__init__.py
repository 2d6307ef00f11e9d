"""Sparring as an RLlib Algorithm, with its own EnvRunner and Learner that pass arrays."""

from sparring.imports import without_collecting

with without_collecting():
    from sparring.platform.rllib.algorithm import SparringAlgorithm, plan_for
    from sparring.platform.rllib.config import SparringConfig, rllib_config

__all__ = ["SparringAlgorithm", "SparringConfig", "plan_for", "rllib_config"]
