"""Guided search and the perfect player, against OpenSpiel's alpha-beta search."""

import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms.minimax import alpha_beta_search

from sparring.envs.builtin.boards import CONNECT_FOUR, TIC_TAC_TOE
from sparring.errors import InputError
from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.policies.policy import Policy
from sparring.policies.search.guided import guided_search
from sparring.policies.search.perfect import perfect_moves
from sparring.policies.search.searching import with_search

GAME = pyspiel.load_game("tic_tac_toe")


def board_of(state):
    board = np.zeros((9, 2), np.uint8)
    for age, cell in enumerate(reversed(state.history())):
        board[cell, 1 - age % 2] = 1
    return board.ravel()


@pytest.fixture(scope="module")
def positions():
    """Boards, and for each the set of moves that give nothing away."""
    rng, boards, best = np.random.default_rng(0), [], []
    for moves in [2, 3, 4] * 15:
        state = GAME.new_initial_state()
        for _ in range(moves):
            state.apply_action(rng.choice(state.legal_actions()))
        results = {
            action: alpha_beta_search(GAME, state.child(action), maximizing_player_id=state.current_player())[
                0
            ]
            for action in state.legal_actions()
        }
        boards.append(board_of(state))
        best.append({action for action, result in results.items() if result == max(results.values())})
    return np.array(boards), best


def knowing_nothing(observations, masks):
    return masks / masks.sum(1, keepdims=True), np.zeros(masks.shape), np.zeros(len(masks))


def test_the_perfect_player_picks_among_all_the_best_moves(positions):
    boards, best = positions
    moves = perfect_moves(TIC_TAC_TOE.rules, boards.repeat(100, 0), np.random.default_rng(0))
    assert [set(row) for row in moves.reshape(-1, 100).tolist()] == best


def test_enough_search_plays_perfectly_with_no_guidance(positions):
    boards, best = positions
    moves = guided_search(TIC_TAC_TOE.rules, knowing_nothing, boards, 2000, np.random.default_rng(0))
    assert all(move in options for move, options in zip(moves, best, strict=True))


def test_search_follows_the_values_of_leaves_and_keeps_to_its_simulations():
    appraised = []

    def liking_the_fifth_column(observations, masks):
        appraised.extend(observations)
        stones = observations.reshape(-1, 6, 7, 2)[:, 5, 5].astype(float)
        return *knowing_nothing(observations, masks)[:2], 0.8 * (stones[:, 0] - stones[:, 1])

    empty = np.zeros((1, 84), np.uint8)
    assert guided_search(
        CONNECT_FOUR.rules, liking_the_fifth_column, empty, 60, np.random.default_rng(0)
    ) == [5]
    assert len(appraised) == 1 + 60


@pytest.mark.parametrize(
    "keys", [{"algorithm": "c51"}, {"algorithm": "ppo", "policies": "separate"}], ids=str
)
def test_an_untrained_policy_with_search_blocks_a_threat(keys):
    networks = make_plan(load_config({"env": "connect-four", **keys})).networks()
    board = np.zeros((6, 7, 2), np.int8)
    board[3:, 2, 1] = board[4:, 6, 0] = 1
    observation = {"observation": board, "action_mask": np.ones(7, np.int8)}
    policy = Policy(with_search(networks, 10)).fork()
    assert policy.act(observation, "player_1") == 2
    assert policy.probabilities(observation, "player_1").tolist() == np.eye(7)[2].tolist()
    assert policy.value(observation, "player_1") == Policy(networks).value(observation, "player_1")


@pytest.mark.parametrize(
    ("keys", "simulations", "message"),
    [
        ({"env": "bandit"}, 10, "board games"),
        ({"env": "tic-tac-toe", "model": {"memory": "gru"}}, 10, "without memory"),
        ({"env": "tic-tac-toe"}, 0, "1 to 1,000,000"),
    ],
)
def test_search_says_what_it_needs(keys, simulations, message):
    with pytest.raises(InputError, match=message):
        with_search(make_plan(load_config(keys)).networks(), simulations)
