"""The one loop that plays environments, for training and for evaluation. There is no Ray in it."""

from sparring.platform.sampling.ledger import Episodes
from sparring.platform.sampling.sampler import Rollout, Sampler
from sparring.platform.sampling.training import TrainingSampler

__all__ = ["Episodes", "Rollout", "Sampler", "TrainingSampler"]
