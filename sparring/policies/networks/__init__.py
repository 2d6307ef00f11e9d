"""Networks: from rows of observations to actions and values."""

from collections.abc import Callable

import torch

from sparring.envs.spaces import ActionLayout
from sparring.policies.algorithms.bandits.network import Arms, LinearArms
from sparring.policies.algorithms.q_learning.continuous.network import ContinuousQNetwork
from sparring.policies.algorithms.q_learning.network import QNetwork
from sparring.policies.algorithms.tabular.network import Predictor, Table
from sparring.policies.networks.actor_critic import ActorCritic
from sparring.policies.networks.base import Choice, Mode, Network
from sparring.policies.settings import (
    Algorithm,
    Bandit,
    BehaviourCloning,
    PolicyGradient,
    QLearning,
    ValueTable,
    by_family,
)
from sparring.policies.spec import PolicySpec

__all__ = ["Choice", "Mode", "Network", "build_network"]


def _q_network(spec: PolicySpec) -> Network:
    return (QNetwork if ActionLayout(spec.action).discrete else ContinuousQNetwork)(spec)


def _table(spec: PolicySpec) -> Network:
    if getattr(spec.algorithm, "policy", None) is None:
        return Table(spec)
    return Predictor(spec, build_network(spec.skills[0]) if spec.skills else None)


def _arms(spec: PolicySpec) -> Network:
    assert isinstance(spec.algorithm, Bandit)
    return (LinearArms if spec.algorithm.context == "linear" else Arms)(spec)


NETWORKS: dict[type[Algorithm], Callable[[PolicySpec], Network]] = {
    PolicyGradient: ActorCritic,
    QLearning: _q_network,
    BehaviourCloning: ActorCritic,
    ValueTable: _table,
    Bandit: _arms,
}


def build_network(spec: PolicySpec, seed: int = 0) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return by_family(NETWORKS, spec.algorithm)(spec).eval()
