"""`temperature=`, against what each kind of policy says without one."""

from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces

from sparring.errors import InputError
from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.policies.policy import Policy
from sparring.policies.temperature import from_values
from tests.support.tasks import Cue

SEEN, MASK = np.float32([0.5]), [1, 1, 0, 1]


def policy_of(algorithm, action=None, **keys):
    """With weights at random, so that no two actions are alike."""
    env = partial(Cue, spaces.Box(0, 1, (1,)), lambda *_: SEEN, action or spaces.Discrete(4), lambda *_: 0.0)
    networks = make_plan(load_config({"env": env, "algorithm": algorithm, **keys})).networks()
    generator = torch.Generator().manual_seed(0)
    for weight in networks["agent"].parameters():
        weight.data.normal_(0, 0.1, generator=generator)
    return Policy(networks, seed=0)


@pytest.mark.parametrize("algorithm", ["ppo", {"name": "soft-q", "temperature": 0.1}], ids=str)
def test_probabilities_are_raised_to_a_power_and_drawn_from(algorithm):
    policy = policy_of(algorithm)
    own = policy.probabilities(SEEN, mask=MASK)
    for temperature in (0.2, 1, 3):
        expected = own ** (1 / temperature) / (own ** (1 / temperature)).sum()
        assert policy.probabilities(SEEN, mask=MASK, temperature=temperature) == pytest.approx(
            expected, abs=1e-5
        )
    drawn = policy.act_batch([SEEN] * 4000, mask=[MASK] * 4000, temperature=3)
    assert np.bincount(drawn) / 4000 == pytest.approx(expected, abs=0.03)
    assert 2 not in drawn
    assert (
        policy.act(SEEN, mask=MASK, temperature=0)
        == policy.act(SEEN, mask=MASK, temperature=1e-9)
        == own.argmax()
    )


def test_a_greedy_policy_goes_by_its_q_values():
    policy = policy_of("dqn")
    q, chances = policy.q_values(SEEN, mask=MASK), policy.probabilities(SEEN, mask=MASK, temperature=2.5)
    assert chances.argsort().tolist() == q.argsort().tolist()
    assert chances.max() / chances[chances > 0].min() == pytest.approx(np.exp(2))


def test_moves_of_equal_value_are_equally_likely():
    values = np.array([[0.5, -np.inf, 0.5]])
    assert from_values(values, np.array([2]), 1).probabilities.tolist() == [[0.5, 0, 0.5]]


@pytest.mark.parametrize("algorithm", ["ppo", "dqn", "soft-q", "q-learning"])
def test_each_of_several_choices_is_drawn_as_probabilities_says(algorithm):
    policy = policy_of(algorithm, spaces.MultiDiscrete([2, 3]))
    drawn = policy.act_batch([SEEN] * 4000, temperature=2)
    shares = np.concatenate([np.bincount(drawn[:, 0], minlength=2), np.bincount(drawn[:, 1], minlength=3)])
    assert shares / 4000 == pytest.approx(policy.probabilities(SEEN, temperature=2), abs=0.03)


def test_memory_advances_as_without_one():
    plain = policy_of("ppo", model={"memory": "gru"})
    warm, before = plain.fork(), plain.probabilities(SEEN)
    plain.act(SEEN), warm.act(SEEN, temperature=2)
    assert warm.probabilities(SEEN) == pytest.approx(plain.probabilities(SEEN), abs=1e-6)
    assert warm.probabilities(SEEN) != pytest.approx(before, abs=1e-5)


def test_a_temperature_that_cannot_hold_is_refused():
    policy = policy_of("ppo")
    for temperature in (-1, np.nan, np.inf, "2", True):
        with pytest.raises(InputError, match="number of 0 or more"):
            policy.act(SEEN, temperature=temperature)
    with pytest.raises(InputError, match="only one of them"):
        policy.act(SEEN, greedy=True, temperature=1)
    with pytest.raises(InputError, match="needs discrete actions"):
        policy_of("ppo", spaces.Box(-1, 1, (1,))).act(SEEN, temperature=1)
