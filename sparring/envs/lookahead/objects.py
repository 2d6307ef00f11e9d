"""A simulator for any game whose positions are Python objects, which it plays one at a time."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from sparring.envs.lookahead.simulator import OVER, STAY, Moves, Simulator
from sparring.envs.spaces import ObservationLayout

LONGEST_PLAYOUT = 2000
"""Moves, since random play may never end a game."""


class Step(NamedTuple):
    position: Any
    rewards: Sequence[float]
    outcome: int = 0
    probability: float = 1.0


class ObjectSimulator(Simulator):
    @abstractmethod
    def play(self, position: Any, action: int, uniform: float) -> Step:
        """In a copy. `uniform` may decide a chance event whose probabilities are known."""

    @abstractmethod
    def turn(self, position: Any) -> tuple[int, Sequence[int]]:
        """The mover or OVER, and the legal actions."""

    @abstractmethod
    def observation(self, position: Any) -> Any: ...

    @abstractmethod
    def playout(self, position: Any) -> Sequence[float]: ...

    def ending(self, position: Any, action: int) -> Sequence[float] | None:
        """The rewards, if this move is sure to end the game."""
        after, rewards, _, probability = self.play(position, action, 0.0)
        return rewards if probability == 1 and self.turn(after)[0] == OVER else None

    def is_worth_foresight(self, legal: Sequence[int]) -> bool:
        """Whether to try all these moves in a position other than the root."""
        return False

    @contextmanager
    def opened(self, roots: Sequence[Any], slots: int, rng: np.random.Generator) -> Iterator[None]:
        self.slots, self.rng, self._offset = dict(enumerate(roots)), rng, rng.random()
        try:
            yield
        finally:
            self.slots = {}

    def step(self, moves: Moves, count: int, foresight: bool) -> None:
        moves.legal[:count], moves.known[:count], moves.rewards[:count] = False, np.nan, 0
        for row, (source, action, target, draw, *_) in enumerate(moves.rows[:count].tolist()):
            position, outcome, probability = self.slots[source], 0, 1.0
            if action != STAY:
                # Multiples of an irrational number cover [0, 1) evenly. All moves of a position share them.
                uniform = (self._offset + source * 2**0.5 + draw * (1 + 5**0.5) / 2) % 1
                position, moves.rewards[row], outcome, probability = self.play(position, action, uniform)
                self.slots[target] = position
            mover, legal = self.turn(position)
            moves.rows[row] = source, action, target, draw, mover, outcome, probability
            moves.legal[row, legal] = True
            if action == STAY or (foresight and self.is_worth_foresight(legal)):
                for each in legal:
                    if (rewards := self.ending(position, each)) is not None:
                        moves.known[row, each] = rewards[mover]

    def observe(self, slots: np.ndarray, layout: ObservationLayout) -> np.ndarray:
        return layout.pack_many([self.observation(self.slots[slot]) for slot in slots.tolist()])

    def playouts(self, slots: np.ndarray) -> np.ndarray:
        return np.array([self.playout(self.slots[slot]) for slot in slots.tolist()], np.float64)
