"""Playing episodes to their end, and cutting off those that have none."""

from __future__ import annotations

import logging
from collections.abc import Iterator

import numpy as np

from sparring.envs.protocol import BatchedEnv
from sparring.platform.config import Config
from sparring.platform.rollout import Episodes, Rollout, Sampler

logger = logging.getLogger(__name__)

LONGEST_EPISODE = 250_000
"""An episode that outlasts this, in an environment with no time limit, is taken to be endless."""
ENDLESS_STEPS = 10_000
"""How many steps of an endless episode are scored."""
LONGEST_TIME_LIMIT = 2_000_000
"""A larger time limit is treated as no limit."""


class Cutoff:
    """`evaluation.max_steps`. Share one between calls, since it is slow to find that episodes are endless."""

    def __init__(self, config: Config) -> None:
        self._max_steps = config.evaluation.max_steps
        self._endless = self._seen_long = False
        self.count = 0
        """Episodes that were cut off so far."""

    def limit(self, env: BatchedEnv) -> int:
        if self._max_steps != "auto":
            return self._max_steps
        if time_limit := _time_limit(env):
            return max(time_limit, LONGEST_EPISODE)
        return ENDLESS_STEPS if self._endless else LONGEST_EPISODE

    def expected_length(self, in_training: float | None) -> float:
        """`in_training` is the mean length of the episodes there, if any has ended."""
        if self._max_steps == "auto":
            return in_training or ENDLESS_STEPS
        return min(in_training or self._max_steps, self._max_steps)

    def steps(self, sampler: Sampler, copies: int) -> Iterator[tuple[int, Rollout, np.ndarray]]:
        """Each step's number and rollout, and which of the first `copies` were still in their first episode.

        `limit` may have fallen by the end. No episode has then ended in the steps past it: drop them.
        """
        playing = np.arange(sampler.env.request.copies) < copies
        for step in range(1, self.limit(sampler.env) + 1):
            rollout = sampler.sample(1)
            yield step, rollout, playing
            if len(ended := rollout.episodes.copies) and playing[ended].any():
                self._seen_long |= step > ENDLESS_STEPS
                playing[ended] = False
                if not playing.any():
                    return
        self._endless = self._endless or not self._seen_long
        if not self.count:
            logger.warning(
                "Episodes that had not ended were cut off after %s steps, and count as they stood. "
                "evaluation.max_steps sets another limit.",
                f"{self.limit(sampler.env):,}",
            )
        self.count += int(playing.sum())

    def first_episodes(self, sampler: Sampler, copies: int) -> Iterator[Episodes]:
        """The first episode of each copy. Taking the first to finish would favour short episodes."""
        unfinished = {}
        for step, rollout, playing in self.steps(sampler, copies):
            if len((ended := rollout.episodes).copies):
                yield Episodes(*(column[playing[ended.copies]] for column in ended))
            if step == ENDLESS_STEPS:
                unfinished[step] = sampler.episode_stats.unfinished()
        cut = unfinished.get(self.limit(sampler.env)) or sampler.episode_stats.unfinished()
        yield Episodes(*(column[playing] for column in cut))


def _time_limit(env: BatchedEnv) -> int | None:
    """That of Gymnasium's TimeLimit, of one of its vector environments, or of a FiniteMDP."""
    limits = (
        env.attribute("_max_episode_steps"),
        env.attribute("max_episode_steps"),
        getattr(env.attribute("mdp"), "max_steps", None),
    )
    return next(
        (limit for limit in limits if isinstance(limit, int) and 0 < limit <= LONGEST_TIME_LIMIT), None
    )
