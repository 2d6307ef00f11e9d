"""Trainers: each observes a policy's transitions, and updates its network in place."""

from sparring.policies.networks import Network
from sparring.policies.trainers.base import JointTrainer, Trainer
from sparring.policies.trainers.collective import ALONE, Collective
from sparring.policies.trainers.gradient import GradientTrainer
from sparring.policies.trainers.on_policy import OnPolicyTrainer
from sparring.policies.trainers.replay import ReplayTrainer

__all__ = [
    "Collective",
    "GradientTrainer",
    "JointTrainer",
    "OnPolicyTrainer",
    "ReplayTrainer",
    "Trainer",
    "build_trainer",
]


def build_trainer(network: Network, seed: int, collective: Collective = ALONE) -> Trainer:
    return network.algorithm.build_trainer(network, seed, collective)
