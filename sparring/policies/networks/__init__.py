"""Networks: from rows of observations to actions and values."""

from collections.abc import Callable

import torch

from sparring.envs.spaces import ActionLayout
from sparring.policies.blueprint import Blueprint
from sparring.policies.networks.actor_critic import ActorCritic
from sparring.policies.networks.base import Choice, Mode, Network
from sparring.policies.networks.continuous.network import ContinuousQNetwork
from sparring.policies.networks.q import QNetwork
from sparring.policies.settings import PolicyGradientSettings, QSettings, Settings, by_family

__all__ = ["Choice", "Mode", "Network", "build_network"]


def _q_network(blueprint: Blueprint) -> Network:
    return (QNetwork if ActionLayout(blueprint.action).discrete else ContinuousQNetwork)(blueprint)


NETWORKS: dict[type[Settings], Callable[[Blueprint], Network]] = {
    PolicyGradientSettings: ActorCritic,
    QSettings: _q_network,
}


def build_network(blueprint: Blueprint, seed: int = 0) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return by_family(NETWORKS, blueprint.settings)(blueprint).eval()
