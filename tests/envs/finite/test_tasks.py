import gymnasium
import numpy as np
import pytest

from sparring.envs.finite.deep_sea import DeepSea
from sparring.envs.finite.gridworld import Gridworld
from sparring.envs.protocol import Request
from sparring.errors import InputError
from tests.support.tasks import CLIFF


def outcomes(mdp, state, action):
    own = slice(*mdp.starts[state * mdp.actions + action :][:2])
    columns = mdp.probability, mdp.successor, mdp.reward, mdp.terminal
    return sorted(zip(*(column[own].tolist() for column in columns), strict=True))


@pytest.mark.parametrize(("slip", "env_id"), [(0, "CliffWalking-v1"), (2 / 3, "CliffWalkingSlippery-v1")])
def test_a_map_of_the_cliff_has_gymnasiums_transitions(slip, env_id):
    mdp, table = Gridworld(Request(), map=CLIFF, slip=slip).mdp, gymnasium.make(env_id).unwrapped.P
    for state in range(37):
        for action in range(4):
            ours, theirs = (
                sorted(np.round(each, 9).tolist())
                for each in (outcomes(mdp, state, action), table[state][action])
            )
            assert ours == theirs


def test_a_map_is_text_rows_or_a_file_and_walls_stop_a_move(tmp_path):
    (tmp_path / "map.txt").write_bytes(b"\xef\xbb\xbfS#\r\n.G\r\n")
    for given in ("S#\n.G\n", "S#/.G", ["S#", ".G"], "map.txt"):
        mdp = Gridworld(Request(), map=given, step_reward=-2, goal_reward=10).mdp
        assert outcomes(mdp, 0, 1) == [(1, 0, -2, False)]
        assert outcomes(mdp, 2, 1) == [(1, 3, 8, True)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"map": "S./G"}, "Row 2 .* 1 cells"),
        ({"map": "SX"}, "'X'"),
        ({"map": "..G"}, "needs a start"),
        ({"map": ""}, "needs a start"),
        ({"map": "maze.txt"}, "no file maze.txt"),
        ({"map": 3}, "must be text"),
        ({"map": "SG", "size": 3}, "not both"),
        ({"size": 10**6}, "size must be a number from 2 to 2000"),
        ({"slip": 2}, "slip"),
    ],
)
def test_a_wrong_gridworld_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Gridworld(Request(), **arguments)


def treasure_paths(**arguments):
    """Plays every sequence of actions in a sea of size 5."""
    paths = np.indices((2,) * 5).reshape(5, -1)
    env, returns = DeepSea(Request(copies=32, metrics=("treasure",)), size=5, **arguments), 0
    env.reset()
    for actions in paths:
        assert not env.done.any()
        env.step([actions[:, None, None]])
        returns += env.reward[:, 0]
    assert env.terminated.all()
    assert np.sort(returns)[[0, -2, -1]] == pytest.approx([-0.008, 0, 0.99])
    return paths.T[env.info[:, 0] == 1].tolist()


def test_one_path_finds_the_treasure_and_the_mapping_hides_it():
    assert treasure_paths(random_mapping=False) == [[1] * 5]
    found = [treasure_paths(mapping_seed=seed) for seed in range(4)]
    assert [len(paths) for paths in found] == [1] * 4
    assert len({str(paths) for paths in found}) > 1
