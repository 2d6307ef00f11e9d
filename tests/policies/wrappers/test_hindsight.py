from functools import partial

import gymnasium
import numpy as np
import pytest

import sparring
from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.platform.planning.sampler import TrainingSampler
from sparring.policies.experience.transitions import END

QUIET = {"tracking": False, "evaluation": {"episodes": 0}}


class Line(gymnasium.Env):
    """A walk towards a goal. Its rules take one pair of goals at a time."""

    place = gymnasium.spaces.Box(-10, 10, (1,))
    observation_space = gymnasium.spaces.Dict(
        achieved_goal=place, desired_goal=place, lamp=gymnasium.spaces.MultiBinary(3)
    )

    def __init__(self, continuous=False):
        self.action_space = gymnasium.spaces.Box(-1, 1, (1,)) if continuous else gymnasium.spaces.Discrete(2)

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return bool(np.linalg.norm(achieved_goal - desired_goal) < 0.5)

    def compute_reward(self, achieved_goal, desired_goal, info):
        return 5.0 if self.compute_terminated(achieved_goal, desired_goal, info) else -1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at, self.steps = 0.0, 0
        return self.seen(), {}

    def seen(self):
        return {
            "achieved_goal": np.float32([self.at]),
            "desired_goal": np.float32([9]),
            "lamp": np.int8([1, 0, 1]),
        }

    def step(self, action):
        self.at += float(action[0]) if np.ndim(action) else 2 * action - 1
        self.steps += 1
        return self.seen(), -1.0, False, self.steps == 6, {}


def test_hindsight_adds_goals_from_later_in_the_episode_and_keeps_the_real_moves():
    config = {"env": Line, "hindsight": True, "algorithm": {"name": "dqn", "batch": 4}}
    plan = make_plan(load_config(config | {"resources": {"envs_per_runner": 1}}))
    sampler = TrainingSampler(plan, plan.networks(), 0)
    tables = [sampler.sample().transitions["agent"] for _ in range(30)]
    for table in (table for table in tables if len(table)):
        at, goal = table.observation[:, 0, :8].copy().view(np.float32).T
        real, imagined = table.ready & (goal == 9), table.ready & (goal != 9)
        assert (real.sum(), imagined.sum()) == (6, 24)
        assert set(goal[imagined]) <= set(at[goal == 9][1:])
        reached = at + 2 * table.action[:, 0, 0] - 1 == goal
        np.testing.assert_array_equal(table.next[table.ready] == END, reached[table.ready])
        np.testing.assert_array_equal(table.reward[table.ready], np.where(reached, 5, -1)[table.ready])
        linked = table.next >= 0
        np.testing.assert_array_equal(goal[table.next[linked]], goal[linked])
    assert sum(table.ready.sum() for table in tables) == 5 * 120


def test_sac_learns_goals_that_it_was_never_given(trained):
    algorithm = {"name": "sac", "steps_per_update": 6, "gamma": 0.8}
    policy = trained(partial(Line, True), algorithm, 3000, hindsight=True)
    towards = [
        policy.act(Line().reset()[0] | {"desired_goal": [goal]}, greedy=True)[0] for goal in (-1.5, 1.5)
    ]
    assert towards[0] < -0.3 < 0.3 < towards[1]


@pytest.mark.parametrize(("hindsight", "lowest", "highest"), [(True, 0.9, 1), (False, 0, 0.05)])
def test_bit_flip_needs_hindsight(hindsight, lowest, highest):
    config = {
        "env": "bit-flip",
        "env_args": {"bits": 14},
        "algorithm": {"name": "dqn", "steps_per_update": 16},
    }
    run = sparring.train(**config, hindsight=hindsight, stop={"steps": 12_000}, **QUIET)
    assert lowest <= run.summary["metrics"]["is_success"] <= highest
