"""The one loop that plays environments, for training and for evaluation. There is no Ray in it."""

from sparring.platform.sampling.episode_stats import Episodes
from sparring.platform.sampling.sampler import Rollout, Sampler

__all__ = ["Episodes", "Rollout", "Sampler"]
