"""The loop: every player decides, the batch steps, the books and the tables are brought up to date."""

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
    meetings: np.ndarray | None = None
    """For each episode against a snapshot: the side that it played, its steps, and the learner's lead."""


class Sampler:
    def __init__(
        self,
        env: BatchedEnv,
        learners: dict[str, TrajectoryCollector],
        others: Sequence[TrajectoryCollector],
        reductions: Sequence[str],
        rng: np.random.Generator,
        recast: Callable[[np.ndarray], None] | None = None,
    ) -> None:
        """The decisions of `learners` are kept. `reductions` say how each requested metric is reduced.

        `recast` is told the copies whose episodes have ended, before anyone sits down to their next.
        """
        self._recast = recast
        self.env, self.learners, self.others, self.rng = env, learners, others, rng
        self.episode_stats = EpisodeStats(env, reductions)
        self._seatings = [*learners.values(), *others]
        copies = env.request.copies
        self._actions = [
            ActionLayout(group.action).empty(copies, len(group.seats)) for group in env.spec.groups
        ]
        self.reset()

    def reset(self) -> None:
        self.env.reset()
        self.episode_stats.begin()
        for collector in self._seatings:
            collector.begin(self.episode_stats.error)

    def sample(self, moves: int) -> Rollout:
        """Step the whole batch `moves` times."""
        episode_stats, complain = self.episode_stats, self.episode_stats.error
        episode_stats.steps, episode_stats.reward = 0, np.zeros_like(episode_stats.reward)
        for _ in range(moves):
            for collector in self._seatings:
                collector.decide(self._actions, self.rng)
            self.env.step(self._actions)
            episode_stats.record()
            if self._recast and len(ended := np.flatnonzero(self.env.done)):
                self._recast(ended)
            for collector in self._seatings:
                collector.advance(complain)
        for collector in self.others:
            collector.forget()
        transitions = {name: collector.take() for name, collector in self.learners.items()}
        return Rollout(episode_stats.steps, transitions, episode_stats.take(), episode_stats.reward)
