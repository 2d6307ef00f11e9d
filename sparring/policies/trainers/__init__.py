"""Trainers: one for each policy, which observes decisions and updates its network in place."""

from sparring.policies.networks import Network
from sparring.policies.networks.actor_critic import ActorCritic
from sparring.policies.networks.q import QNetwork
from sparring.policies.trainers.base import Trainer
from sparring.policies.trainers.peers import ALONE, Peers
from sparring.policies.trainers.policy_gradient import PolicyGradientTrainer
from sparring.policies.trainers.q_fresh import FreshQTrainer
from sparring.policies.trainers.q_replay import ReplayQTrainer

__all__ = ["Trainer", "build_trainer"]


def build_trainer(network: Network, seed: int, peers: Peers = ALONE) -> Trainer:
    if isinstance(network, QNetwork):
        family = ReplayQTrainer if network.settings.lambda_ is None else FreshQTrainer
        return family(network, seed, peers)
    assert isinstance(network, ActorCritic)
    return PolicyGradientTrainer(network, seed, peers)
