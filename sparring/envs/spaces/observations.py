"""However an observation is nested, it travels as one row.

Leaves of small whole numbers (images, boards, bits) take a byte an entry, and all others are float32.
A row that has both kinds is bytes, with the floats first.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.envs.spaces.space import Path, Space, nest, part_at


@dataclass(frozen=True)
class Slot:
    """Where a leaf lies within the floats, or within the bytes, of a row."""

    path: Path
    leaf: Space
    is_bytes: bool
    span: slice


class ObservationLayout:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.slots: list[Slot] = []
        filled = {False: 0, True: 0}
        for path, leaf in space.leaves:
            is_bytes = leaf.is_bytes
            start = filled[is_bytes]
            filled[is_bytes] += leaf.size
            self.slots.append(Slot(path, leaf, is_bytes, slice(start, start + leaf.size)))
        self.floats, self.bytes = filled[False], filled[True]
        self.dtype = np.dtype(np.uint8 if self.bytes else np.float32)
        self.width = 4 * self.floats + self.bytes if self.bytes else self.floats
        # An array of this shape and dtype can be copied in unchecked.
        self._shape = space.shape if space.kind == "Box" else None
        self._dtype = np.dtype(space.dtype)

    def empty(self, *lead: int) -> np.ndarray:
        return np.zeros((*lead, self.width), self.dtype)

    def split(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views of the rows' floats and bytes."""
        if not self.bytes:
            return rows, rows[..., :0].view(np.uint8)
        return rows[..., : 4 * self.floats].view(np.float32), rows[..., 4 * self.floats :]

    def write(self, observation: Any, row: np.ndarray) -> None:
        """`pack` for one observation, and quicker for the usual kinds."""
        if (
            type(observation) is np.ndarray
            and observation.shape == self._shape
            and (not self.bytes or observation.dtype == self._dtype)
        ):
            row[:] = observation.ravel()
        elif self.space.kind == "Discrete" and isinstance(observation, int | np.integer):
            row[0] = int(observation) - self.space.low[0]
        else:
            self.pack(observation, row)

    def pack(self, observation: Any, out: np.ndarray) -> None:
        """Write an observation into `out`. With leading axes on `out`, every leaf has them too."""
        lead = out.shape[:-1]
        halves = self.split(out) if self.floats and self.bytes else (out, out)
        for slot in self.slots:
            value = self._part(observation, slot)
            expected = lead + slot.leaf.shape
            if value.shape != expected and not (slot.leaf.size == 1 and value.size == math.prod(lead)):
                part = f"part {list(slot.path)} of the observation" if slot.path else "the observation"
                raise ValueError(f"{part} has shape {value.shape}, but its space says {expected}")
            if slot.leaf.kind in ("Discrete", "MultiDiscrete") and any(slot.leaf.low):
                value = value.reshape(*lead, -1) - slot.leaf.bounds[0]
            elif slot.is_bytes and value.dtype.kind == "f" and not np.isfinite(value).all():
                raise ValueError("the observation holds NaN or infinity")
            halves[slot.is_bytes][..., slot.span] = value.reshape(*lead, -1)

    @staticmethod
    def _part(observation: Any, slot: Slot) -> np.ndarray:
        try:
            return np.asarray(part_at(observation, slot.path))
        except (KeyError, IndexError, TypeError):
            raise ValueError(f"the observation has no part {list(slot.path)}") from None

    def pack_many(self, observations: Any) -> np.ndarray:
        """Rows of a list of observations, or of observations that are stacked leaf by leaf."""
        if not isinstance(observations, list):
            rows = self.empty(len(self._part(observations, self.slots[0])))
            self.pack(observations, rows)
            return rows
        rows = self.empty(len(observations))
        for index, observation in enumerate(observations):
            self.pack(observation, rows[index])
        return rows

    def unpack(self, row: np.ndarray) -> Any:
        """One row as the observation that the environment gave."""
        halves = self.split(row)
        return nest(self.space, [halves[slot.is_bytes][slot.span] for slot in self.slots])

    def unpack_many(self, rows: np.ndarray) -> list[np.ndarray]:
        """Rows as each leaf's stacked values."""
        halves = self.split(rows)
        return [slot.leaf.values_of(halves[slot.is_bytes][:, slot.span]) for slot in self.slots]
