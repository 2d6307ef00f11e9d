"""Rewards from a potential, which leave the best policy as it is (Ng et al. 1999)."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from sparring.envs.spaces import ObservationLayout
from sparring.errors import InputError
from sparring.policies.blueprint import Blueprint
from sparring.policies.experience.decisions import ABSENT, END, Decisions

CACHE_BYTES = 2**25


class Shaping:
    """Adds gamma * potential(next) - potential(now). An end has potential 0, and a truncation that of
    the last observation, so every return changes by the potential of where it starts, and nothing else.
    """

    def __init__(self, potential: Callable[[Any], Any], blueprint: Blueprint) -> None:
        self.potential, self.gamma = potential, float(blueprint.settings.gamma)
        self.layout = ObservationLayout(blueprint.observation)
        row_bytes = self.layout.width * self.layout.dtype.itemsize
        self._of_row = lru_cache(CACHE_BYTES // (row_bytes + 200))(self._ask)

    def __call__(self, table: Decisions) -> Decisions:
        present, potentials = table.seat != ABSENT, np.zeros(table.seat.shape)
        potentials[present] = [self._of_row(row.tobytes()) for row in table.observation[present]]
        now = potentials.sum(1) / np.maximum(present.sum(1), 1)
        later = np.where(table.next >= 0, self.gamma * table.sign * now.take(table.next, mode="clip"), 0)
        shaped = table.reward + np.where(table.next >= END, later - now, 0)
        return replace(table, reward=shaped.astype(table.reward.dtype))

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
