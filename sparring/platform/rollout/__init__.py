"""Rollout collection, for training and for evaluation. It does not use Ray."""

from sparring.platform.rollout.episode_stats import Episodes
from sparring.platform.rollout.sampler import Rollout, Sampler

__all__ = ["Episodes", "Rollout", "Sampler"]
