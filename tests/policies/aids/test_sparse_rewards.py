from functools import partial

import gymnasium
import numpy as np
import pytest

import sparring
from sparring.errors import InputError
from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan
from sparring.platform.planning.sampler import TrainingSampler
from sparring.policies.experience.transitions import END
from tests.tasks import Graph, trained

QUIET = {"tracking": False, "evaluation": {"episodes": 0}}
MAZE = {"map": "S.#....../..#.####./..#....#./..####.#./.......#G", "step_reward": 0, "goal_reward": 1}


@pytest.mark.parametrize("limit", [None, 2])
def test_shaping_lowers_every_value_by_the_potential_at_ends_and_truncations_alike(limit):
    moves = [{0: (1, 1), 1: (0, None)}, {0: (2, None), 1: (-1, 0)}]
    algorithm = {"name": "model-based", "gamma": 0.5, "epsilon": 1}
    policy = trained(partial(Graph, moves, limit), algorithm, 300, shaping=lambda state: (7, -30)[state])
    np.testing.assert_allclose([policy.q_values(0) + 7, policy.q_values(1) - 30], [[2, 0], [2, 0]], atol=1e-4)


@pytest.mark.parametrize("offset", [0, 12], ids=["below every value", "above 0"])
def test_shaping_finds_the_best_way_through_a_sparse_maze_in_a_fraction_of_the_steps(offset):
    def returns(steps, shaping=None):
        config = {"env": "gridworld", "env_args": MAZE, "algorithm": "q-learning", "stop": {"steps": steps}}
        run = sparring.train(**config, shaping=shaping, **QUIET)
        return run.summary["return"]["agent"], run.history[-1]["episode_length"]

    values = sparring.solve("gridworld", env_args=MAZE, tracking=False).values
    distance = 1 + np.log(values.clip(1e-9)) / np.log(0.99)
    reward, length = returns(
        8000, lambda state: (offset - distance[state] / distance[0] * 12) / (offset or 1)
    )
    assert (reward, length) == (1, pytest.approx(distance[0], rel=0.15))
    assert returns(16_000)[0] < 0.5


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


def test_sac_learns_goals_that_it_was_never_given():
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


@pytest.mark.parametrize(
    ("algorithm", "size", "episodes"),
    [("q-learning", 20, 10_000), ({"name": "dqn", "steps_per_update": 4}, 10, 1000), ("ppo", 12, 2500)],
    ids=str,
)
def test_curiosity_finds_the_treasure_of_the_deep_sea(algorithm, size, episodes):
    config = {"env": "deep-sea", "env_args": {"size": size}, "algorithm": algorithm}
    run = sparring.train(**config, curiosity=1, stop={"episodes": episodes}, **QUIET)
    assert run.history[-1]["totals"]["treasure"] > episodes / 10
    assert 0.8 < run.summary["return"]["agent"] < 0.9901


def test_without_curiosity_the_treasure_stays_hidden():
    config = {"env": "deep-sea", "env_args": {"size": 20}, "algorithm": "q-learning"}
    assert sparring.train(**config, stop={"episodes": 10_000}, **QUIET).history[-1]["totals"] == {
        "treasure": 0
    }


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"env": "bit-flip", "hindsight": True, "algorithm": "ppo"}, "These do: dqn"),
        ({"env": "gridworld", "hindsight": True}, "achieved_goal and desired_goal"),
        ({"env": "gridworld", "shaping": "math:pi"}, "not a function"),
        ({"env": "gridworld", "shaping": lambda state: None}, "one finite number, but gave None for 0"),
        ({"env": "gridworld", "curiosity": -1}, "curiosity"),
    ],
)
def test_an_aid_that_does_not_fit_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        sparring.train(**config, **QUIET)
