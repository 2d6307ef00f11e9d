"""Networks: from rows of observations to actions and values."""

import torch

from sparring.policies.blueprint import Blueprint
from sparring.policies.networks.actor_critic import ActorCritic
from sparring.policies.networks.base import Choice, Mode, Network
from sparring.policies.networks.q import QNetwork
from sparring.policies.settings import PolicyGradientSettings, QSettings, Settings

__all__ = ["Choice", "Mode", "Network", "build_network"]

NETWORKS: dict[type[Settings], type[Network]] = {PolicyGradientSettings: ActorCritic, QSettings: QNetwork}


def build_network(blueprint: Blueprint, seed: int = 0) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return NETWORKS[type(blueprint.settings)](blueprint).eval()
