"""Hindsight experience replay (Andrychowicz et al. 2017): each move is learned from again, as if what
the episode reached later had been its goal.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numba
import numpy as np

from sparring.envs.protocol import GOAL_KEYS, BatchedEnv
from sparring.envs.spaces import ObservationLayout, Slot, Space
from sparring.errors import InputError
from sparring.policies.experience.transitions import CUT, END, Transitions

NEW_GOALS = 4
"""For each move."""
HORIZON = 100
"""A move waits for its episode to end, or for this many more, before its new goals are drawn."""

GoalFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From stacked achieved and desired goals to a number for each pair."""


class Hindsight:
    def __init__(self, env: BatchedEnv, space: Space, rng: np.random.Generator) -> None:
        self.layout, self.rng = ObservationLayout(space), rng
        slots = {slot.path: slot for slot in self.layout.slots}
        achieved, desired = (slots.get((key,)) for key in GOAL_KEYS)
        if achieved is None or desired is None or achieved.leaf.shape != desired.leaf.shape:
            raise InputError(
                f"hindsight needs a Dict observation with {' and '.join(GOAL_KEYS)} of one shape, "
                f"not {space}."
            )
        self.achieved, self.desired = achieved, desired
        reward, ended = (env.attribute(name) for name in ("compute_reward", "compute_terminated"))
        if reward is None:
            raise InputError(
                "hindsight needs the environment's compute_reward(achieved_goal, desired_goal, info)."
            )
        self.reward, self.ended = _GoalFunction(reward), ended and _GoalFunction(ended)

    def __call__(self, transitions: Transitions) -> Transitions:
        """The ready rows, then each of them with new goals and its successor. They link to nothing else."""
        ready = np.flatnonzero(transitions.ready)
        cut = replace(
            transitions,
            next=np.where(transitions.ready, transitions.next, CUT),
            carried=np.zeros_like(transitions.carried),
        )
        successors = transitions.next[ready]
        real = cut.subset(np.union1d(ready, successors[successors >= 0]))
        # What a terminated episode's last move reached is never observed, so it keeps its own goal.
        moves = ready[successors >= 0].repeat(NEW_GOALS)
        if not len(moves):
            return real
        imagined = transitions.pairs(moves, transitions.next[moves])
        later = transitions.observation[_later_rows(transitions.next, moves, self.rng.random(len(moves)))]
        goal = self._part(later, self.achieved)
        self._part(imagined.observation, self.desired)[:] = goal.repeat(2, 0)

        reached = self._part(imagined.observation[1::2], self.achieved)
        goals = self.achieved.leaf.values_of(reached), self.desired.leaf.values_of(goal)
        imagined.reward[::2] = self.reward(*goals)
        if self.ended:
            imagined.next[::2][self.ended(*goals) > 0] = END
        return Transitions.join([real, imagined])

    def _part(self, observation: np.ndarray, slot: Slot) -> np.ndarray:
        return self.layout.split(observation[:, 0])[slot.is_bytes][:, slot.span]


class _GoalFunction:
    """One of the environment's functions of two goals. The convention is that it takes them stacked,
    but many take only one pair, so the first stack is tried both ways.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._call: GoalFunction | None = None

    def __call__(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        if self._call:
            return self._call(achieved, desired)
        answers = self._one_by_one(achieved, desired)
        try:
            stacked = self._stacked(achieved, desired)
            takes_stacks = stacked.shape == answers.shape and np.allclose(stacked, answers)
        except (TypeError, ValueError, LookupError, AssertionError):
            takes_stacks = False
        self._call = self._stacked if takes_stacks else self._one_by_one
        return answers

    def _stacked(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        return np.asarray(self.function(achieved, desired, np.full(len(achieved), {})), float).ravel()

    def _one_by_one(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        return np.array(
            [self.function(*pair, {}) for pair in zip(achieved, desired, strict=True)], float
        ).ravel()


@numba.njit(cache=True)
def _later_rows(next_row: np.ndarray, rows: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """For each of these rows, one of those that follow it in its episode, each as likely."""
    following, later = np.zeros(len(next_row), np.int64), rows.copy()
    for row in range(len(next_row) - 1, -1, -1):
        if next_row[row] >= 0:
            following[row] = following[next_row[row]] + 1
    for index, row in enumerate(rows):
        for _ in range(1 + int(uniform[index] * following[row])):
            later[index] = next_row[later[index]]
    return later
