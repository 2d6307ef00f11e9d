import numpy as np
import pytest

from sparring.envs.builtin.bandit import Bandit
from sparring.envs.protocol import Request
from sparring.errors import InputError


def pulled(arm, seed=0, metrics=(), **arguments):
    env = Bandit(Request(copies=20_000, seed=seed, metrics=metrics), **arguments)
    env.reset()
    env.step([np.full((20_000, 1, 1), arm)])
    return env


@pytest.mark.parametrize(("arm", "mean"), [(0, 0.2), (1, 0.5), (2, 0.8)])
def test_default_arms_are_bernoulli(arm, mean):
    reward = pulled(arm).reward
    assert set(reward.ravel()) == {0, 1}
    assert reward.mean() == pytest.approx(mean, abs=0.015)


@pytest.mark.parametrize(
    ("arguments", "deviation"),
    [({"kind": "gaussian"}, 1), ({"deviation": 0}, 0), ({"kind": "Gaussian", "deviation": [9, 2]}, 2)],
)
def test_gaussian_arms(arguments, deviation):
    reward = pulled(1, means=[0, -30], **arguments).reward
    assert (reward.mean(), reward.std()) == pytest.approx((-30, deviation), abs=0.05)


def test_an_episode_is_one_pull_and_reports_its_regret():
    env = pulled(0, metrics=("other", "regret"))
    assert env.spec.agents == ("agent",)
    assert (env.done & env.terminated[:, 0] & env.acting[:, 0] & ~env.truncated[:, 0]).all()
    np.testing.assert_allclose(env.info[0], [np.nan, 0.6])


def test_a_context_moves_the_means_and_the_regret():
    env = Bandit(
        Request(copies=50, metrics=("regret",)), means=[1, 0], weights=[[2, 0], [0, -3]], deviation=0
    )
    env.reset()
    x, y = env.observation[0][:, 0].T.copy()
    env.step([np.zeros((50, 1, 1), int)])
    np.testing.assert_allclose(env.reward[:, 0], 1 + 2 * x, atol=1e-6)
    np.testing.assert_allclose(env.info[:, 0], np.maximum(-3 * y - 1 - 2 * x, 0), atol=1e-6)
    assert (env.observation[0][:, 0, 0] != x).all()


def test_payments_follow_the_seed():
    assert (pulled(1, seed=3).reward == pulled(1, seed=3).reward).all()
    assert (pulled(1, seed=3).reward != pulled(1, seed=4).reward).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"means": []}, "means must be a list"),
        ({"means": 3}, "means must be a list"),
        ({"means": [0.5, "high"]}, "not 'high'"),
        ({"means": [np.nan], "kind": "gaussian"}, "not nan"),
        ({"means": [0, 2]}, "kind=gaussian"),
        ({"kind": "bernoulli", "deviation": 1}, "no deviation"),
        ({"weights": [[1], [2]]}, "weights must be 3 lists"),
        ({"contexts": 10**9}, "contexts must be a number from 0 to 1000"),
        ({"kind": "poisson"}, "bernoulli or gaussian"),
        ({"deviation": -1}, "deviation must be a number from 0"),
        ({"deviation": [1, 2]}, "each of the 3 arms"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Bandit(Request(), **arguments)
