import numpy as np
import pytest

from sparring.envs.check import check_env
from tests.support.counters import Counter, Pair, Turns, variant
from tests.support.turn_games import Row


@pytest.mark.parametrize(
    ("env", "api"),
    [
        (Pair, "parallel"),
        (Turns, "AEC"),
        (Row, "AEC"),  # it declares negamax, and a player may move twice
        ("Taxi-v3", "Gymnasium"),
        ("tic-tac-toe", "batched"),
        ("classic/tictactoe-v3", "AEC"),
    ],
)
def test_a_sound_environment_has_no_violation(env, api):
    report = check_env(env, {})
    assert report.violations == []
    assert api in report.api
    assert report.steps > report.episodes > 0
    assert report.steps_per_second > 0


@pytest.mark.parametrize(
    ("base", "attributes", "problem", "fatal"),
    [
        (
            Counter,
            {"observe": lambda self: [np.nan if self.t == 2 else 0]},
            '"agent", step 2: its observation',
            True,
        ),
        (Counter, {"observe": lambda self: [0, 0]}, "shape (2,)", True),
        (
            Counter,
            {"step": lambda self, action: ([0], np.inf, True, False, {})},
            "reward is NaN or infinite",
            True,
        ),
        (Counter, {"step": lambda self, action: ([0], 0, True, {})}, "step must return", True),
        (Counter, {"info": lambda self: {"action_mask": [0, 0, 0]}}, "mask is empty", True),
        (Counter, {"observe": lambda self: [-2]}, "holds -2, outside Box(0, 100, (1,))", False),
        (Counter, {"observe": lambda self: np.random.default_rng().random(1)}, "same seed", False),
        (Counter, {"step": lambda self, action: ([0], 0, False, False, {})}, "No episode ended", False),
        (Pair, {"possible_agents": None}, "possible_agents is not set", False),
        (Pair, {"state": lambda self: 1 / 0}, "ZeroDivisionError", False),
        (Turns, {"_accumulate_rewards": lambda self: None}, "last() does not give", False),
        (Turns, {"metadata": {"negamax": True}}, "do not sum to zero", False),
    ],
)
def test_each_violation_is_found_alone(base, attributes, problem, fatal, monkeypatch):
    monkeypatch.setattr("sparring.envs.check.MOST_SECONDS", np.inf)
    (violation,) = check_env(variant(base, **attributes), {}).violations
    assert problem in violation.problem
    assert violation.fatal == fatal
