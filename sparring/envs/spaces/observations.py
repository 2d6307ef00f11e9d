"""However an observation is nested, it travels as one row.

Leaves of small whole numbers (images, boards, bits) take a byte an entry, and all others a float.
The floats are float32, unless a leaf is `exact`. A row that has both kinds is bytes, with the floats first.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numba
import numpy as np

from sparring.envs.spaces.space import Path, Space, nest, part_at

LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Slot:
    """Where a leaf lies within the floats, or within the bytes, of a row."""

    path: Path
    leaf: Space
    is_bytes: bool
    span: slice

    def named(self, what: str = "the observation") -> str:
        return f"part {list(self.path)} of {what}" if self.path else what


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
        is_exact = any(slot.leaf.exact and not slot.is_bytes for slot in self.slots)
        self.float_dtype = np.dtype(np.float64 if is_exact else np.float32)
        self.dtype = np.dtype(np.uint8) if self.bytes else self.float_dtype
        self.width = self.float_dtype.itemsize * self.floats + self.bytes if self.bytes else self.floats
        self._plain_shape = space.shape if space.kind == "Box" else None

    def empty(self, *lead: int) -> np.ndarray:
        return np.zeros((*lead, self.width), self.dtype)

    def split(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views of the rows' floats, in whichever precision they have, and of their bytes."""
        if not self.bytes:
            return rows, rows[..., :0].view(np.uint8)
        edge = rows.shape[-1] - self.bytes
        return rows[..., :edge].view(np.float64 if edge > 4 * self.floats else np.float32), rows[..., edge:]

    def convert(self, rows: np.ndarray) -> np.ndarray:
        """Rows of either precision, in this layout's."""
        if rows.dtype == self.dtype and rows.shape[-1] == self.width:
            return rows
        converted = self.empty(*rows.shape[:-1])
        for half, given in zip(self.split(converted), self.split(rows), strict=True):
            half[:] = given
        return converted

    def write(self, observation: Any, row: np.ndarray) -> None:
        """`pack` for one observation, and quicker for the usual kinds."""
        if (
            type(observation) is np.ndarray
            and observation.shape == self._plain_shape
            and (not self.bytes or observation.dtype == self.dtype)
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
                raise ValueError(f"{slot.named()} has shape {value.shape}, but its space says {expected}")
            if slot.leaf.kind in ("Discrete", "MultiDiscrete") and any(slot.leaf.low):
                value = value.reshape(*lead, -1) - slot.leaf.bounds[0]
            elif slot.is_bytes and value.dtype.char not in "B?":
                _require_bytes(value, slot)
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

    def fault_in(self, rows: np.ndarray, what: str = "the observation") -> tuple[tuple[int, ...], str] | None:
        """The index of the first row that no policy can read, and what is wrong with it."""
        if not self.floats:
            return None
        floats = self.split(rows)[0] if self.bytes else rows
        if (place := _first_fault(floats, self._options)) < 0:
            return None
        *index, entry = map(int, np.unravel_index(place, floats.shape))
        slot = next(each for each in self.slots if not each.is_bytes and entry < each.span.stop)
        value = float(floats[(*index, entry)])
        if not abs(value) <= LARGEST:
            return tuple(index), f"{slot.named(what)} holds NaN or infinity"
        value += slot.leaf.bounds[0][entry - slot.span.start]
        return tuple(index), f"{slot.named(what)} holds {value:.15g}, which is not in {slot.leaf}"

    @cached_property
    def _options(self) -> np.ndarray:
        """By float: how many values a choice can take, or 0 for a number. Empty if all are numbers."""
        options = np.zeros(self.floats)
        for slot in self.slots:
            if slot.leaf.kind in ("Discrete", "MultiDiscrete"):
                options[slot.span] = slot.leaf.bounds[1] - slot.leaf.bounds[0] + 1
        return options if options.any() else options[:0]


def exact_for(space: Space, observation: Any) -> Space:
    """The space, with each leaf exact that comes in this observation in a type that float32 would round."""
    try:
        if not space.nested:
            return space.for_values(np.asarray(observation))
        pairs = zip(space.keys, space.parts, strict=True)
        return replace(space, parts=tuple(exact_for(part, observation[key]) for key, part in pairs))
    except (LookupError, TypeError, ValueError):  # packing it names the fault
        return space


def _require_bytes(value: np.ndarray, slot: Slot) -> None:
    """Writing them into a row would cut fractions off, and wrap what lies outside 0 to 255."""
    numbers = value.ravel() if value.dtype.char in "bhilqHILQfd" else value.astype(np.float64).ravel()
    if (place := _first_outside_a_byte(numbers)) < 0:
        return
    if not np.isfinite(numbers[place]):
        raise ValueError(f"{slot.named()} holds NaN or infinity")
    raise ValueError(
        f"{slot.named()} holds {numbers[place]:g}, which its space, {slot.leaf} of {slot.leaf.dtype}, "
        "cannot hold. Declare a Box of float32, or return whole numbers within the bounds"
    )


@numba.njit(cache=True)
def _first_outside_a_byte(numbers: np.ndarray) -> int:
    fit = True
    for number in numbers:
        fit &= number == np.uint8(number)
    return -1 if fit else int(np.argmax(numbers != numbers.astype(np.uint8)))


@numba.njit(cache=True)
def _first_fault(floats: np.ndarray, options: np.ndarray) -> int:
    """The flat place of a number that is not finite, or of a choice that is none of its options; or -1."""
    finite = True
    for number in floats.flat:
        finite &= abs(number) <= LARGEST
    if finite and not len(options):
        return -1
    entry = 0
    for place, number in enumerate(floats.flat):
        count = options[entry] if len(options) else 0
        if not abs(number) <= LARGEST or (count and not (0 <= number < count and number == int(number))):
            return place
        entry = entry + 1 if entry + 1 < len(options) else 0
    return -1
