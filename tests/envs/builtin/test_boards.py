import numpy as np
import pettingzoo
import pytest

from sparring.envs.builtin.boards import CONNECT_FOUR, TIC_TAC_TOE, game_for
from sparring.envs.builtin.connect_four import ConnectFour
from sparring.envs.builtin.in_a_row import START, is_legal, observe, state_from, step
from sparring.envs.builtin.tic_tac_toe import TicTacToe
from sparring.envs.catalog import make_env
from sparring.envs.protocol import Request
from sparring.errors import InputError

TWINS = pytest.mark.parametrize(
    ("twin_class", "original_id"),
    [(ConnectFour, "classic/connect_four-v3"), (TicTacToe, "classic/tictactoe-v3")],
)
BOARDS = pytest.mark.parametrize("twin_class", [ConnectFour, TicTacToe])


def started(twin_class, **request):
    env = twin_class(Request(**request))
    env.reset()
    return env


def play(env, moves):
    env.step([np.repeat(np.reshape(moves, (-1, 1, 1)), 2, axis=1)])


def seen(env):
    return env.observation[0][env.acting], env.mask[0][env.acting]


def random_moves(env, rng):
    mask = seen(env)[1]
    return (rng.random(mask.shape) + mask).argmax(1)


@TWINS
@pytest.mark.parametrize("blunders", [0.0, 0.2])
def test_twin_plays_as_pettingzoo_does(twin_class, original_id, blunders):
    twin, original, rng = started(twin_class), pettingzoo.make("aec", original_id), np.random.default_rng(0)
    original.reset()
    agents, results = original.possible_agents, set()
    assert twin.spec.agents == tuple(agents)
    for _ in range(1500):
        observation, (board, mask) = original.last()[0], seen(twin)
        assert twin.acting[0].tolist() == [agent == original.agent_selection for agent in agents]
        assert board[0].tolist() == observation["observation"].ravel().tolist()
        assert mask[0].tolist() == observation["action_mask"].tolist()

        move = rng.integers(mask.size) if rng.random() < blunders else random_moves(twin, rng)[0]
        original.step(move)
        play(twin, move)
        assert twin.reward[0].tolist() == [original.rewards[agent] for agent in agents]
        assert twin.terminated[0].tolist() == [original.terminations[agent] for agent in agents]
        assert twin.done[0] == all(original.terminations.values())
        assert not twin.truncated.any()
        if twin.done[0]:
            results.add(tuple(twin.reward[0]))
            original.reset()
    assert results >= {(1, -1), (-1, 1)}
    assert bool(results & {(-1, 0), (0, -1)}) == bool(blunders)


def test_a_full_connect_four_board_is_a_draw():
    env = started(ConnectFour)
    for column in [0, 1] * 3 + [1, 0] * 3 + [2, 3] * 3 + [3, 2] * 3 + [4, 5] * 3 + [6, 4, 5, 6] * 3:
        assert not env.done[0]
        play(env, column)
    assert env.done[0]
    assert env.reward.tolist() == [[0, 0]]


def test_tic_tac_toe_has_its_5478_positions():
    rules, positions, frontier = TIC_TAC_TOE.rules, {START}, {START}
    while frontier:
        results = [step(rules, s, a) for s in frontier for a in range(9) if is_legal(rules, s, a)]
        positions |= {state for state, _, _ in results}
        frontier = {state for state, _, over in results if not over}
    assert len(positions) == 5478


@pytest.mark.parametrize(("twin_class", "count"), [(ConnectFour, 1), (TicTacToe, 7)])
def test_each_symmetry_maps_games_onto_games(twin_class, count):
    symmetries, rng = twin_class(Request()).spec.symmetries, np.random.default_rng(0)
    assert len(set(symmetries)) == count
    for symmetry in symmetries:
        assert list(symmetry.action) != sorted(symmetry.action)
        env, image = started(twin_class, copies=32), started(twin_class, copies=32)
        for _ in range(100):
            moves = random_moves(env, rng)
            play(env, moves)
            play(image, np.argsort(symmetry.action)[moves])
            np.testing.assert_array_equal(seen(image)[0], seen(env)[0][:, symmetry.observation])
            np.testing.assert_array_equal(seen(image)[1], seen(env)[1][:, symmetry.action])
            np.testing.assert_array_equal(image.reward, env.reward)


@BOARDS
def test_every_game_starts_after_its_opening(twin_class):
    env, rng = started(twin_class, copies=200, openings=(2, 7)), np.random.default_rng(0)
    first = seen(env)[0].sum(1)
    later = []
    for _ in range(30):
        stones = seen(env)[0].sum(1)
        np.testing.assert_array_equal(env.acting[:, 1], stones % 2)
        later.extend(stones[env.done])
        play(env, random_moves(env, rng))
    assert set(first) == set(later) == set(range(2, 8))


def test_an_opening_never_holds_a_finished_line():
    boards = seen(started(TicTacToe, copies=300, openings=(8, 8)))[0].reshape(-1, 3, 3, 2)
    lines = [boards.sum(1), boards.sum(2), boards.trace(0, 1, 2), boards[:, ::-1].trace(0, 1, 2)]
    assert max(line.max() for line in lines) == 2


def test_openings_follow_the_seed():
    a, b, c = (seen(started(ConnectFour, copies=8, seed=seed, openings=(6, 6)))[0] for seed in (1, 1, 2))
    assert (a == b).all()
    assert (a != c).any(1).all()


def test_an_opening_as_long_as_the_game_is_refused():
    with pytest.raises(InputError, match="Set openings to 8 at most"):
        TicTacToe(Request(openings=(0, 9)))


@BOARDS
def test_the_state_is_recovered_from_an_observation(twin_class):
    env = started(twin_class, copies=20, openings=(0, 8))
    rules = game_for(env.spec).rules
    for row in seen(env)[0]:
        again = np.empty_like(row)
        observe(rules, state_from(rules, row), again)
        np.testing.assert_array_equal(again, row)


@pytest.mark.parametrize(
    ("env_id", "game"),
    [("classic/connect_four-v3", CONNECT_FOUR), ("classic/tictactoe-v3", TIC_TAC_TOE), ("CartPole-v1", None)],
)
def test_an_original_is_known_by_its_agents_and_spaces(env_id, game):
    assert game_for(make_env(env_id, {}, Request()).spec) is game
