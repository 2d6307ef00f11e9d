"""From observations to the numbers of a table's states."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numba
import numpy as np
import torch
from torch import Tensor

from sparring.envs.spaces import ObservationLayout, Space
from sparring.policies.settings import ModelSettings


class Cells:
    """Each combination of a seat and its observation's entries is a state. Entries of a Box are cut
    into `model.bins` equal parts of `model.bounds`, and a value beyond them joins the outermost.
    """

    def __init__(self, space: Space, model: ModelSettings, seats: int = 1) -> None:
        assert isinstance(model.bins, list)
        assert isinstance(model.bounds, list)
        self.layout, self.seats = ObservationLayout(space), seats
        cuts = iter(zip(model.bins, model.bounds, strict=True))
        entries: list[tuple[int, float, float]] = []
        # A row has its floats first, whatever the order of the leaves.
        by_slot = [(slot, _entries(slot.leaf, cuts)) for slot in self.layout.slots]
        for _, own in sorted(by_slot, key=lambda pair: pair[0].is_bytes):
            entries += own
        self.count = seats * math.prod(parts for parts, _, _ in entries)
        self.parts = np.array([parts for parts, _, _ in entries])
        self.low = np.array([low for _, low, _ in entries])
        self.gain = np.array([parts / (high - low) for parts, low, high in entries])

    def __call__(self, rows: np.ndarray, seat: np.ndarray) -> np.ndarray:
        floats, octets = self.layout.split(rows)
        state = seat.copy() if self.seats > 1 else np.zeros(len(rows), np.int64)
        if self.layout.floats:
            _append(state, floats, 0, self.parts, self.low, self.gain)
        if self.layout.bytes:
            _append(state, octets, self.layout.floats, self.parts, self.low, self.gain)
        return state

    def of_tensors(self, floats: Tensor, octets: Tensor, seat: Tensor) -> Tensor:
        """The same in torch, which can be exported."""
        values = torch.cat([floats.double(), octets.double()], 1) if floats is not octets else floats.double()
        parts, low, gain = map(torch.tensor, (self.parts, self.low, self.gain))
        digits = ((values - low) * gain).clamp(min=0).minimum(parts - 1).long()
        by_seat = self.count // self.seats
        within = (digits * torch.tensor(by_seat // self.parts.cumprod())).sum(1)
        return within + by_seat * seat if self.seats > 1 else within


def _entries(leaf: Space, cuts: Iterator[tuple[int, Sequence[float]]]) -> list[tuple[int, float, float]]:
    """For each entry of a leaf: its parts, and the ends of their range."""
    if leaf.kind == "Box":
        return [(bins, low, high) for bins, (low, high) in itertools.islice(cuts, leaf.size)]
    low, high = leaf.bounds
    return [(int(options), -0.5, options - 0.5) for options in high - low + 1]


@numba.njit(cache=True)
def _append(
    state: np.ndarray, values: np.ndarray, first: int, parts: np.ndarray, low: np.ndarray, gain: np.ndarray
) -> None:
    """Add each entry's part to the state's number, as one more digit."""
    for row in range(len(values)):
        for column in range(values.shape[1]):
            entry = first + column
            part = min(max((values[row, column] - low[entry]) * gain[entry], 0.0), parts[entry] - 1.0)
            state[row] = state[row] * parts[entry] + int(part)
