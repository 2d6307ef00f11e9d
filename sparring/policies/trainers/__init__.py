"""Trainers: one for each policy, which observes decisions and updates its network in place."""

from collections.abc import Callable
from typing import Any

from sparring.policies.networks import Network
from sparring.policies.networks.lookup.arms import Arms, LinearArms
from sparring.policies.networks.q import QNetwork
from sparring.policies.networks.q_base import ValueNetwork
from sparring.policies.settings import (
    BanditSettings,
    CloningSettings,
    ModelBasedSettings,
    PolicyGradientSettings,
    QSettings,
    Settings,
    TableSettings,
    by_family,
)
from sparring.policies.trainers.base import Trainer
from sparring.policies.trainers.cloning import CloningTrainer
from sparring.policies.trainers.lookup.bandit import BanditTrainer, LinearBanditTrainer
from sparring.policies.trainers.lookup.model_based import ModelTrainer
from sparring.policies.trainers.lookup.temporal import TemporalTrainer
from sparring.policies.trainers.peers import ALONE, Peers
from sparring.policies.trainers.policy_gradient import PolicyGradientTrainer
from sparring.policies.trainers.q_continuous import ContinuousQTrainer
from sparring.policies.trainers.q_fresh import FreshQTrainer
from sparring.policies.trainers.q_replay import ReplayQTrainer

__all__ = ["Trainer", "build_trainer"]


def _q_trainer(network: ValueNetwork, seed: int, peers: Peers) -> Trainer:
    if not isinstance(network, QNetwork):
        return ContinuousQTrainer(network, seed, peers)
    return (ReplayQTrainer if network.settings.lambda_ is None else FreshQTrainer)(network, seed, peers)


def _bandit_trainer(network: Arms, seed: int, peers: Peers) -> Trainer:
    return (LinearBanditTrainer if isinstance(network, LinearArms) else BanditTrainer)(network, seed, peers)


TRAINERS: dict[type[Settings], Callable[[Any, int, Peers], Trainer]] = {
    PolicyGradientSettings: PolicyGradientTrainer,
    QSettings: _q_trainer,
    CloningSettings: CloningTrainer,
    TableSettings: TemporalTrainer,
    ModelBasedSettings: ModelTrainer,
    BanditSettings: _bandit_trainer,
}


def build_trainer(network: Network, seed: int, peers: Peers = ALONE) -> Trainer:
    return by_family(TRAINERS, network.blueprint.settings)(network, seed, peers)
