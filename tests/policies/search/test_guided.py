"""Guided search and the perfect player, against OpenSpiel's alpha-beta search."""

import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms.minimax import alpha_beta_search

from sparring.envs.builtin.boards import CONNECT_FOUR, TIC_TAC_TOE
from sparring.envs.lookahead.boards import BoardSimulator
from sparring.envs.spaces import ObservationLayout
from sparring.errors import InputError
from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.policies.policy import Policy
from sparring.policies.search.growing import search, settings_for
from sparring.policies.search.perfect import perfect_moves
from sparring.policies.search.searching import with_search
from sparring.policies.search.tree import PUCT
from tests.support.turn_games import Row, started, unguided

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


def test_the_perfect_player_picks_among_all_the_best_moves(positions):
    boards, best = positions
    moves = perfect_moves(TIC_TAC_TOE.rules, boards.repeat(100, 0), np.random.default_rng(0))
    assert [set(row) for row in moves.reshape(-1, 100).tolist()] == best


def test_enough_search_plays_perfectly_with_no_guidance(positions):
    boards, best = positions
    moves = unguided(None, 2000, boards, TIC_TAC_TOE).actions
    assert all(move in options for move, options in zip(moves, best, strict=True))


def test_search_follows_the_values_of_leaves_and_keeps_to_its_simulations():
    appraised, simulator = [], BoardSimulator(CONNECT_FOUR)

    def liking_the_fifth_column(slots, movers, legal):
        appraised.extend(slots)
        boards = simulator.observe(slots, ObservationLayout(CONNECT_FOUR.spec.groups[0].observation))
        stones, values = boards.reshape(-1, 6, 7, 2)[:, 5, 5].astype(float), np.full((len(slots), 2), np.nan)
        values[np.arange(len(slots)), movers] = 0.8 * (stones[:, 0] - stones[:, 1])
        return values, np.full(legal.shape, 1 / 7, "f"), np.zeros(legal.shape, "f")

    empty, settings = np.zeros((1, 84), np.uint8), settings_for(simulator, PUCT, 0.45, leaves_at_once=4)
    assert search(simulator, empty, liking_the_fifth_column, settings, 60, np.random.default_rng(0))[0] == [5]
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
        ({"env": "bandit"}, 10, "game of turns"),
        ({"env": "tic-tac-toe", "model": {"memory": "gru"}}, 10, "without memory"),
        ({"env": "tic-tac-toe"}, 0, "1 to 1,000,000"),
    ],
)
def test_search_says_what_it_needs(keys, simulations, message):
    with pytest.raises(InputError, match=message):
        with_search(make_plan(load_config(keys)).networks(), simulations)


def searching(simulations, **keys):
    return Policy(with_search(make_plan(load_config(keys)).networks(), simulations))


@pytest.mark.parametrize(
    "keys",
    [
        {"algorithm": "dqn"},
        {"algorithm": "ppo", "policies": "separate"},
        {"policies": {"x": {"agents": "player_0"}, "o": {"agents": "*", "fixed": "mcts:5"}}},
    ],
    ids=str,
)
def test_a_policy_searches_on_an_openspiel_state(keys):
    policy, state = searching(200, env="openspiel/tic_tac_toe", **keys), GAME.new_initial_state()
    for action in (0, 4, 8, 2):
        state.apply_action(action)
    seen = state.observation_tensor(), "player_0", state.legal_actions_mask()
    assert policy.act(*seen, state=state) == 6
    assert policy.probabilities(*seen, state=state).tolist() == np.eye(9)[6].tolist()
    assert policy.act_batch([seen[0]] * 2, seen[1], [seen[2]] * 2, state=[state] * 2).tolist() == [6, 6]
    assert policy.act(*seen[:2], np.eye(9)[3], state=state) == 3
    warm = policy.probabilities(*seen, state=state, temperature=2)
    assert (warm.argmax(), np.flatnonzero(warm).tolist()) == (6, state.legal_actions())


def test_the_state_must_be_given_and_be_the_one_that_was_observed():
    policy, env = searching(5, env=Row, policies="separate"), started(Row())
    seen = env.observe("player_0")
    assert policy.act(seen, "player_0", state=env) in (0, 1)
    for arguments, state, message in [
        ((seen, "player_0"), None, "needs state="),
        ((seen, "player_0"), seen, "not this ndarray"),
        ((seen + 1, "player_0"), env, "not what the state shows"),
        ((seen, "player_1"), env, 'turn of "player_0"'),
    ]:
        with pytest.raises(InputError, match=message):
            policy.act(*arguments, state=state)
