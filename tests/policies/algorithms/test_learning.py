"""Tiny tasks that each family has to learn, whatever the spaces."""

from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from torch import nn

import sparring
from sparring.errors import InputError
from tests.support.tasks import Cue, Recall

both_families = pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
BIT = spaces.Discrete(2), lambda cue, rng: cue


def reward_of(policy, env, episodes=100):
    total = 0
    for seed in range(episodes):
        policy.reset()
        (observation, _), over = env.reset(seed=seed), False
        while not over:
            observation, reward, over, _, _ = env.step(policy.act(observation, greedy=True))
            total += reward
    return total / episodes


@pytest.fixture(scope="module")
def learned(trained):
    def learned(env, algorithm, steps=4000, **config):
        return reward_of(trained(env, algorithm, steps, **config), env())

    return learned


@pytest.mark.parametrize(
    "algorithm",
    ["dqn", "soft-q", "c51", "ppo", "a2c", "reinforce", {"name": "reinforce", "baseline": False}],
    ids=str,
)
def test_every_preset_follows_a_cue(learned, algorithm):
    assert learned(partial(Cue, *BIT), algorithm) == 1


NESTED = spaces.Dict(
    speed=spaces.Box(-np.inf, np.inf, (2,), np.float64),
    gear=spaces.Discrete(3, start=-1),
    inner=spaces.Tuple([spaces.MultiDiscrete([2, 3], start=[5, 0]), spaces.MultiBinary(3)]),
    map=spaces.Box(0, 255, (6, 6, 1), np.uint8),
)


def hidden_in(leaf, cue, rng):
    bits = {
        name: cue if name == leaf else int(rng.integers(2))
        for name in ("speed", "gear", "dial", "lamp", "map")
    }
    return {
        "map": np.full((6, 6, 1), 200 * bits["map"], np.uint8),
        "inner": (np.array([5 + bits["dial"], 2]), np.int8([0, bits["lamp"], 1])),
        "gear": 2 * bits["gear"] - 1,
        "speed": np.array([5000.0 + 300 * bits["speed"], rng.normal(0, 2000)]),
    }


@both_families
@pytest.mark.parametrize("leaf", ["speed", "gear", "dial", "lamp", "map"])
def test_a_cue_in_any_leaf_is_learned(learned, algorithm, leaf):
    assert learned(partial(Cue, NESTED, partial(hidden_in, leaf)), algorithm, 3000) > 0.97


@both_families
def test_observations_and_rewards_in_the_thousands(learned, algorithm):
    show = lambda cue, rng: np.float32([3000 + 1000 * cue + rng.normal(0, 100)])  # noqa: E731
    env = partial(Cue, spaces.Box(0, 1e4, (1,)), show, pay=lambda cue, action: 5000 + 2000 * (cue == action))
    assert learned(env, algorithm) == 7000


@both_families
@pytest.mark.parametrize("shape", [(16, 16, 3), (2, 16, 16)])
def test_a_task_from_pixels(learned, algorithm, shape):
    def show(cue, rng):
        """A bar somewhere, across or upright."""
        image, (y, x) = np.zeros((16, 16), np.uint8), rng.integers(1, 10, 2)
        image[y : y + 1 + 4 * cue, x : x + 5 - 4 * cue] = 255
        return np.broadcast_to(image[..., None] if shape[0] == 16 else image, shape)

    assert learned(partial(Cue, spaces.Box(0, 255, shape, np.uint8), show), algorithm, 4000) > 0.95


@both_families
@pytest.mark.parametrize(
    "space", [spaces.MultiDiscrete([2, 3], start=[0, 4]), spaces.MultiBinary(2)], ids=str
)
def test_actions_of_several_choices(learned, algorithm, space):
    second = 6 if isinstance(space, spaces.MultiDiscrete) else 1
    pay = lambda cue, action: (int(action[0] == cue) + int(action[1] == second)) / 2  # noqa: E731
    assert learned(partial(Cue, *BIT, space, pay), algorithm) == 1


@pytest.mark.parametrize(
    ("space", "goals"),
    [
        (spaces.Box(10, 30, (1,)), (16, 24)),
        (spaces.Box(-np.inf, np.inf, (1,), np.float64), (-1, 1)),
        (spaces.Box(0, np.inf, (1,)), (0.5, 2)),
        (spaces.Box(-2, 1, (2, 2)), (-1, 0)),
    ],
    ids=str,
)
def test_box_actions_are_learned_and_stay_inside_their_space(learned, space, goals):
    pay = lambda cue, action: -np.abs(action - goals[cue]).mean() / (goals[1] - goals[0])  # noqa: E731
    assert learned(partial(Cue, *BIT, space, pay), "ppo", 6000) > -0.12


def test_a_nested_action(learned):
    space = spaces.Dict(push=spaces.Box(-1, 1, (1,)), keys=spaces.Tuple([spaces.Discrete(2, start=3)]))
    pay = lambda cue, action: (action["keys"][0] == 3 + cue) - abs(action["push"][0] - 0.5)  # noqa: E731
    assert learned(partial(Cue, *BIT, space, pay), "ppo", 6000) > 0.85


@pytest.mark.parametrize(
    "algorithm", [{"name": "ppo"}, {"name": "dqn"}, {"name": "dqn", "lambda": 0.8, "batch": 256}], ids=str
)
def test_recall_needs_memory(learned, algorithm):
    algorithm = algorithm | {"sequence": 8}
    assert learned(Recall, algorithm, 10_000, model={"memory": "gru", "hidden": [32]}) == 1
    assert learned(Recall, algorithm, 10_000, model={"hidden": [32]}) < 0.7


class Encoder(nn.Module):
    def __init__(self, observation_space):
        super().__init__()
        self.layer = nn.Linear(observation_space["speed"].shape[0], 8)

    def forward(self, observation):
        assert observation["map"].shape[1:] == (6, 6, 1)
        return self.layer(observation["speed"])


@both_families
def test_the_users_own_network_learns_and_is_loaded_only_on_trust(learned, algorithm):
    env, model = partial(Cue, NESTED, partial(hidden_in, "speed")), {"network": f"{__name__}:Encoder"}
    assert learned(env, algorithm, model=model, output="run") > 0.97
    with pytest.raises(InputError, match="trust=True"):
        sparring.load("run")
