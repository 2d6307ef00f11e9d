import numpy as np
import pytest
from gymnasium import spaces

from sparring.envs.spaces import ObservationLayout
from sparring.errors import InputError
from tests.support.counters import Counter, Pair, variant


@pytest.mark.parametrize(("name", "count"), [("classic/connect_four-v3", 1), ("classic/tictactoe-v3", 7)])
def test_a_game_played_through_a_symmetry_is_the_symmetric_game(played, name, count):
    spec = played(name).spec
    assert spec.negamax
    assert len(set(spec.symmetries)) == count
    for symmetry in spec.symmetries:
        game, image = played(name), played(name)
        for action in (0, 1, 5, 3):
            game.step([np.full((1, 2, 1), action)])
            image.step([np.full((1, 2, 1), symmetry.action.index(action))])
        assert (game.observation[0][0, 0, list(symmetry.observation)] == image.observation[0][0, 0]).all()


def test_a_symmetry_moves_floats_and_bytes_in_one_row(played):
    def mirror(seen):
        return {"lamps": seen["lamps"][::-1], "sides": seen["sides"][::-1]}

    shown = {"lamps": np.int8([1, 1, 0]), "sides": np.float32([0.25, 7])}
    space = spaces.Dict(lamps=spaces.MultiBinary(3), sides=spaces.Box(0, 9, (2,)))
    metadata = {"symmetries": [(mirror, [2, 1, 0])]}
    env = played(variant(Counter, observation_space=space, observe=lambda self: shown, metadata=metadata))
    row = env.observation[0][0, 0, list(env.spec.symmetries[0].observation)]
    np.testing.assert_equal(ObservationLayout(env.spec.groups[0].observation).unpack(row), mirror(shown))


def test_teams_and_negamax_are_read_from_the_metadata(played):
    spec = played(variant(Pair, metadata={"teams": [["right"], ["left"]], "negamax": True})).spec
    assert (spec.teams, spec.negamax) == ((("right",), ("left",)), True)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"teams": [["lft"]]}, 'Did you mean "left"'),
        ({"teams": ["left", "right"]}, "list of lists"),
        ({"teams": [["left"], ["left"]]}, "twice"),
        ({"symmetries": [np.flip]}, "list of"),
        ({"symmetries": [(np.flip, [0, 0, 1])]}, "each action"),
        ({"symmetries": [(lambda seen: seen + 1, [0, 1, 2])]}, "only move"),
    ],
)
def test_a_wrong_declaration_is_refused(played, metadata, message):
    with pytest.raises(InputError, match=message):
        played(variant(Pair, metadata=metadata))
