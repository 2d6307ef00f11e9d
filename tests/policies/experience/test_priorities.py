"""Prioritised replay: what is drawn, its weights, and its saved state."""

import numpy as np
import pytest

from sparring.policies.experience.priorities import PrioritisedReplay
from sparring.policies.experience.transitions import END
from tests.support.tasks import Frames


@pytest.fixture
def replay(rollouts):
    replay = PrioritisedReplay(37)
    for rollout in rollouts(Frames, 3, 12)[1]:
        replay.add(*rollout.transitions.values())
    places = np.flatnonzero(replay.columns["next"][: len(replay)] >= END)
    replay.prioritise(places, replay.columns["reward"][places] ** 2)
    return replay


def test_rows_are_drawn_by_the_root_of_their_loss_and_weights_undo_that(replay):
    known = replay.columns["reward"][: len(replay)][replay.columns["next"][: len(replay)] >= END]
    places = replay.draw(50_000, np.random.default_rng(0))
    drawn = replay.columns["reward"][places]
    assert drawn.mean() == pytest.approx(np.average(known, weights=known), rel=0.01)
    assert np.average(drawn, weights=replay.importance(places)) == pytest.approx(known.mean(), rel=0.01)


def test_priorities_are_saved_unless_the_rows_move(replay):
    same, smaller = PrioritisedReplay(37), PrioritisedReplay(20)
    for each in (same, smaller):
        each.load(replay.state())
    assert (same.draw(99, np.random.default_rng(0)) == replay.draw(99, np.random.default_rng(0))).all()
    assert np.ptp(smaller.importance(smaller.draw(99, np.random.default_rng(0)))) == 0
