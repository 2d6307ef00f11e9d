"""Each episode's returns, length and metrics, from the environment's raw rewards."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from sparring.envs.protocol import BatchedEnv
from sparring.errors import EnvError

REDUCTIONS = ("sum", "mean", "last", "max", "min")
SUM, MEAN, LAST, MAX, MIN = range(len(REDUCTIONS))


class Episodes(NamedTuple):
    returns: np.ndarray
    """[episode, agent], NaN for an agent that took no part."""
    lengths: np.ndarray
    metrics: np.ndarray
    """[episode, metric], NaN for one that was never reported."""
    copies: np.ndarray


class EpisodeStats:
    def __init__(self, env: BatchedEnv, reductions: Sequence[str]) -> None:
        self.env = env
        copies, self.seats = env.reward.shape
        self.reductions = np.array([REDUCTIONS.index(name) for name in reductions], np.int64)
        self.steps = 0
        self.reward = np.zeros(self.seats)
        """By seat, over all steps."""
        # One row for each copy: returns by seat, metrics, the episode's length, the copy's index.
        self._running = np.empty((copies, self.seats + len(reductions) + 2))
        self._reports = np.zeros((copies, len(reductions)))
        self._acted = np.zeros_like(env.acting)
        self._finished, self._count = np.empty((2 * copies, self._running.shape[1])), 0

    def begin(self) -> None:
        self._running[:, :-2], self._running[:, -2], self._reports[:] = np.nan, 0, 0
        self._running[:, -1] = np.arange(len(self._running))
        self._acted[:] = self.env.acting
        self._opened = self.env.opening_reward.copy()

    def record(self) -> None:
        env = self.env
        if self._count + len(env.done) > len(self._finished):
            self._finished = np.concatenate([self._finished, self._finished])
        steps, self._count, bad = _record(
            env.reward, env.opening_reward, env.done, env.acting, env.info, self.reductions,
            self._acted, self._opened, self._running, self._reports, self.reward, self._finished, self._count,
        )  # fmt: skip
        if bad >= 0:
            copy, seat = divmod(bad, self.seats)
            raise self.error(copy, seat, f"its reward is {env.reward[copy, seat]}")
        self.steps += steps

    def error(self, copy: int, seat: int, problem: str) -> EnvError:
        agent, step = self.env.spec.agents[seat], int(self._running[copy, -2])
        return EnvError(f'Agent "{agent}", step {step} of its episode: {problem}.')

    def take(self) -> Episodes:
        """The episodes that ended since the last call."""
        lines, self._count = self._finished[: self._count].copy(), 0
        return self._episodes(lines)

    def unfinished(self) -> Episodes:
        """Each copy's episode as it stands."""
        lines = self._running.copy()
        lines[:, self.seats : -2] /= np.where(self.reductions == MEAN, np.maximum(self._reports, 1), 1)
        return self._episodes(lines)

    def _episodes(self, lines: np.ndarray) -> Episodes:
        lengths, copies = lines[:, -2:].T.astype(np.int64)
        return Episodes(lines[:, : self.seats], lengths, lines[:, self.seats : -2], copies)


@numba.njit(cache=True)
def _record(
    reward: np.ndarray,
    opening_reward: np.ndarray,
    done: np.ndarray,
    acting: np.ndarray,
    info: np.ndarray,
    reductions: np.ndarray,
    acted: np.ndarray,
    opened: np.ndarray,
    running: np.ndarray,
    reports: np.ndarray,
    total: np.ndarray,
    finished: np.ndarray,
    count: int,
) -> tuple[int, int, int]:
    """Returns the steps taken, the new count of finished lines, and the flat index of a bad reward or -1."""
    copies, seats = reward.shape
    steps = 0
    for copy in range(copies):
        stepped = False
        for seat in range(seats):
            stepped |= acted[copy, seat]
        steps += stepped
        running[copy, -2] += stepped
        for seat in range(seats):
            paid = reward[copy, seat] + opened[copy, seat]
            if not abs(paid) < 3e38:
                return steps, count, copy * seats + seat
            if paid != 0 or acted[copy, seat]:
                so_far = running[copy, seat]
                running[copy, seat] = paid if np.isnan(so_far) else so_far + paid
                total[seat] += paid
            acted[copy, seat] = acting[copy, seat]
            opened[copy, seat] = opening_reward[copy, seat] if done[copy] else 0
        for k, reduction in enumerate(reductions):
            value, so_far = info[copy, k], running[copy, seats + k]
            if not np.isnan(value):
                if reports[copy, k] and reduction != LAST:
                    extreme = max(value, so_far) if reduction == MAX else min(value, so_far)
                    value = value + so_far if reduction <= MEAN else extreme
                running[copy, seats + k] = value
                reports[copy, k] += 1
        if done[copy]:
            for k, reduction in enumerate(reductions):
                if reduction == MEAN and reports[copy, k]:
                    running[copy, seats + k] /= reports[copy, k]
                reports[copy, k] = 0
            for column in range(running.shape[1]):
                finished[count, column] = running[copy, column]
            running[copy, :-2], running[copy, -2] = np.nan, 0
            count += 1
    return steps, count, -1
