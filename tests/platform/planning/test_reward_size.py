"""Defaults hold under large penalties, jackpots, offsets and any scale of rewards."""

from functools import partial

import numpy as np
import pytest

from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.platform.planning.reward_size import reward_size
from tests.support.tasks import Graph


def five_steps(*pays):
    """The first of `pays` is for action 0 in the first step, action 1 in the second, and so on."""
    return partial(
        Graph,
        [
            {(place + k) % len(pays): (pay, place + 1 if place < 4 else None) for k, pay in enumerate(pays)}
            for place in range(5)
        ],
    )


@pytest.mark.parametrize("pays", [(1, 0, -100), (1e-4, 0, -1e-2), (1.01e4, 1e4, 1e4)], ids=str)
def test_soft_q_takes_the_best_action(trained, pays):
    policy = trained(five_steps(*pays), "soft-q", 6000)
    assert sum(policy.probabilities(place)[place % 3] for place in range(5)) > 4.7


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
@pytest.mark.parametrize(
    ("counts", "size"),
    [
        ({1: 100}, 1),
        ({-1: 100}, 1),
        ({0: 90, 1: 6, -1: 4}, 0.1),
        ({1: 40, 0: 30, -100: 30}, 0.3),
        ({1: 50, -100: 50}, 0.5),
        ({0: 60, 1: 39, 5000: 1}, 0.39),
        ({1000: 60, 1001: 40}, 0.4),
        ({0: 79, -100: 20, 1: 1}, 0.01),
        ({0: 70, -100: 30}, 0),
        ({0: 100}, 0),
    ],
    ids=str,
)
def test_the_size_of_rewards_is_that_of_their_finest_steps(counts, size, scale):
    rewards = np.float32(scale * np.repeat(list(counts), list(counts.values())))
    assert reward_size(rewards) == pytest.approx(size * scale, rel=1e-3)


def test_rewards_that_vary_continuously_are_as_large_as_their_spread():
    rng = np.random.default_rng(0)
    costs = -rng.uniform(0, 10, 800)
    assert reward_size(costs) == pytest.approx(5, rel=0.05)
    assert 5 < reward_size(costs + 1000) < 10
    assert 5 < reward_size(costs - 1e4 * (rng.random(800) < 0.1)) < 10


@pytest.mark.parametrize(
    ("env", "temperature"), [("CartPole-v1", 0.047), ("Acrobot-v1", 0.05), ("Pendulum-v1", 0.32)]
)
def test_ordinary_rewards_give_a_twentieth_of_their_mean_size(env, temperature):
    plan = make_plan(load_config({"env": env, "algorithm": "soft-q"}))
    assert plan.config.algorithm.temperature == temperature


def test_a_reward_that_random_play_misses_outweighs_the_entropy_of_a_long_episode():
    settings = make_plan(load_config({"env": five_steps(0, 0, 0), "algorithm": "soft-q"})).config.algorithm
    assert 0 < settings.temperature * np.log(3) / (1 - settings.gamma) < 0.1 * 1e-4
