"""multi-goal, by its rules."""

import numpy as np
import pytest

from sparring.envs.builtin.multi_goal import MultiGoal
from sparring.envs.protocol import Request


def started(copies=1):
    env = MultiGoal(Request(copies, seed=1, metrics=("reached", "north", "east")))
    env.reset()
    return env


def test_episodes_start_near_the_origin():
    assert started(2000).observation[0].std() == pytest.approx(0.1, rel=0.05)


def test_walking_north_pays_for_effort_and_distance_until_the_goal():
    env = started()
    env.observation[0][:] = 0, 2.5
    env.step([np.float32([[[0, 1]]])])
    assert (env.reward.item(), env.done.item()) == (-30 - 1.5**2, False)
    env.step([np.float32([[[0, 3]]])])
    assert (env.reward.item(), env.terminated.item()) == (10 - 30 - 0.5**2, True)
    assert env.info[0].tolist() == [1, 1, 0]
    assert np.abs(env.observation[0]).max() < 1


def test_the_corner_holds_the_point_until_it_is_truncated():
    env = started()
    for _ in range(30):
        assert not env.done.item()
        env.step([np.ones((1, 1, 2), np.float32)])
    assert (env.truncated.item(), env.terminated.item()) == (True, False)
    assert env.final_observation[0].ravel().tolist() == [7, 7]
