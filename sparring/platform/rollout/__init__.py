"""The one loop that plays environments, for training and for evaluation. There is no Ray in it."""

from sparring.platform.rollout.episode_stats import Episodes
from sparring.platform.rollout.sampler import Rollout, Sampler

__all__ = ["Episodes", "Rollout", "Sampler"]
