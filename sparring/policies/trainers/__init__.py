"""Trainers: one for each policy, which observes decisions and updates its network in place."""

from collections.abc import Callable
from typing import Any

from sparring.policies.algorithms.bandits.network import Arms, LinearArms
from sparring.policies.algorithms.bandits.trainer import BanditTrainer, LinearBanditTrainer
from sparring.policies.algorithms.cloning.trainer import CloningTrainer
from sparring.policies.algorithms.policy_gradient.trainer import PolicyGradientTrainer
from sparring.policies.algorithms.q_learning.lambda_trainer import QLambdaTrainer
from sparring.policies.algorithms.q_learning.network import QNetwork
from sparring.policies.algorithms.q_learning.replay_trainer import ReplayQTrainer
from sparring.policies.algorithms.q_learning.value_network import ValueNetwork
from sparring.policies.algorithms.tabular.model_based import ModelTrainer
from sparring.policies.algorithms.tabular.temporal_difference import TemporalTrainer
from sparring.policies.networks import Network
from sparring.policies.settings import (
    Algorithm,
    Bandit,
    BehaviourCloning,
    ModelBased,
    PolicyGradient,
    QLearning,
    ValueTable,
    by_family,
)
from sparring.policies.trainers.base import Trainer
from sparring.policies.trainers.collective import ALONE, Collective
from sparring.policies.trainers.q_continuous import ContinuousQTrainer

__all__ = ["Trainer", "build_trainer"]


def _q_trainer(network: ValueNetwork, seed: int, collective: Collective) -> Trainer:
    if not isinstance(network, QNetwork):
        return ContinuousQTrainer(network, seed, collective)
    return (ReplayQTrainer if network.algorithm.lambda_ is None else QLambdaTrainer)(
        network, seed, collective
    )


def _bandit_trainer(network: Arms, seed: int, collective: Collective) -> Trainer:
    return (LinearBanditTrainer if isinstance(network, LinearArms) else BanditTrainer)(
        network, seed, collective
    )


TRAINERS: dict[type[Algorithm], Callable[[Any, int, Collective], Trainer]] = {
    PolicyGradient: PolicyGradientTrainer,
    QLearning: _q_trainer,
    BehaviourCloning: CloningTrainer,
    ValueTable: TemporalTrainer,
    ModelBased: ModelTrainer,
    Bandit: _bandit_trainer,
}


def build_trainer(network: Network, seed: int, collective: Collective = ALONE) -> Trainer:
    return by_family(TRAINERS, network.spec.algorithm)(network, seed, collective)
