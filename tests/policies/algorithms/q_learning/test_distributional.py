"""Learned distributions against exact ones, and acting on their worst share."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import wasserstein_distance

import sparring
from tests.support.tasks import Graph

SMALL = {"model": {"hidden": [32]}}


def coin(heads, chance=0.5, tails=0.0):
    return lambda rng: heads if rng.random() < chance else tails


@pytest.mark.parametrize(
    "algorithm",
    [
        {"name": "c51", "prioritized": True},
        {"name": "qr-dqn", "n_step": 3, "dueling": False},
        {"name": "iqn"},
        {"name": "qr-dqn", "lambda": 0.7, "batch": 64, "minibatch": 64, "lr": [0.01, 0]},
    ],
    ids=str,
)
def test_each_head_learns_the_distribution_of_a_chain(trained, algorithm):
    """The second action is legal only at the start, where it pays too little."""
    moves = [{0: (coin(1), 1), 1: (0, None)}, {0: (coin(2, 0.25), 2)}, {0: (coin(4), None)}]
    policy = trained(partial(Graph, moves), {**algorithm, "gamma": 0.9}, 5000, **SMALL)
    values, probabilities = policy.return_distribution(0, mask=[1, 1])
    wins = np.indices((2, 2, 2)).reshape(3, -1).T
    exact, chances = wins @ [1, 2 * 0.9, 4 * 0.81], np.where(wins[:, 1], 0.25, 0.75)
    assert wasserstein_distance(values[0], exact, probabilities[0], chances) < 0.05 * exact.max()


@pytest.mark.parametrize("algorithm", ["qr-dqn", {"name": "iqn", "steps_per_update": 1}], ids=str)
def test_quantiles_of_a_rare_reward(trained, algorithm):
    policy = trained(partial(Graph, [{0: (coin(10, 0.25), None)}]), algorithm, 4000, **SMALL)
    (quantiles,), _ = policy.return_distribution(0)
    assert quantiles[:22] == pytest.approx(0, abs=1)
    assert quantiles[26:] == pytest.approx(10, abs=1)
    assert policy.value(0) == pytest.approx(2.5, abs=0.35)


@pytest.mark.parametrize("head", ["quantile", "implicit"])
def test_a_soft_backup_mixes_the_distributions_of_later_actions(trained, head):
    """Averaging their quantiles instead would give one point."""
    moves = [{0: (0, 1)}, {0: (0, None), 1: (1, None)}]
    algorithm = {"name": "soft-q", "head": head, "atoms": 16, "temperature": 1, "gamma": 1}
    values, probabilities = trained(partial(Graph, moves), algorithm, 3000, **SMALL).return_distribution(
        0, mask=[1, 0]
    )
    chances = np.exp([0, 1]) / np.exp([0, 1]).sum()
    entropy = -chances @ np.log(chances)
    assert wasserstein_distance(values[0], entropy + np.arange(2), probabilities[0], chances) < 0.07


@pytest.mark.parametrize(("name", "size"), [("c51", 1e-3), ("qr-dqn", 1e3), ("iqn", 1)])
@pytest.mark.parametrize(("risk", "arm"), [(0.25, 0), (1, 1)])
def test_risk_decides_between_a_safe_arm_and_a_better_mean(trained, name, size, risk, arm):
    env = partial(Graph, [{0: (size, None), 1: (coin(5 * size, tails=-size), None)}])
    policy = trained(env, {"name": name, "risk": risk}, 1500, **SMALL)
    assert policy.act(0) == policy.probabilities(0).argmax() == arm


def test_a_run_draws_its_distributions():
    run = sparring.train(
        env="tic-tac-toe", algorithm="iqn", stop={"steps": 300}, tracking=False, evaluation={"episodes": 0}
    )
    assert Path(run.path, "pictures", "return-distributions.png").read_bytes().startswith(b"\x89PNG")
