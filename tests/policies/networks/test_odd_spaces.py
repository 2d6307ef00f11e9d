"""Spaces and networks that are valid, but not the usual ones."""

import math
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

from sparring.envs.adapters.rows import describe_space
from sparring.envs.random_play import random_rows
from sparring.envs.spaces import ActionLayout, Space
from sparring.platform.planning.compatibility import fitting
from sparring.policies.networks.encoders import Convolutions, sides_after
from sparring.policies.networks.preprocessor import Image
from sparring.policies.settings import Convolution
from tests.support.tasks import NUMBERS, Cue, sampled


def small_codes(cue, rng):
    return np.append(cue, rng.integers(3, size=3)).astype(np.uint8)


@pytest.mark.parametrize(
    ("algorithm", "space", "show"),
    [
        ("dqn", spaces.Box(0, 255, (4,), np.uint8), small_codes),
        ("ppo", spaces.Box(0, 1, (4,)), lambda cue, rng: 3000.0 + 500.0 * small_codes(cue, rng)),
        ("ppo", spaces.Box(-1, 1, (4,)), lambda cue, rng: 0.001 * small_codes(cue, rng)),
    ],
)
def test_a_cue_is_learned_where_the_bounds_mislead(trained, algorithm, space, show):
    policy, rng = trained(partial(Cue, space, show), algorithm, 1500), np.random.default_rng(0)
    assert [policy.act(show(cue, rng), greedy=True) for cue in [0, 1] * 10] == [0, 1] * 10


def test_an_image_too_small_for_the_largest_ones_layers_is_flattened(rollouts):
    space = spaces.Dict(camera=spaces.Box(0, 255, (36, 36, 3), np.uint8), map=spaces.Box(0, 1, (7, 7, 2)))
    plan, _ = rollouts(sampled(space), 1, 0)
    assert plan.config.model.scale_observations is True
    assert plan.networks()["all"].torso.encoder.width == 64 + 7 * 7 * 2


@pytest.mark.parametrize(
    ("space", "mask", "expected"),
    [
        (spaces.Tuple([spaces.Discrete(2), NUMBERS]), ([1, 0], None), [1, 0]),
        (spaces.Tuple([spaces.Discrete(2)] * 2), [1, 0, 0, 1], [1, 0, 0, 1]),
        (spaces.MultiDiscrete([[1, 2], [2, 1]]), (([1], [0, 1]), ([1, 0], [1])), [1, 0, 1, 1, 0, 1]),
        (
            spaces.Dict(a=spaces.MultiDiscrete([2, 1]), b=spaces.Discrete(2), c=NUMBERS),
            {"c": None, "b": None, "a": (np.array([0, 1]), np.array([1]))},
            [0, 1, 1, 1, 1],
        ),
    ],
)
def test_a_mask_may_be_nested_as_gymnasium_nests_it(space, mask, expected):
    assert ActionLayout(describe_space(space, "")).pack_mask(mask).tolist() == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_random_play_takes_the_largest_float_for_infinity(dtype):
    limits = np.finfo(dtype)
    layout = ActionLayout(describe_space(spaces.Box(limits.min, limits.max, (2,), dtype), ""))
    assert np.abs(random_rows(layout, np.empty((50, 0)), np.random.default_rng(0))).max() <= 1


def test_an_empty_leaf_and_a_mask_that_masks_nothing_are_just_observed(trained):
    space = spaces.Dict(action_mask=spaces.MultiBinary(3), others=spaces.Box(0, 1, (0,)))
    policy = trained(partial(sampled(space), NUMBERS, lambda cue, action: 0), "ppo", 50)
    assert NUMBERS.contains(policy.act(space.sample()))


@pytest.mark.parametrize(
    ("observation", "expected"),
    [
        (Space.discrete(5000), {"dqn", "sarsa", "ucb"}),
        (Space.box(-1, 1, (4,)), {"dqn", "sarsa", "ucb"}),
        (Space.box(-1, 1, (18,)), {"dqn", "ucb"}),
        (Space.box(0, 255, (84, 84), "uint8"), {"dqn"}),
    ],
)
def test_tables_are_said_to_fit_only_where_they_would(observation, expected):
    assert {"dqn", "sarsa", "ucb"}.intersection(fitting(observation, Space.discrete(2))) == expected


class Narrow(nn.Linear):
    def __init__(self, width=3):
        super().__init__(2, width)


def test_an_option_of_the_users_network_is_not_given_the_space(rollouts):
    plan, _ = rollouts(sampled(NUMBERS), 1, 0, model={"network": f"{__name__}:Narrow"})
    assert plan.networks()["all"].torso.encoder.width == 3


def test_a_team_that_takes_turns_stores_the_memory_of_those_who_wait(rollouts):
    model = {"hidden": [2], "memory": "gru"}
    teams = [["player_1", "player_2"]]
    _, (rollout,) = rollouts("tic-tac-toe", 3, 1, copies=1, algorithm="mappo", model=model, teams=teams)
    table = rollout.transitions["all"]
    assert table.seat[1:3].tolist() == [[-1, 1], [0, -1]]
    assert table.memory[1, 0].any()
    assert table.memory[1, 0].tolist() == table.memory[2, 0].tolist()


@pytest.mark.parametrize("image", [Image(6, 7, 2, False), Image(9, 8, 3, True)])
def test_a_convolution_by_patches_is_torchs(image):
    layers = [Convolution(5, 3, 2), Convolution(4, 2)]
    convolutions = Convolutions(image, layers, sides_after(image, layers))
    boards = torch.randn(3, math.prod(image[:3]))
    planes = image.planes(boards)
    for layer in convolutions.layers:
        planes = layer(planes).relu()
    with patch.object(torch.nn.Conv2d, "forward", side_effect=AssertionError("not by patches")):
        torch.testing.assert_close(convolutions(boards), planes.permute(0, 2, 3, 1).flatten(1))
