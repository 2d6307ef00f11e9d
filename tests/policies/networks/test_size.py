"""Counted sizes, against counts by hand and against the networks that are then built."""

import math
from dataclasses import replace

import pytest

from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.policies.networks import build_network
from sparring.policies.networks.size import size_of

DQN, PLAIN = {"name": "dqn", "dueling": False}, {"hidden": [8], "layer_norm": False, "seat": False}


def spec_of(env, algorithm, model=PLAIN):
    plan = make_plan(load_config({"env": env, "algorithm": algorithm, "model": model}))
    (spec,) = plan.policy_specs.values()
    return spec


def test_a_dense_network_by_hand():
    """Its units are the hidden ones, a Q for each action, and the loss."""
    size = size_of(spec_of("CartPole-v1", DQN), math.inf)
    assert size == ((4 + 1) * 8 + (8 + 1) * 2, 8 + 2 + 1)


def test_a_convolution_has_units_at_each_position():
    spec = spec_of("connect-four", DQN, PLAIN | {"conv": [{"channels": 5, "kernel": 4}]})
    size, features = size_of(spec, math.inf), 5 * 3 * 4
    assert size.weights == (4 * 4 * 2 + 1) * 5 + (features + 1) * 8 + (8 + 1) * 7
    assert size.units == features + 5 + 8 + 7 + 1  # each bias counts as a unit too


@pytest.mark.parametrize(
    ("env", "algorithm", "memory"),
    [("spread", "mappo", "gru"), ("spread", "qmix", "none"), ("multi-goal", "soft-q", "none")],
)
def test_the_count_is_that_of_the_built_network(env, algorithm, memory):
    spec = spec_of(env, algorithm, {"hidden": [8], "memory": memory})
    assert size_of(spec, math.inf).weights == sum(each.numel() for each in build_network(spec).parameters())


def test_counting_stops_before_a_layer_that_no_machine_could_hold():
    spec = spec_of("CartPole-v1", DQN)
    huge = replace(spec, model=replace(spec.model, hidden=[10**6] * 3))
    assert size_of(huge, 10**9).weights == (4 + 1) * 10**6 + 10**12
