"""soft-q and sac on a Box, on tasks whose soft policy is known."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces

import sparring
from tests.support.tasks import Cue, Recall

SMALL = {"model": {"hidden": [32, 32]}}
QUICK = {"steps_per_update": 4, "minibatch": 64}
MODES, WEIGHTS, DEVIATION = np.array([-1.0, 1.0]), np.array([0.75, 0.25]), 0.2


def one_step(pay, action_space):
    return partial(Cue, spaces.Discrete(2), lambda cue, rng: cue, action_space, pay)


def two_modes(cue, action):
    """exp(reward / 0.5) is a mixture of Gaussians, whose weights the cue swaps."""
    weights = WEIGHTS[::-1] if cue else WEIGHTS
    return 0.5 * np.logaddexp.reduce(np.log(weights) - 0.5 * ((action[0] - MODES) / DEVIATION) ** 2)


def test_soft_q_gives_each_mode_its_share(trained):
    env = one_step(two_modes, spaces.Box(-2, 2, (1,)))
    policy = trained(env, {"name": "soft-q", "temperature": 0.5, **QUICK}, 6000, model={"hidden": [64, 64]})
    for cue, left in enumerate(WEIGHTS):
        actions = policy.act_batch([cue] * 2000)[:, 0]
        assert (actions < 0).mean() == pytest.approx(left, abs=0.1)
        assert (np.abs(actions) - 1).std() == pytest.approx(DEVIATION, rel=0.25)
    assert policy.value(0) == pytest.approx(0.5 * math.log(DEVIATION * math.sqrt(2 * math.pi)), abs=0.1)
    assert policy.q_values(0, actions=[[-1], [1]]) == pytest.approx(0.5 * np.log(WEIGHTS), abs=0.15)
    assert policy.act(0, greedy=True) == policy.act(0, greedy=True) == pytest.approx([-1], abs=0.15)

    (network,) = policy.networks.values()
    noise = torch.randn(1, 2000, 1, generator=torch.Generator().manual_seed(0))
    own_draws = 2 * network.sampler(torch.eye(2)[:1], noise).tanh()
    assert all(((own_draws - mode).abs() < 3 * DEVIATION).float().mean() > 0.15 for mode in MODES)


def test_sac_with_a_given_temperature_is_the_gaussian_that_q_implies(trained):
    env = one_step(
        lambda cue, action: -((action[0, 0] - 4 - cue) ** 2), spaces.Box(0, 10, (1, 1), np.float64)
    )
    policy = trained(env, {"name": "sac", "temperature": 2, **QUICK}, 4000, **SMALL)
    actions = policy.act_batch([1] * 2000)
    assert (actions.mean(), actions.std()) == pytest.approx((5, 1), abs=0.2)
    assert policy.q_values(1, actions=np.zeros((3, 4, 1, 1))).shape == (3, 4)


@pytest.mark.parametrize("size", [1e-3, 1e3])
def test_sac_learns_the_temperature_that_keeps_its_entropy(trained, size):
    env = one_step(lambda cue, action: -size * (action[0] - 3) ** 2, spaces.Box(-np.inf, np.inf, (1,)))
    entropy = math.log(0.7 * math.sqrt(2 * math.pi * math.e))
    actions = trained(env, {"name": "sac", "target_entropy": entropy, **QUICK}, 4000, **SMALL).act_batch(
        [0] * 2000
    )
    assert (actions.mean(), actions.std()) == pytest.approx((3, 0.7), abs=0.2)


class Corridor(Recall):
    """Three steps that pay 1 whatever is done."""

    action_space = spaces.Box(-2, 2, (1,))

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return self.steps, 1.0, self.steps == 3, False, {}


@pytest.mark.parametrize(
    "algorithm",
    [{"name": "soft-q", "head": "quantile", "atoms": 4}, {"name": "sac", "n_step": 2, "prioritized": True}],
    ids=["soft-q", "sac"],
)
def test_q_includes_the_entropy_of_later_actions_in_their_own_units(trained, algorithm):
    policy = trained(Corridor, {**algorithm, **QUICK, "temperature": 0.5, "gamma": 1}, 2000, **SMALL)
    assert policy.q_values(0, actions=[0.0]) == pytest.approx([3 + 2 * 0.5 * math.log(4)], abs=0.15)


@pytest.mark.parametrize(("head", "risk", "side"), [("categorical", 0.25, -1), ("implicit", 1, 1)])
def test_a_distributional_critic_weighs_a_gamble(trained, head, risk, side):
    """The stake runs from 0 to 2, and wins three times itself or loses itself."""
    coin = np.random.default_rng(0)
    env = one_step(lambda cue, action: (action[0] + 1) * coin.choice([-1, 3]), spaces.Box(-1, 1, (1,)))
    algorithm = {"name": "sac", "head": head, "atoms": 16, "risk": risk, "temperature": 0.1, "epsilon": 0.5}
    policy = trained(env, algorithm | QUICK, 3000, **SMALL)
    assert side * policy.act(0, greedy=True)[0] > 0.7
    values, probabilities = policy.return_distribution(0, actions=[[0.8]])
    assert probabilities[values < 1].sum() == pytest.approx(0.5, abs=0.15)


class Pointing(Recall):
    action_space = spaces.Box(-1, 1, (1,))

    def step(self, action):
        return super().step(int(action[0] > 0))


def test_memory_reaches_the_sampler(trained):
    algorithm = {"name": "sac", "sequence": 3, "minibatch": 96, "steps_per_update": 6}
    policy = trained(partial(Pointing, 2), algorithm, 3000, model={"hidden": [32], "memory": "gru"})
    for cue in (0, 1):
        policy.reset()
        *_, last = (policy.act(seen, greedy=True) for seen in (cue, Recall.BLANK, Recall.ASKED))
        assert (last[0] > 0) == cue


@pytest.mark.parametrize(
    ("env", "algorithm", "message"),
    [
        ("CartPole-v1", "sac", "sac needs continuous actions.*soft-q"),
        ("multi-goal", "qr-dqn", "needs discrete actions.*soft-q.*sac"),
        ("multi-goal", {"name": "soft-q", "temperature": 0}, "temperature above 0"),
        ("multi-goal", {"name": "sac", "lambda": 0.5}, "lambda"),
        ("multi-goal", {"name": "soft-q", "target_entropy": -1}, "gaussian sampler"),
        ("bandit", {"name": "dqn", "risk": 0.5}, "needs a distribution"),
        ("bandit", {"name": "dqn", "prioritized": True, "lambda": 0.5}, "needs replay"),
    ],
)
def test_settings_that_cannot_work_are_refused(trained, env, algorithm, message):
    with pytest.raises(sparring.InputError, match=message):
        trained(env, algorithm)
