"""A finite MDP with sparse transitions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparring.envs.spaces import Space
from sparring.errors import InputError

MOST_STATES = 2**24
"""Observations travel as float32, which holds whole numbers up to this."""
SUM_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class FiniteMDP:
    """The outcomes of action a in state s are those from starts[i] up to starts[i + 1], where
    i = s * actions + a. An action with no outcome is illegal in that state.
    """

    actions: int
    starts: np.ndarray
    successor: np.ndarray
    probability: np.ndarray
    reward: np.ndarray
    terminal: np.ndarray
    initial: np.ndarray
    """The probability of starting in each state."""
    max_steps: int | None = None
    """Episodes that are played are truncated here. Solving does not look at it."""

    def __post_init__(self) -> None:
        if not 1 <= self.states <= MOST_STATES:
            raise InputError(f"A finite MDP has 1 to {MOST_STATES:,} states, not {self.states:,}.")
        if not (can_act := self.legal.any(1)).all():
            raise InputError(f"State {can_act.argmin()} has no action with an outcome, and is not terminal.")
        if not 0 <= self.successor.min() <= self.successor.max() < self.states:
            raise InputError(f"A transition leads outside the states 0 to {self.states - 1}.")
        if not np.isfinite(self.reward).all():
            raise InputError("A reward of the MDP is NaN or infinite.")
        pairs = np.flatnonzero(self.legal)
        sums = np.add.reduceat(self.probability, self.starts[pairs])
        if not (sound := np.abs(sums - 1) <= SUM_TOLERANCE).all():
            state, action = divmod(pairs[sound.argmin()], self.actions)
            raise InputError(
                f"The probabilities of action {action} in state {state} sum to "
                f"{sums[sound.argmin()]:g}, not 1."
            )
        if min(self.probability.min(), self.initial.min()) < 0:
            raise InputError("A probability of the MDP is negative.")
        if not abs(self.initial.sum() - 1) <= SUM_TOLERANCE:
            raise InputError(f"The probabilities of the first state sum to {self.initial.sum():g}, not 1.")

    @property
    def states(self) -> int:
        return len(self.initial)

    @cached_property
    def legal(self) -> np.ndarray:
        """[state, action]"""
        return (self.starts[1:] > self.starts[:-1]).reshape(self.states, self.actions)

    @staticmethod
    def from_arrays(
        transitions: Any,
        rewards: ArrayLike,
        terminal: ArrayLike = (),
        initial: ArrayLike = 0,
        max_steps: int | None = None,
    ) -> FiniteMDP:
        """transitions: [state, action, next state], or a SciPy sparse matrix [state * action, next state].
        rewards: [state, action] or [state, action, next state].
        terminal: the states whose entering ends an episode, as their numbers or a flag for each state.
        initial: the first state, or a probability for each.
        """
        from scipy import sparse

        paid = np.asarray(rewards, np.float64)
        matrix = transitions if sparse.issparse(transitions) else np.asarray(transitions, np.float64)
        states, actions = paid.shape[:2] if paid.ndim in (2, 3) else (0, 0)
        expected = (states * actions, states) if sparse.issparse(matrix) else (states, actions, states)
        if matrix.shape != expected or paid.shape[2:] not in ((), (states,)):
            raise InputError(
                "Transitions must be [state, action, next state], and rewards that or [state, action]; "
                f"their shapes are {matrix.shape} and {paid.shape}."
            )
        moves = sparse.coo_array(matrix.reshape(states * actions, states))
        ends, first = np.zeros(states, bool), np.zeros(states)
        try:
            ends[np.asarray(terminal) if np.size(terminal) else []] = True
            if np.ndim(initial):
                first[:] = np.asarray(initial)
            else:
                first[np.asarray(initial)] = 1
        except (IndexError, ValueError):
            raise InputError(
                f"`terminal` and `initial` must refer to the states 0 to {states - 1}."
            ) from None

        live = ~ends[moves.row // actions] & (moves.data != 0)
        pair, successor = moves.row[live], moves.col[live]
        paid = paid.reshape(states * actions, -1)[pair, successor if paid.ndim == 3 else 0]
        outcomes = np.column_stack([pair, moves.data[live], successor, paid, ends[successor]])
        idle = [(s * actions + a, 1, s, 0, True) for s in np.flatnonzero(ends) for a in range(actions)]
        return _from_outcomes(
            np.concatenate([outcomes, np.array(idle, float).reshape(-1, 5)]), actions, first, max_steps
        )

    @staticmethod
    def from_table(table: Any, observation: Space, action: Space) -> FiniteMDP:
        """From Gymnasium's P[state][action] = [(probability, next state, reward, terminated), ...].

        A state that it leaves out is terminal. It does not say where episodes start, so any state may.
        """
        if (observation.kind, action.kind) != ("Discrete", "Discrete"):
            raise InputError(f"A table P needs Discrete spaces, not {observation} and {action}.")
        (lowest, states), (first, actions) = (
            (int(space.low[0]), int(space.high[0] - space.low[0]) + 1) for space in (observation, action)
        )
        outcomes: list[tuple[Any, ...]] = []
        for state in range(states):
            try:
                own = _entry(table, state, lowest)
                listed = [
                    (state * actions + each, probability, successor - lowest, reward, terminated)
                    for each in range(actions)
                    for probability, successor, reward, terminated in _entry(own, each, first)
                ]
            except (LookupError, TypeError, ValueError):
                raise InputError(
                    f"P[{state + lowest}] must hold, for each action, a list of "
                    "(probability, next state, reward, terminated)."
                ) from None
            outcomes += listed or [(state * actions + each, 1, state, 0, True) for each in range(actions)]
        return _from_outcomes(np.array(outcomes, np.float64), actions, np.full(states, 1 / states), None)


def _entry(table: Any, index: int, first: int) -> Any:
    """A dict is keyed by the space's own numbers and may have gaps, and a list starts at 0."""
    return table.get(index + first, {}) if isinstance(table, Mapping) else table[index]


def _from_outcomes(
    outcomes: np.ndarray, actions: int, initial: np.ndarray, max_steps: int | None
) -> FiniteMDP:
    """outcomes: [n, (state * actions + action, probability, next state, reward, terminated)]"""
    pair, probability, successor, reward, terminal = outcomes[outcomes[:, 0].argsort(stable=True)].T.copy()
    starts = np.searchsorted(pair, np.arange(len(initial) * actions + 1))
    return FiniteMDP(
        actions, starts, successor.astype(np.int32), probability, reward, terminal > 0, initial, max_steps
    )
