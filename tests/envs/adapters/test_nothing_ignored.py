from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from pettingzoo.utils import BaseParallelWrapper

from sparring.envs.adapters.copy import EnvWarning
from sparring.envs.check import check_env
from tests.support.counters import Counter, Pair, Turns, variant

pytestmark = pytest.mark.filterwarnings("error::sparring.envs.adapters.copy.EnvWarning")

STATS = {"stats": {"fruit": {"apples": 2}, "by.hand": 3, 7: 4}}
NAMES = ("stats.fruit.apples", "stats.by.hand", "stats.7", "stats.pears")
Reporting = variant(Counter, info=lambda self: STATS)


def reporting_turn(self, action):
    mover = self.agent_selection
    Turns.step(self, action)
    self.infos[mover] = STATS


@pytest.mark.parametrize(
    "env",
    [
        Reporting,
        variant(Pair, bend=lambda self, *results: results[4].update(left=STATS, right=STATS)),
        variant(Pair, bend=lambda self, *results: results[4].update(STATS)),
        variant(Turns, step=reporting_turn),
        *(partial(SyncVectorEnv, [partial(Reporting, 1)], autoreset_mode=mode) for mode in AutoresetMode),
    ],
)
def test_a_nested_key_of_the_info_is_a_metric(played, env):
    batch = played(env, steps=1, metrics=NAMES)
    np.testing.assert_equal(batch.info[0], [2, 3, 4, np.nan])
    assert batch.info_keys() >= set(NAMES[:3])


class OwnSeed(Counter):
    def __init__(self, length=1):
        super().__init__(length)
        self.rng = np.random.default_rng(0)

    def observe(self):
        return self.rng.random(1)


class StateOutside(BaseParallelWrapper):
    def state(self):
        return np.zeros(2)


def bent(index, **entries):
    return variant(Pair, bend=lambda self, *results: results[index].update(entries))


@pytest.mark.parametrize(
    ("env", "problem"),
    [
        (bent(1, __all__=5), '"__all__" is paid to nobody'),
        (bent(2, all=True), "'all' ends nothing"),
        (variant(Counter, metadata={"symmetry": []}), 'Did you mean "symmetries"'),
        (variant(Pair, metadata={"Team": [["left", "right"]]}), 'Did you mean "teams"'),
        (variant(Counter, action_space=spaces.Box(0, 2**26, (1,), int)), "steps of up to 8"),
        (variant(Counter, action_space=spaces.Box(1e9, 1e9 + 1, (1,), float)), "steps of up to 64"),
        (
            variant(
                Counter,
                observation_space=spaces.Dict(own=spaces.Dict(t=Counter.observation_space)),
                observe=lambda self: {"own": {"t": [self.t], "goal": 1}},
            ),
            r"does not see observation\['own'\]\['goal'\]",
        ),
        (lambda: StateOutside(Pair()), "Only a wrapper has state"),
        (variant(Pair, state=lambda self: 1 / 0), "ZeroDivisionError"),
        (OwnSeed, "same series of episodes"),
        (lambda: SyncVectorEnv([OwnSeed] * 2), "same series of episodes"),
    ],
)
def test_a_part_that_is_not_used_is_reported_in_training_and_by_check(played, env, problem, monkeypatch):
    with pytest.warns(EnvWarning, match=problem) as caught:
        played(env, steps=20, copies=2)
    monkeypatch.setattr("sparring.envs.check.MOST_STEPS", 20)
    monkeypatch.setattr("sparring.envs.check.MOST_SECONDS", np.inf)
    assert check_env(env, {}).violations == [caught[0].message.args[0]]


def test_copies_that_obey_their_seeds_are_not_reported_though_they_often_agree(played):
    env = variant(Counter, observe=lambda self: [self.np_random.random() < 0.1])
    for seed in range(20):
        assert not played(partial(env, 1), steps=50, copies=2, seed=seed).lockstep.watching


def test_a_wrapper_of_a_librarys_environment_gets_a_seed_for_every_episode(played):
    class Noting(gymnasium.Wrapper):
        def reset(self, *, seed=None, options=None):
            self.seeds = [*getattr(self, "seeds", []), seed]
            return super().reset(seed=seed)

    seeds = played("CartPole-v1", 3, {"max_episode_steps": 1}, [Noting]).attribute("seeds")
    assert len(set(seeds) - {None}) == 4


def test_symmetries_that_wrappers_switch_off_are_reported(played):
    env = variant(Counter, metadata={"symmetries": [(np.flip, [2, 1, 0])]})
    with pytest.warns(EnvWarning, match="symmetries are not used"):
        assert not played(env, wrappers=[gymnasium.Wrapper]).spec.symmetries


def test_an_action_at_the_largest_integer_does_not_overflow(played):
    space = spaces.Box(0, np.iinfo(np.int64).max, (1,), np.int64)
    with pytest.warns(EnvWarning, match="float32"):
        batch = played(variant(Counter, action_space=space))
    batch.step([np.full((1, 1, 1), 1e19, np.float32)])
    assert batch.attribute("actions")[0].item() > 9e18


@pytest.mark.parametrize(
    ("game", "env_args"), [("Backgammon", {}), ("VideoCheckers", {}), ("Pong", {"continuous": True})]
)
def test_an_atari_game_without_a_no_op_is_played(played, game, env_args):
    batch = played(f"ALE/{game}-v5", 2, env_args | {"clip_rewards": False})
    assert batch.observation[0].any()
    assert batch.attribute("ale").getEpisodeFrameNumber() <= 10  # two steps, and what the reset takes
    assert not batch.spec.clip_rewards
