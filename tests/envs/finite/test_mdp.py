import numpy as np
import pytest
from scipy import sparse

from sparring.envs import FiniteMDP
from sparring.envs.finite import FiniteEnv
from sparring.envs.protocol import Request
from sparring.envs.spaces import Space
from sparring.errors import InputError

# From state 0, action 0 stays and action 1 reaches the terminal state 1 three times in four.
MOVES = np.array([[[1, 0], [0.25, 0.75]], [[0, 0], [0, 0]]])
REWARDS = np.array([[-1.0, 2.0], [0, 0]])


def stepped(mdp, action, steps=1):
    env = FiniteEnv(Request(copies=4000), mdp)
    env.reset()
    for _ in range(steps):
        env.step([np.full((4000, 1, 1), action)])
    return env


@pytest.mark.parametrize("form", [np.asarray, lambda moves: sparse.csr_array(moves.reshape(4, 2))])
def test_play_follows_the_arrays(form):
    env = stepped(FiniteMDP.from_arrays(form(MOVES), REWARDS, terminal=[1]), action=1)
    assert env.terminated.mean() == pytest.approx(0.75, abs=0.03)
    assert (env.reward == 2).all()
    assert not env.observation[0].any()


def test_a_limit_truncates_and_a_reward_may_depend_on_the_next_state():
    by_outcome = np.arange(8.0).reshape(2, 2, 2)
    mdp = FiniteMDP.from_arrays(MOVES, by_outcome, terminal=[False, True], max_steps=2)
    assert [stepped(mdp, 0, steps).truncated.mean() for steps in (1, 2, 3)] == [0, 1, 0]
    env = stepped(mdp, 1)
    np.testing.assert_array_equal(env.reward, 2 + env.terminated)


def test_a_table_may_start_anywhere_and_leave_out_actions_and_states():
    table = {5: {2: [(1.0, 6, 3.0, True)]}}
    mdp = FiniteMDP.from_table(table, Space.discrete(2, start=5), Space.discrete(2, start=1))
    assert mdp.legal.tolist() == [[False, True], [True, True]]
    assert (mdp.successor[0], mdp.reward[0], mdp.terminal.all()) == (1, 3, True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transitions": MOVES * 0.9}, "action 0 in state 0 sum to 0.9"),
        ({"transitions": MOVES[:, :1]}, r"shapes are \(2, 1, 2\) and \(2, 2\)"),
        ({"transitions": MOVES + np.array([0.5, -0.5])}, "negative"),
        ({"rewards": REWARDS * np.nan}, "NaN"),
        ({"terminal": []}, "State 1 has no action"),
        ({"terminal": [7]}, "states 0 to 1"),
        ({"initial": [0.5, 0.1]}, "first state sum to 0.6"),
    ],
)
def test_wrong_arrays_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        FiniteMDP.from_arrays(**{"transitions": MOVES, "rewards": REWARDS, "terminal": [1]} | changes)
