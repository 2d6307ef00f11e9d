"""Networks: from rows of observations to actions and values."""

from collections.abc import Callable

import torch

from sparring.envs.spaces import ActionLayout
from sparring.policies.blueprint import Blueprint
from sparring.policies.networks.actor_critic import ActorCritic
from sparring.policies.networks.base import Choice, Mode, Network
from sparring.policies.networks.continuous.network import ContinuousQNetwork
from sparring.policies.networks.lookup.arms import Arms, LinearArms
from sparring.policies.networks.lookup.table import Predictor, Table
from sparring.policies.networks.q import QNetwork
from sparring.policies.settings import (
    BanditSettings,
    CloningSettings,
    PolicyGradientSettings,
    QSettings,
    Settings,
    TableSettings,
    by_family,
)

__all__ = ["Choice", "Mode", "Network", "build_network"]


def _q_network(blueprint: Blueprint) -> Network:
    return (QNetwork if ActionLayout(blueprint.action).discrete else ContinuousQNetwork)(blueprint)


def _table(blueprint: Blueprint) -> Network:
    if getattr(blueprint.settings, "policy", None) is None:
        return Table(blueprint)
    return Predictor(blueprint, build_network(blueprint.skills[0]) if blueprint.skills else None)


def _arms(blueprint: Blueprint) -> Network:
    assert isinstance(blueprint.settings, BanditSettings)
    return (LinearArms if blueprint.settings.context == "linear" else Arms)(blueprint)


NETWORKS: dict[type[Settings], Callable[[Blueprint], Network]] = {
    PolicyGradientSettings: ActorCritic,
    QSettings: _q_network,
    CloningSettings: ActorCritic,
    TableSettings: _table,
    BanditSettings: _arms,
}


def build_network(blueprint: Blueprint, seed: int = 0) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return by_family(NETWORKS, blueprint.settings)(blueprint).eval()
