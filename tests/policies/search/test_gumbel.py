"""The Gumbel rule at the root, against numbers worked out by hand."""

import numpy as np
import pyspiel
import pytest

from sparring.envs.lookahead.choosing import simulator_for
from sparring.policies.search.growing import settings_for
from sparring.policies.search.gumbel import Gumbel, Roots, halving_schedule
from sparring.policies.search.tree import PUCT
from tests.support.turn_games import Row, started


def root(visits, proven=(0, 0, 0, 0), solved=False):
    """Three moves, and one place of padding."""
    priors, q = [0.5, 0.3, 0.2, 0], [0.4, -0.4, 0.9, 7]
    return Roots(*(np.array([each]) for each in (priors, q, visits, np.bool_(proven), 0.5, solved)))


def test_a_move_that_was_not_tried_gets_the_mixed_value():
    # Those that were tried are worth (0.5 * 0.4 - 0.3 * 0.4) / 0.8 = 0.1, and (0.5 + 3 * 0.1) / 4 = 0.2.
    assert root([2, 1, 0, 0]).completed_q()[0, :3] == pytest.approx([0.4, -0.4, 0.2])
    assert root([0, 0, 0, 0]).completed_q()[0, :3] == pytest.approx([0.5] * 3)
    assert root([2, 1, 0, 0], proven=[0, 0, 1, 0]).completed_q()[0, 2] == 0.9


def test_logits_rise_with_q_and_with_the_most_visits():
    expected = np.log([0.5, 0.3, 0.2]) + np.array([2.08, -2.08, 1.04])  # (50 + 2) * 0.1 * Q
    assert root([2, 1, 0, 0]).improved_logits(0.1)[0] == pytest.approx([*expected, -np.inf])


def test_a_solved_root_keeps_only_its_best_proven_move():
    logits = root([1, 1, 1, 0], proven=[1, 1, 0, 1], solved=True).improved_logits(0.1)
    assert np.isfinite(logits[0]).tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("considered", "simulations", "schedule"),
    [
        (1, 3, (0, 1, 2)),
        (2, 5, (0, 0, 1, 1, 2)),
        (3, 8, (0, 0, 0, 1, 1, 2, 2, 3)),
        (4, 16, (0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5)),
    ],
)
def test_each_phase_gets_an_equal_share_of_the_simulations(considered, simulations, schedule):
    assert halving_schedule(considered, simulations) == schedule


def improved(states, gumbel, prior, value=lambda state: 0.0):
    """And the positions that were appraised. `value` is the first seat's."""
    (simulator, roots), seen = simulator_for(states, None, None), []

    def evaluate(slots, movers, legal):
        positions = [simulator.slots[slot] for slot in slots]
        seen.extend(positions)
        values = np.full((len(slots), len(simulator.agents)), np.nan)
        values[:, 0] = list(map(value, positions))
        return values, (legal * prior).astype("f"), np.full(legal.shape, np.nan, "f")

    settings = settings_for(simulator, PUCT, 1.0)
    return gumbel.search(simulator, roots, evaluate, settings, np.random.default_rng(0)), seen


def opening():
    return pyspiel.load_game("connect_four(columns=4)").new_initial_state()


def test_the_better_half_gets_the_later_simulations_and_the_best_move_is_played():
    worth = [0.1, 0.7, -0.5, 0.4]
    found, seen = improved(
        [opening()],
        Gumbel(8, 4, 10.0, 1.0),
        0.25,
        lambda state: worth[state.history()[0]] if state.history() else 0.0,
    )
    assert np.bincount([state.history()[0] for state in seen[1:]]).tolist() == [1, 3, 1, 3]
    assert found.actions == [1]
    assert found.policies[0] == pytest.approx([0, 1, 0, 0])
    # Half its best line, and half the mean of its three visits and the first guess of 0.
    assert found.values == pytest.approx([(0.7 + 2.1 / 4) / 2])
    assert found.lines[0] == pytest.approx([0.7, -0.7])


def test_where_all_moves_are_as_good_they_are_played_as_the_prior_says():
    prior = [0.1, 0.2, 0.3, 0.4]
    found, _ = improved([opening()] * 2000, Gumbel(3, 2, 1.0, 1.0), prior)
    assert np.bincount(found.actions) / 2000 == pytest.approx(prior, abs=0.03)
    assert found.policies == pytest.approx(np.tile(prior, (2000, 1)))


def test_a_win_at_once_is_the_whole_policy_whatever_its_prior():
    state = opening()
    for action in (2, 1, 2, 1, 2, 1):
        state.apply_action(action)
    found, _ = improved([opening(), state], Gumbel(2, 2, 0.01, 1.0), [0.4, 0.3, 1e-9, 0.3])
    assert (found.actions[1], found.values[1], found.policies[1].tolist()) == (2, 1, [0, 0, 1, 0])


def test_a_last_move_tells_what_every_seat_gets():
    class Shared(Row):
        def move(self, seat, action):
            return [3, 1, 2], None

    found, _ = improved([started(Shared(seats=3))], Gumbel(2, 2, 1.0, 1.0), 0.5)
    assert found.lines.tolist() == [[3, 1, 2]]
