import numpy as np
import pytest

from sparring.envs.catalog import make_env
from sparring.envs.protocol import Request
from sparring.errors import InputError


def test_paper_beats_rock_and_loses_to_scissors():
    env = make_env("rock-paper-scissors", {}, Request(copies=3))
    env.reset()
    env.step([np.array([[[1], [0]], [[1], [1]], [[1], [2]]])])
    assert env.reward.tolist() == [[1, -1], [0, 0], [-1, 1]]
    assert env.done.all()


def test_players_may_have_different_numbers_of_actions():
    env = make_env("rock-paper-scissors", {"payoff": [[1, 2, 3], [4, 5, 6]]}, Request())
    env.reset()
    env.step([np.array([[[1]]]), np.array([[[2]]])])
    assert [str(group.action) for group in env.spec.groups] == ["Discrete(2)", "Discrete(3)"]
    assert env.reward.tolist() == [[6, -6]]


@pytest.mark.parametrize("payoff", [3, [], [[]], [1, 2], [[1, 2], [3]], [["a"]], [[np.nan]]], ids=str)
def test_a_payoff_that_is_no_matrix_of_numbers_is_refused(payoff):
    with pytest.raises(InputError, match=r"env_args\.payoff"):
        make_env("rock-paper-scissors", {"payoff": payoff}, Request())
