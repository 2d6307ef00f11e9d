import numpy as np
import pyspiel
import pytest

from sparring.envs.builtin.boards import CONNECT_FOUR, TIC_TAC_TOE, BoardEnv
from sparring.envs.lookahead.boards import BoardSimulator
from sparring.envs.protocol import Request
from sparring.errors import InputError
from sparring.policies.search.mcts import random_playout_search


def searched(game, *arguments):
    return random_playout_search(BoardSimulator(game), *arguments).actions


def board_after(game, moves):
    env = BoardEnv(game, Request())
    env.reset()
    for move in moves:
        env.step([np.full((1, 2, 1), move)])
    return env.observation[0][env.acting]


@pytest.mark.parametrize(
    ("game", "moves", "simulations", "right"),
    [
        pytest.param(CONNECT_FOUR, [0, 1, 0, 1, 0, 1], 1, {0}, id="wins rather than blocks"),
        pytest.param(CONNECT_FOUR, [6, 1, 6, 2, 6], 100, {6}, id="blocks"),
        pytest.param(CONNECT_FOUR, [2, 2, 3, 3], 2000, {1, 4}, id="makes an open three"),
        pytest.param(TIC_TAC_TOE, [0], 20_000, {4}, id="answers a corner in the centre"),
        pytest.param(TIC_TAC_TOE, [0, 4, 8], 2000, {1, 3, 5, 7}, id="avoids the fork"),
    ],
)
def test_search_finds_the_forced_move(game, moves, simulations, right):
    boards = board_after(game, moves).repeat(10, axis=0)
    assert set(searched(game, boards, simulations, np.random.default_rng(0))) <= right


@pytest.mark.parametrize(("game", "longest"), [(CONNECT_FOUR, 41), (TIC_TAC_TOE, 8)])
@pytest.mark.parametrize("simulations", [1, 3, 50])
def test_search_plays_only_legal_moves(game, longest, simulations):
    env = BoardEnv(game, Request(copies=500, openings=(0, longest)))
    env.reset()
    moves = searched(game, env.observation[0][env.acting], simulations, np.random.default_rng(0))
    assert env.mask[0][env.acting][np.arange(500), moves].all()


def test_search_is_as_strong_as_openspiels():
    game, games, rng = pyspiel.load_game("connect_four"), 300, np.random.default_rng(0)
    bot = pyspiel.MCTSBot(game, pyspiel.RandomRolloutEvaluator(1, 0), 2, 100, 100, True, 0, False)
    score = 0.0
    for number in range(games):
        state, seat = game.new_initial_state(), number % 2
        env = BoardEnv(CONNECT_FOUR, Request())
        env.reset()
        while not state.is_terminal():
            if state.current_player() == seat:
                move = searched(CONNECT_FOUR, env.observation[0][:, seat], 100, rng)[0]
            else:
                move = bot.step(state)
            state.apply_action(move)
            env.step([np.full((1, 2, 1), move)])
        assert env.reward[0].tolist() == state.returns()
        score += (state.returns()[seat] + 1) / 2 / games
    assert 0.4 <= score <= 0.6


@pytest.mark.parametrize("simulations", [0, 10**9])
def test_simulations_are_limited(simulations):
    with pytest.raises(InputError, match="1 to 1,000,000"):
        searched(TIC_TAC_TOE, board_after(TIC_TAC_TOE, []), simulations, np.random.default_rng())
