import gymnasium
import numpy as np
import pytest

from sparring.policies.experience.replay import Replay
from sparring.policies.experience.transitions import CUT, END, OPEN
from sparring.policies.experience.views import sequences, window
from tests.support.tasks import Frames


def one_window(next_row, reward, length, n):
    links = np.array(next_row), reward, np.ones_like(reward)
    return [each[0] for each in window(*links, np.array([[0]]), length, n, 0.5)]


def target(next_row, values, n=3):
    ones = np.ones(len(next_row), np.float32)
    rows, _, paid, reached, weight = one_window(next_row, ones, 1, n)
    return paid.sum() + weight[-1, 0] * values[rows.ravel()[reached[-1, 0]]]


def test_an_n_step_target_stops_where_the_episode_does():
    assert target([1, 2, CUT], [0, 0, 8]) == 3.5
    assert target([1, END, OPEN], [0, 8, 8]) == 1.5
    assert target([1, 2, 3, 4, END], [0, 0, 0, 8, 0]) == 2.75
    assert target([1, 2, CUT], [0, 4, 8], n=1) == 3


def test_a_window_for_memory_gives_each_row_its_own_target():
    reward = np.float32([1, 2, 4])
    rows, exists, paid, _, discount = one_window([1, 2, END], reward, 4, 2)
    assert rows[:, 0].tolist() == [0, 1, 2, 2, 2, 2]
    assert exists.tolist() == [[True, True, True, False], [True, True, False, False]]
    assert paid.sum(0).tolist() == [2, 4, 4, 0]
    assert discount[:, :3].tolist() == [[0.5, 0.5, 0], [0.25, 0, 0]]


def test_sequences_cover_each_ready_row_once():
    next_row = np.array([2, 3, 4, END, 5, OPEN])
    rows, valid = sequences(next_row, next_row >= END, 2)
    assert [rows[valid[:, i], i].tolist() for i in range(rows.shape[1])] == [[0, 2], [1, 3], [4]]


@pytest.fixture(scope="module")
def filled(rollouts):
    def filled(capacity, frames=1, dropped=()):
        stacked = lambda: gymnasium.wrappers.FrameStackObservation(Frames(), frames)  # noqa: E731
        replay = Replay(capacity, frames)
        for index, rollout in enumerate(rollouts(stacked, 3, 12)[1]):
            if index not in dropped:
                replay.add(rollout.transitions["all"])
        return replay

    return filled


def assert_sound(replay):
    places = replay.draw(500, np.random.default_rng(0))
    for step, rows in enumerate((places, replay.columns["next"][places])):
        newest = replay.columns["reward"][places, None] - 1 + step
        stacks = replay.take("observation", rows).reshape(500, replay.frames, 2)
        assert (stacks[..., 0] == np.maximum(newest + np.arange(1 - replay.frames, 1), 1)).all()


@pytest.mark.parametrize(("capacity", "dropped"), [(1000, ()), (23, ()), (1000, (4, 9))])
def test_each_frame_is_stored_once_and_stacked_again(filled, capacity, dropped):
    replay = filled(capacity, frames=4, dropped=dropped)
    assert replay.columns["observation"].shape[1:] == (1, 2)
    assert_sound(replay)


@pytest.mark.parametrize(("before", "after"), [(31, 31), (31, 20), (31, 500), (500, 31)])
def test_a_saved_replay_loads_at_any_capacity(filled, before, after):
    saved, loaded = filled(before, frames=2), Replay(after, 2)
    loaded.load(saved.state())
    assert len(loaded) == min(len(saved), after)
    assert_sound(loaded)
