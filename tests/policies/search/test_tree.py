"""The one tree search on every kind of game, against minimax, max-n and expectimax."""

from functools import cache

import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms.minimax import alpha_beta_search, expectiminimax

from sparring.envs.lookahead.choosing import simulator_for
from sparring.errors import InputError
from sparring.policies.search.mcts import random_playout_search
from tests.support.turn_games import Bet, Row, started, unguided


def with_playouts(states, simulations):
    return random_playout_search(*simulator_for(states, None, None), simulations, np.random.default_rng(0))


either = pytest.mark.parametrize("search", [unguided, with_playouts])


def near_the_end(game, moves_left, count):
    rng, states = np.random.default_rng(0), []
    while len(states) < count:
        line = [game.new_initial_state()]
        while not line[-1].is_terminal():
            line.append(line[-1].child(rng.choice(line[-1].legal_actions())))
        states.append([each for each in line if each.current_player() >= 0][-moves_left:][0])
    return states


@either
@pytest.mark.parametrize("name", ["dots_and_boxes(num_rows=2,num_cols=2)", "hex(board_size=3)", "nim"])
def test_it_plays_as_alpha_beta_does_also_where_a_player_moves_twice(search, name):
    game = pyspiel.load_game(name)
    states = near_the_end(game, 5 if "dots" in name else 3, 12)
    histories, result, choices = [each.history() for each in states], search(states, 3000), 0
    for state, action, values in zip(states, result.actions, result.values, strict=True):
        exact = {
            each: alpha_beta_search(game, state.child(each), maximizing_player_id=state.current_player())[0]
            for each in state.legal_actions()
        }
        assert exact[action] == max(exact.values()) == pytest.approx(values[action], abs=0.1)
        choices += len(set(exact.values())) > 1
    assert choices >= 3
    assert [each.history() for each in states] == histories


@either
def test_known_chances_give_exact_expectimax_values(search):
    game = pyspiel.load_game("pig(winscore=4,diceoutcomes=3,horizon=5)")
    state = game.new_initial_state()
    for action in (0, 1):  # roll a 2
        state.apply_action(action)
    exact = [expectiminimax(state.child(each), 20, None, 0)[0] for each in state.legal_actions()]
    assert 0 < exact[0] < 1
    assert search([state], 20_000).values[0, :2] == pytest.approx(exact, abs=1e-6)


@either
def test_unknown_chances_are_sampled(search):
    result = search([started(Bet())], 600)
    assert result.values[0] == pytest.approx([0.2, 1 / 3 - 2 / 3 * 0.4], abs=0.15)
    assert result.actions == [0]


@cache
def max_n(coins, seat, seats):
    """By move: every seat's return, if each then takes what is best for itself."""
    results = []
    for coin, rest in ((coins[0], coins[1:]), (coins[-1], coins[:-1])):
        after = (seat + (coin != 1)) % seats
        later = max(max_n(rest, after, seats), key=lambda each: each[after]) if rest else np.zeros(seats)
        results.append(later + [coin if each == seat else -coin * (seats == 2) for each in range(seats)])
    return results


@either
@pytest.mark.parametrize("seats", [1, 2, 3])
def test_rewards_on_the_way_count_for_each_of_any_number_of_seats(search, seats):
    rows = [(*np.random.default_rng(seed).permutation([1, 1, 2.1, 4.3, 8.7]).tolist(),) for seed in range(6)]
    result = search([started(Row(coins, seats)) for coins in rows], 3000)
    for coins, action, values in zip(rows, result.actions, result.values, strict=True):
        exact = [each[0] for each in max_n(coins, 0, seats)]
        assert [exact[action], values[action]] == pytest.approx([max(exact)] * 2, abs=0.1)


def test_rewards_that_were_paid_before_the_search_are_left_out():
    result = unguided([started(Row((7, 2, 5, 3, 4)), 0)], 1000)
    assert result.values[0].max() == pytest.approx(max(each[1] for each in max_n((2, 5, 3, 4), 1, 2)))


def test_a_move_that_wins_at_once_needs_no_simulation():
    state = pyspiel.load_game("connect_four").new_initial_state()
    for action in (5, 1, 5, 1, 5, 1):
        state.apply_action(action)
    assert unguided([state], 1).actions == with_playouts([state], 1).actions == [5]


def test_a_position_is_searched_alike_wherever_it_stands_in_a_batch():
    states = near_the_end(pyspiel.load_game("othello"), 30, 3)
    together = unguided(states, 40)
    assert together.visits.sum(1).tolist() == [40] * 3
    assert (together.visits[2] == unguided(states[2:], 40).visits[0]).all()


@pytest.mark.parametrize(
    ("name", "actions", "reason"),
    [
        ("kuhn_poker", [0, 1], "hidden information"),
        ("phantom_ttt", [], "hidden information"),
        ("oshi_zumo", [], "at the same time"),
        ("stones_and_gems", [], "draws its own chance"),
        ("pig", [0], "chance's turn"),
        ("tic_tac_toe", [0, 3, 1, 4, 2], "game is over"),
    ],
)
def test_what_cannot_be_searched_is_refused_with_the_reason(name, actions, reason):
    state = pyspiel.load_game(name).new_initial_state()
    for action in actions:
        state.apply_action(action)
    with pytest.raises(InputError, match=reason):
        unguided([state], 5)
