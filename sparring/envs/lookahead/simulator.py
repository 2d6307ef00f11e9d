"""The interface between a game and tree search. Positions lie in numbered slots, and move in batches."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from sparring.envs.spaces import ObservationLayout

STAY = -1
"""The action that only describes the position in `source`, which is how a search begins."""
OVER = -1
"""The mover once the game has ended."""
NO_REFERENCE_COUNTS: dict[str, Any] = {"_nrt": False}
"""For numba functions that allocate nothing. Handing arrays from one to another is then free."""
MOVE = np.dtype(
    [
        # What is asked
        ("source", np.int32),
        ("action", np.int32),
        ("target", np.int32),  # the slot for the position that it leads to
        ("draw", np.int32),  # how often this move was played before, so that chance can be stratified
        # What came of it
        ("mover", np.int32),
        ("outcome", np.int64),  # tells apart the results that chance can give this move
        ("probability", np.float64),  # of that outcome: 1 if chance had no say, and NaN if it is not known
    ],
    align=True,
)


class Moves(NamedTuple):
    rows: np.ndarray  # [move] of MOVE
    rewards: np.ndarray  # [move, seat]
    legal: np.ndarray  # [move, action], in the position that it led to
    known: np.ndarray
    """[move, action]: the mover's exact return after each legal action there, or NaN."""


@register_jitable
def empty_moves(count: int, seats: int, actions: int) -> Moves:
    legal, known = np.zeros((count, actions), np.bool_), np.zeros((count, actions), np.float32)
    return Moves(np.zeros(count, MOVE), np.zeros((count, seats)), legal, known)


class Simulator(ABC):
    """The rules of a game in which one seat moves at a time and nothing is hidden."""

    agents: tuple[str, ...]
    actions: int
    zero_sum: bool
    bounds = (-math.inf, math.inf)
    """The least and the most that a seat can get, if it is paid only at the end and they are known."""
    most_slots = 20_000
    """That are worth holding at once, for the positions that are searched side by side."""

    @property
    def is_duel(self) -> bool:
        """One seat's value tells the other's."""
        return self.zero_sum and len(self.agents) == 2

    @abstractmethod
    def opened(
        self, roots: Sequence[Any], slots: int, rng: np.random.Generator
    ) -> AbstractContextManager[Any]:
        """Within it, the first slots hold the `roots`, which come out as they went in.

        All chance is then drawn from `rng`, and never from a generator of the real game.
        """

    @abstractmethod
    def step(self, moves: Moves, count: int, foresight: bool) -> None:
        """Play the first `count` moves, and any chance events that follow them, and fill in what came of it.

        In a root, the moves that are sure to end the game must be `known`. With `foresight`, it may add in
        any position what it can tell cheaply.
        """

    @abstractmethod
    def observe(self, slots: np.ndarray, layout: ObservationLayout) -> np.ndarray:
        """[slot, width]: what each mover sees."""

    @abstractmethod
    def playouts(self, slots: np.ndarray) -> np.ndarray:
        """[slot, seat]: the rewards of random play from there to the end."""
