"""The user's code may have annotations that only a type checker can evaluate, as this file does."""

from typing import TYPE_CHECKING, ClassVar

import gymnasium
import pytest
from torch import nn

import sparring
from sparring import InputError
from sparring.platform.config import load_config
from sparring.policies.algorithms.q_learning import QLearning

if TYPE_CHECKING:
    from decimal import Decimal as Unknown


class Wrapped(gymnasium.Wrapper):
    def __init__(self, env: Unknown, label: Unknown | None = None):
        super().__init__(env)

    def reset(self, *, seed: Unknown | None = None, options=None):
        return super().reset(seed=seed, options=options)

    def action_masks(self) -> Unknown:
        return [False, True]


def make(label: Unknown | None = None):
    return Wrapped(gymnasium.make("CartPole-v1"))


class Encoder(nn.Linear):
    def __init__(self, width: Unknown = 3):
        super().__init__(4, width)


class Scaled(QLearning):
    parent: ClassVar[Unknown | None] = None
    scale: Later = 1.0


class Unresolved(QLearning):
    scale: Unknown = 1.0


Later = float


def test_an_environment_a_network_and_an_algorithm_train(trained):
    algorithm = {"name": Scaled, "scale": 2}
    policy = trained(make, algorithm, 64, env_args={"label": 1}, model={"network": Encoder})
    assert policy.networks["agent"].algorithm.scale == 2
    assert policy.networks["agent"].spec.masked


def test_a_settings_type_holds_though_it_is_defined_later():
    with pytest.raises(InputError, match=r"algorithm.scale must be a number"):
        load_config({"env": "bandit", "algorithm": {"name": Scaled, "scale": "big"}})


def test_a_settings_type_must_be_known():
    with pytest.raises(InputError, match=r"the type of scale .* must be known"):
        sparring.train(env="bandit", algorithm=Unresolved)
