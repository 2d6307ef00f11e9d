from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from sparring.envs.random_play import RandomPlayer
from sparring.errors import InputError
from tests.support.counters import Counter, variant
from tests.support.scripted import Transition, batched_episodes

modes = pytest.mark.parametrize("mode", AutoresetMode)


def vector(mode, lengths=(2, 3), **attributes):
    counter = variant(Counter, **attributes)
    return lambda: SyncVectorEnv([partial(counter, length) for length in lengths], autoreset_mode=mode)


@modes
@pytest.mark.parametrize("lengths", [(2, 3), (1,)])
def test_every_autoreset_mode_gives_the_transitions_of_the_single_environment(played, mode, lengths):
    env = played(vector(mode, lengths), copies=64)
    assert env.request.copies == len(lengths)
    for length, episodes in zip(lengths, batched_episodes(env, 12, RandomPlayer(env).actions), strict=True):
        moves = [
            Transition((t,), 1, "truncated" if t == length - 1 else None, (t + 1,)) for t in range(length)
        ]
        assert len(episodes) >= 3
        assert all((e.transitions["agent"], e.steps) == (moves, length) for e in episodes)


@modes
@pytest.mark.parametrize("kind", [np.array, list])
def test_masks_and_metrics_belong_to_the_right_side_of_a_reset(played, mode, kind):
    def info(self):
        return {"action_mask": kind(np.eye(3, dtype=np.int8)[self.t % 3]), "t": self.t}

    env = played(vector(mode, (2, 3), info=info), steps=2, metrics=("t",))
    assert env.info.ravel().tolist() == [2, 2]
    assert (env.final_mask[0][0, 0].argmax(), env.mask[0][1, 0].tolist()) == (2, [False, False, True])
    if mode == AutoresetMode.NEXT_STEP:
        env.step(RandomPlayer(env).actions())
        assert np.isnan(env.info[0, 0])
    assert env.mask[0][0, 0].tolist() == [True, False, False]


@modes
def test_nested_spaces_pass_both_ways(played, mode):
    action_space = spaces.Dict(turn=spaces.Discrete(2, start=5), push=spaces.Box(2, 3, (2,)))
    make = vector(
        mode,
        action_space=action_space,
        observation_space=spaces.Dict(t=Counter.observation_space, on=spaces.Discrete(9)),
        observe=lambda self: {"t": np.float32([self.t]), "on": 8},
        step=lambda self, action: Counter.step(self, action) if action_space.contains(action) else None,
    )
    assert played(make, steps=2).final_observation[0][0, 0].tolist() == [8, 2]


def test_openings_are_refused(played):
    with pytest.raises(InputError, match="openings"):
        played(vector(AutoresetMode.NEXT_STEP), openings=(1, 1))


@pytest.mark.parametrize("copies", [1, 8])
def test_cartpole_is_the_same_game_in_its_native_vector_form(played, copies):
    env = played("CartPole-v1", env_args={"max_episode_steps": 9}, copies=copies)
    assert env.spec.vectorised
    assert hasattr(env, "copies") == (copies == 1)
    played_out = batched_episodes(env, 100, lambda: [np.zeros((copies, 1, 1), int)])
    episodes = [episode for copy in played_out for episode in copy]
    assert {episode.transitions["agent"][-1].ending for episode in episodes} == {"terminated", "truncated"}
    for episode in episodes:
        assert episode.returns["agent"] == episode.steps in (8, 9)
        assert np.abs(episode.transitions["agent"][0].observation).max() <= 0.05
