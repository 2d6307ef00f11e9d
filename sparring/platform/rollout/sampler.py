"""The rollout loop: every player acts, the environments step, and transitions and statistics are recorded."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sparring.envs.protocol import BatchedEnv
from sparring.envs.spaces import ActionLayout
from sparring.platform.rollout.collector import TrajectoryCollector
from sparring.platform.rollout.episode_stats import Episodes, EpisodeStats
from sparring.policies.experience.transitions import Transitions


class Rollout(NamedTuple):
    steps: int
    transitions: dict[str, Transitions]
    episodes: Episodes
    reward: np.ndarray
    """By agent, summed over these steps; NaN for one that this stage of a curriculum lacks."""
    match_results: np.ndarray | None = None
    """For each episode against a snapshot: the snapshot's side and steps, and the learner's lead in return.
    """
    environment_seconds: float = 0.0


class Sampler:
    def __init__(
        self,
        env: BatchedEnv,
        learners: dict[str, TrajectoryCollector],
        others: Sequence[TrajectoryCollector],
        reductions: Sequence[str],
        rng: np.random.Generator,
        on_episodes_end: Callable[[np.ndarray], None] | None = None,
    ) -> None:
        """The transitions of `learners` are kept. `reductions` say how each requested metric is reduced.

        `on_episodes_end` is called with the copies whose episodes have ended, before anyone acts in them
        again.
        """
        self._on_episodes_end = on_episodes_end
        self.env, self.learners, self.others, self.rng = env, learners, others, rng
        self.episode_stats = EpisodeStats(env, reductions)
        self._collectors = [*learners.values(), *others]
        copies = env.request.copies
        self._actions = [
            ActionLayout(group.action).empty(copies, len(group.seats)) for group in env.spec.groups
        ]
        self.reset()

    def reset(self) -> None:
        self.env.reset()
        self.episode_stats.begin()
        for collector in self._collectors:
            collector.begin(self.episode_stats.error)

    def sample(self, moves: int) -> Rollout:
        """Step the whole batch `moves` times."""
        episode_stats, make_error = self.episode_stats, self.episode_stats.error
        episode_stats.steps, episode_stats.reward = 0, np.zeros_like(episode_stats.reward)
        in_environment = 0.0
        for _ in range(moves):
            for collector in self._collectors:
                collector.act(self._actions, self.rng)
            began = time.perf_counter()
            self.env.step(self._actions)
            in_environment += time.perf_counter() - began
            episode_stats.record()
            if self._on_episodes_end and len(ended := np.flatnonzero(self.env.done)):
                self._on_episodes_end(ended)
            for collector in self._collectors:
                collector.advance(make_error)
        for collector in self.others:
            collector.discard_finished()
        transitions = {name: collector.take() for name, collector in self.learners.items()}
        episodes = episode_stats.take()
        return Rollout(episode_stats.steps, transitions, episodes, episode_stats.reward, None, in_environment)
