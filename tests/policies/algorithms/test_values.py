"""Values with known answers, through `sparring.train` and `sparring.load`."""

import math
from functools import partial

import numpy as np
import pytest

import sparring
from tests.support.tasks import Graph

FRESH = {"lambda": 0.7, "batch": 128, "minibatch": 64, "epochs": 2}
CATEGORICAL = {"head": "categorical"}
SMALL = {"model": {"hidden": [32]}}


def label(algorithm):
    return "-".join(f"{key}={value}" for key, value in algorithm.items())


def each(*algorithms):
    return pytest.mark.parametrize("algorithm", algorithms, ids=label)


@each(
    {"name": "dqn"},
    {"name": "dqn", "n_step": 3},
    {"name": "c51"},
    {"name": "c51", **FRESH, "batch": 32},
    {"name": "soft-q", **FRESH},
    {"name": "ppo"},
    {"name": "a2c"},
)
def test_truncation_is_not_an_end(trained, algorithm):
    policy = trained(partial(Graph, [{0: (1, 0)}], limit=5), {**algorithm, "gamma": 0.9}, 10_000)
    assert policy.value(0) == pytest.approx(10, abs=0.3)


@each({"name": "dqn"}, {"name": "dqn", "n_step": 3}, {"name": "c51", **FRESH}, {"name": "ppo", "batch": 128})
def test_a_truncated_episode_is_valued_from_its_own_last_observation(trained, algorithm):
    """Half of the episodes are cut where 8 is still to come; the next episode starts where 3.5 is."""
    moves = [{0: (1, 1)}, {0: (1, 2)}, {0: (8, None)}]
    limits = iter([2, None] * 100)
    env = lambda: Graph(moves, limit=next(limits))  # noqa: E731
    policy = trained(env, {**algorithm, "gamma": 0.5}, 5000)
    assert [policy.value(place) for place in range(3)] == pytest.approx([3.5, 5, 8], abs=0.15)


@each(
    {"name": "dqn"},
    {"name": "soft-q", "n_step": 2},
    {"name": "vdn"},
    {"name": "qr-dqn", "atoms": 4},
    {"name": "dqn", "lambda": 0.3, "batch": 64, "epochs": 4},
)
def test_values_do_not_run_away_from_what_the_rewards_allow(algorithm):
    """No return of CartPole passes 100 at this gamma, but each noisy maximum adds to the next."""
    restless = {"epsilon": 1, "lr": 0.02, "target_every": 2, "steps_per_update": 4, "minibatch": 16}
    quiet = {"evaluation": {"episodes": 0}, "tracking": False, **SMALL}
    run = sparring.train(env="CartPole-v1", algorithm=algorithm | restless, stop={"steps": 12_000}, **quiet)
    assert 20 < max(record["learning"]["agent"].get("value", 0) for record in run.history) < 135


@each({"name": "dqn", "n_step": 3}, {"name": "dqn", **FRESH})
def test_exploration_does_not_lower_the_values_of_longer_returns(trained, algorithm):
    moves = [{0: (0, 1), 1: (0, 1)}, {0: (1, None), 1: (-5, None)}]
    policy = trained(partial(Graph, moves), {**algorithm, "gamma": 1, "epsilon": 1}, 6000, **SMALL)
    assert policy.q_values(0) == pytest.approx([1, 1], abs=0.1)


@each(
    {"name": "dqn", "dueling": True},
    {"name": "dqn", "double": False},
    {"name": "c51", "dueling": True},
    {"name": "soft-q", "temperature": 0.1, "n_step": 2},
    {"name": "soft-q", "temperature": 0.1, **FRESH},
)
def test_an_illegal_action_enters_no_target_and_is_never_played(trained, algorithm):
    """Action 1 pays 9 where it is legal. Graph raises if it is played elsewhere."""
    env = partial(Graph, [{0: (0, 1), 1: (9, None)}, {0: (1, None)}])
    policy = trained(env, {**algorithm, "gamma": 1, "epsilon": 0.8}, 6000, **SMALL)
    assert policy.q_values(0, mask=[1, 1]) == pytest.approx([1, 9], abs=0.2)
    assert policy.value(1, mask=[1, 0]) == pytest.approx(1, abs=0.2)
    assert policy.probabilities(0, mask=[1, 0]).tolist() == [1, 0]


@each({}, CATEGORICAL, FRESH)
def test_soft_q_on_two_arms(trained, algorithm):
    env = partial(Graph, [{0: (1, None), 1: (0, None)}])
    policy = trained(env, {"name": "soft-q", "temperature": 0.5, **algorithm}, **SMALL)
    assert policy.q_values(0) == pytest.approx([1, 0], abs=0.03)
    assert policy.probabilities(0)[0] == pytest.approx(0.881, abs=0.01)
    assert policy.value(0) == pytest.approx(1.063, abs=0.03)
    assert policy.act_batch(np.zeros(4000, int)).mean() == pytest.approx(0.119, abs=0.025)


@each({}, CATEGORICAL, {"n_step": 2}, FRESH, FRESH | CATEGORICAL)
def test_soft_q_includes_the_entropy_of_later_decisions(trained, algorithm):
    moves = [{0: (0, 1), 1: (0, 2)}, dict.fromkeys(range(4), (0, None)), {0: (0, None)}]
    policy = trained(
        partial(Graph, moves), {"name": "soft-q", "temperature": 1, "gamma": 1, **algorithm}, 6000, **SMALL
    )
    assert policy.q_values(0, mask=[1, 1, 0, 0])[:2] == pytest.approx([math.log(4), 0], abs=0.06)


def test_the_categorical_head_puts_mass_on_the_right_atoms(trained):
    env = partial(Graph, [{0: (2, None), 1: (2.25, None)}])
    policy = trained(env, {"name": "c51", "atoms": 11, "support": [-5, 5], "epsilon": 1}, 6000)
    values, probabilities = policy.return_distribution(0)
    assert values[0] == pytest.approx(np.arange(-5, 6), abs=1e-6)
    assert probabilities[:, 7:9] == pytest.approx(np.array([[1, 0], [0.75, 0.25]]), abs=0.02)


@pytest.mark.parametrize("size", [300, 0.01, -5000])
@each({"name": "c51"}, {"name": "dqn"}, {"name": "c51", **FRESH})
def test_the_range_fits_itself_to_the_returns(trained, algorithm, size):
    moves = [{0: (size / 5, place + 1 if place < 4 else None)} for place in range(5)]
    policy = trained(partial(Graph, moves), {**algorithm, "gamma": 1}, 6000)
    assert policy.value(0) == pytest.approx(size, rel=0.03)


def test_the_scalar_head_learns_the_mean_of_a_skewed_reward(trained):
    env = partial(Graph, [{0: (lambda rng: 100 * (rng.random() < 0.2), None)}])
    assert trained(env, "dqn", 6000, **SMALL).value(0) == pytest.approx(20, abs=2.5)
