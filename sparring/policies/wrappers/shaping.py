"""Potential-based reward shaping, which leaves the best policy as it is (Ng et al. 1999)."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from sparring.envs.spaces import ObservationLayout
from sparring.errors import InputError
from sparring.policies.experience.transitions import ABSENT, END, Transitions
from sparring.policies.spec import PolicySpec

CACHE_BYTES = 2**25
SLOPE = 0.1
"""How far apart a table's initial values lie, in reward units."""


class Shaping:
    """Adds gamma * potential(next) - potential(now). An end has potential 0, and a truncation that of
    the last observation, so every return changes by the potential of where it starts, and nothing else.
    """

    def __init__(self, potential: Callable[[Any], Any], spec: PolicySpec) -> None:
        self.potential, self.gamma = potential, float(spec.algorithm.gamma)
        self.layout = ObservationLayout(spec.observation)
        row_bytes = self.layout.width * self.layout.dtype.itemsize
        self._of_row = lru_cache(CACHE_BYTES // (row_bytes + 200))(self._ask)
        self._lowest: tuple[float, float] | None = None

    def __call__(self, transitions: Transitions) -> Transitions:
        present, potentials = transitions.seat != ABSENT, np.zeros(transitions.seat.shape)
        potentials[present] = [self._of_row(row.tobytes()) for row in transitions.observation[present]]
        now = potentials.sum(1) / np.maximum(present.sum(1), 1)
        later = np.where(
            transitions.next >= 0, self.gamma * transitions.sign * now.take(transitions.next, mode="clip"), 0
        )
        shaped = transitions.reward + np.where(transitions.next >= END, later - now, 0)
        return replace(
            transitions,
            reward=shaped.astype(transitions.reward.dtype),
            initial_values=self._initial_values(transitions, now),
        )

    def _initial_values(self, transitions: Transitions, potential: np.ndarray) -> np.ndarray | None:
        """To a table, shaping is the same as starting from the potential as its values (Wiewiora 2003).

        Where that lies below any possible value, as minus the distance does in a maze that only pays
        at its goal, standing still looks like progress. So there the table starts from a gentle slope
        of the same shape, just above the lowest possible value. What it converges to is the same.
        """
        if self._lowest is None and transitions.ready.any() and self.gamma < 1:
            self._lowest = (
                min(transitions.reward[transitions.ready].min(), 0) / (1 - self.gamma),
                potential.min(),
            )
        if self._lowest is None or self._lowest[1] >= self._lowest[0]:
            return None
        value, deepest = self._lowest
        return value + SLOPE * (1 - potential / (2 * deepest)).clip(0, 1) - potential

    def _ask(self, row: bytes) -> float:
        observation = self.layout.unpack(np.frombuffer(row, self.layout.dtype))
        answer = self.potential(observation)
        try:
            number = float(np.asarray(answer).item())
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            raise InputError(
                f"shaping must give one finite number, but gave {answer!r:.80} for {observation!r:.200}."
            )
        return number
