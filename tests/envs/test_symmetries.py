import numpy as np
import pettingzoo
import pytest

from benchmarks.plain_games import Reversi
from sparring.envs.check import check_env
from tests.support.counters import variant
from tests.support.turn_games import Bet

CELLS = np.arange(36).reshape(6, 6)


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr("sparring.envs.check.MOST_SECONDS", np.inf)
    monkeypatch.setattr("sparring.envs.check.MOST_STEPS", 200)
    monkeypatch.setattr("sparring.envs.symmetries.MOST_MOVES", 100)


def checked(base, *symmetries):
    report = check_env(variant(base, metadata={"negamax": True, "symmetries": symmetries}), {})
    return report.symmetries, report.violations


def transposed(board):
    return board.swapaxes(0, 1)


def test_true_symmetries_pass_even_if_they_change_the_start():
    found, violations = checked(Reversi, (transposed, CELLS.T.ravel()), (np.fliplr, np.fliplr(CELLS).ravel()))
    assert found == ["confirmed", "not tested, since it changes the position in which a game starts"]
    assert not violations
    assert check_env("tic-tac-toe", {}).symmetries == ["confirmed"] * 7


def test_a_wrong_order_of_actions_is_an_error():
    found, (violation,) = checked(Reversi, (transposed, CELLS.ravel()))
    assert found == ["wrong"]
    assert violation.fatal
    assert "[0] is no symmetry: after the images of these actions" in violation.problem


def test_turning_connect_four_upside_down_is_an_error():
    def upside_down():
        env = pettingzoo.make("aec", "classic/connect_four-v3")
        env.unwrapped.metadata = env.metadata | {
            "symmetries": [(np.fliplr, range(6, -1, -1)), (np.flipud, range(7))]
        }
        return env

    report = check_env(upside_down, {})
    assert report.symmetries == ["confirmed", "wrong"]
    assert "the observation is not the mirrored one" in report.violations[0].problem


def test_a_difference_that_chance_may_have_made_is_no_error():
    assert checked(Bet, (lambda seen: seen, [1, 0])) == (["not tested, since the game has chance in it"], [])
