import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from sparring.errors import EnvError


class Three(gymnasium.Env):
    """Three steps, with `fault` in the second."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def __init__(self, **fault):
        self.fault = fault

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.float32([0]), {"action_mask": [1, 1]}

    def step(self, action):
        self.steps += 1
        now = {"seen": 7 * self.steps, "reward": 5, "mask": [1, 1]} | (self.fault if self.steps == 2 else {})
        numbers = dict.fromkeys(("sum", "mean", "last", "max", "min"), (4, 9, 2)[self.steps - 1])
        return (
            np.float32([now["seen"]]),
            now["reward"],
            self.steps == 3,
            False,
            numbers | {"action_mask": now["mask"]},
        )


def test_metrics_are_reduced_over_each_episode_and_bounds_are_not_enforced(rollouts):
    reductions = {name: name for name in ("sum", "mean", "last", "max", "min")}
    _, (rollout,) = rollouts(Three, 7, 1, metrics=reductions | {"absent": "sum"})
    np.testing.assert_equal(rollout.episodes.metrics, [[15, 5, 2, 9, 2, np.nan]] * 4)
    assert rollout.transitions["all"].observation.max() == 14


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"seen": np.nan}, "observation holds NaN"),
        ({"seen": np.inf}, "observation holds NaN or infinity"),
        ({"reward": np.nan}, "reward is nan"),
        ({"reward": -np.inf}, "reward is -inf"),
        ({"mask": [0, 0]}, "mask is empty"),
    ],
)
def test_a_fault_names_the_agent_and_the_step(rollouts, fault, message):
    with pytest.raises(EnvError, match=f'Agent "agent", step 2 .*{message}'):
        rollouts(Three, 3, 1, env_args=fault)


@pytest.mark.parametrize("mode", list(gymnasium.vector.AutoresetMode))
def test_a_vector_environments_reset_is_no_transition(rollouts, mode):
    def make():
        cut = [lambda limit=limit: gymnasium.wrappers.TimeLimit(Three(), limit) for limit in (2, 3, 3)]
        return gymnasium.vector.SyncVectorEnv(cut, autoreset_mode=mode)

    _, sampled = rollouts(make, 6, 3)
    tables = [rollout.transitions["all"] for rollout in sampled]
    assert sum(rollout.steps for rollout in sampled) == sum(table.ready.sum() for table in tables)
    for table in tables:
        linked = np.flatnonzero(table.next >= 0)
        assert (table.observation[table.next[linked]] == table.observation[linked] + 7).all()
        assert (table.reward[table.ready] == 5).all()


def test_ataris_rewards_are_clipped_for_learning_alone(rollouts):
    _, sampled = rollouts("ALE/SpaceInvaders-v5", 200, 1, copies=1, model={"conv": [], "hidden": [1]})
    table = sampled[0].transitions["all"]
    assert table.reward.max() == 1
    assert sampled[0].reward[0] >= 5 * table.reward.sum()
