"""One folder for each algorithm, and the classes that they and the user's own are built on."""

from sparring.policies.algorithms.base import Algorithm
from sparring.policies.algorithms.gradient import GradientAlgorithm
from sparring.policies.algorithms.replay import ReplayAlgorithm
from sparring.policies.settings import Auto, Schedule, fill, setting

__all__ = ["Algorithm", "Auto", "GradientAlgorithm", "ReplayAlgorithm", "Schedule", "fill", "setting"]
