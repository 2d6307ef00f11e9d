from functools import partial

import numpy as np
import pytest

import sparring
from tests.support.tasks import Graph

QUIET = {"tracking": False, "evaluation": {"episodes": 0}}
MAZE = {"map": "S.#....../..#.####./..#....#./..####.#./.......#G", "step_reward": 0, "goal_reward": 1}


@pytest.mark.parametrize("limit", [None, 2])
def test_shaping_lowers_every_value_by_the_potential_at_ends_and_truncations_alike(trained, limit):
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
