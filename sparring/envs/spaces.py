"""Spaces as plain data, and how their values become flat rows.

However an observation is nested, it travels as one row. Leaves of small whole numbers (images,
boards, bits) take a byte an entry, and all others are float32. A row that has both kinds is
bytes, with the floats first. An action is one row too: an index from 0 for each choice, and the
environment's own numbers for a Box.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

Kind = Literal["Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict", "Tuple"]
Path = tuple[str | int, ...]
UNBOUNDED = 1e30
"""Bounds past this stand for infinity, as float32's largest number often does."""


@dataclass(frozen=True)
class Space:
    """A Gymnasium space without Gymnasium. Bounds are flat, inclusive, and single if all equal."""

    kind: Kind
    shape: tuple[int, ...] = ()
    dtype: str = "float32"
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    keys: tuple[str | int, ...] = ()
    parts: tuple[Space, ...] = ()

    @staticmethod
    def leaf(kind: Kind, low: ArrayLike, high: ArrayLike, shape: Sequence[int], dtype: Any) -> Space:
        def flat(bound: ArrayLike) -> tuple[float, ...]:
            values = np.broadcast_to(np.asarray(bound, np.float64), shape).ravel()
            return tuple((values[:1] if (values == values[:1]).all() else values).tolist())

        return Space(kind, tuple(map(int, shape)), np.dtype(dtype).name, flat(low), flat(high))

    @staticmethod
    def box(low: ArrayLike, high: ArrayLike, shape: Sequence[int], dtype: Any = "float32") -> Space:
        return Space.leaf("Box", low, high, shape, dtype)

    @staticmethod
    def discrete(n: int, start: int = 0) -> Space:
        return Space.leaf("Discrete", start, start + n - 1, (), "int64")

    @staticmethod
    def dict_of(parts: dict[Any, Space]) -> Space:
        keys = tuple(sorted(parts, key=str))
        return Space("Dict", keys=keys, parts=tuple(parts[key] for key in keys))

    @staticmethod
    def tuple_of(parts: Sequence[Space]) -> Space:
        return Space("Tuple", keys=tuple(range(len(parts))), parts=tuple(parts))

    @property
    def nested(self) -> bool:
        return self.kind in ("Dict", "Tuple")

    @cached_property
    def leaves(self) -> tuple[tuple[Path, Space], ...]:
        if not self.nested:
            return (((), self),)
        return tuple(
            ((key, *path), leaf)
            for key, part in zip(self.keys, self.parts, strict=True)
            for path, leaf in part.leaves
        )

    @cached_property
    def size(self) -> int:
        return sum(math.prod(leaf.shape) for _, leaf in self.leaves)

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """A leaf's lowest and highest values, one for each entry."""
        return np.broadcast_to(self.low, self.size), np.broadcast_to(self.high, self.size)

    def values_of(self, entries: np.ndarray) -> np.ndarray:
        """A leaf's entries as rows hold them, [..., size], in its own terms, shape and dtype."""
        if self.kind != "Box":
            entries = entries + self.bounds[0]
        if np.dtype(self.dtype).kind != "f" and entries.dtype.kind == "f":
            entries = entries.round()
        return entries.astype(self.dtype).reshape(entries.shape[:-1] + self.shape)

    def is_like(self, other: Space) -> bool:
        """Whether a network for one can take the other: they differ at most in a Box's bounds."""

        def outline(space: Space) -> list[tuple[Any, ...]]:
            return [
                (slot.path, slot.leaf.shape, slot.is_bytes)
                if slot.leaf.kind == "Box"
                else (slot.path, slot.leaf)
                for slot in ObservationLayout(space).slots
            ]

        return self == other or outline(self) == outline(other)

    def to_json(self) -> dict[str, Any]:
        if self.nested:
            parts = [part.to_json() for part in self.parts]
            return {"kind": self.kind, "keys": list(self.keys), "parts": parts}
        low, high = ([x if math.isfinite(x) else str(x) for x in b] for b in (self.low, self.high))
        shape = list(self.shape)
        return {"kind": self.kind, "shape": shape, "dtype": self.dtype, "low": low, "high": high}

    @staticmethod
    def from_json(data: dict[str, Any]) -> Space:
        if "parts" in data:
            parts = tuple(map(Space.from_json, data["parts"]))
            return Space(data["kind"], keys=tuple(data["keys"]), parts=parts)
        low, high = (tuple(map(float, data[side])) for side in ("low", "high"))
        return Space(data["kind"], tuple(data["shape"]), data["dtype"], low, high)

    def __str__(self) -> str:
        if self.kind == "Dict":
            pairs = (f"{key}: {part}" for key, part in zip(self.keys, self.parts, strict=True))
            return f"Dict({', '.join(pairs)})"
        if self.kind == "Tuple":
            return f"Tuple({', '.join(map(str, self.parts))})"
        if self.kind == "Box":
            return f"Box({min(self.low):g}, {max(self.high):g}, {self.shape})"
        if self.kind == "MultiBinary":
            return f"MultiBinary({', '.join(map(str, self.shape))})"
        low, high = self.bounds
        start = f", start={low[0]:g}" if self.kind == "Discrete" and low[0] else ""
        return f"{self.kind}({(high - low + 1).astype(int).reshape(self.shape).tolist()}{start})"


def _at(value: Any, path: Path) -> Any:
    for key in path:
        value = value[key]
    return value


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
            is_bytes = leaf.kind == "MultiBinary" or (
                leaf.kind == "Box" and leaf.dtype in ("uint8", "int8", "bool") and min(leaf.low) >= 0
            )
            start = filled[is_bytes]
            filled[is_bytes] += leaf.size
            self.slots.append(Slot(path, leaf, is_bytes, slice(start, start + leaf.size)))
        self.floats, self.bytes = filled[False], filled[True]
        self.dtype = np.dtype(np.uint8 if self.bytes else np.float32)
        self.width = 4 * self.floats + self.bytes if self.bytes else self.floats

    def empty(self, *lead: int) -> np.ndarray:
        return np.zeros((*lead, self.width), self.dtype)

    def split(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views of the rows' floats and bytes."""
        if not self.bytes:
            return rows, rows[..., :0].view(np.uint8)
        return rows[..., : 4 * self.floats].view(np.float32), rows[..., 4 * self.floats :]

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
            return np.asarray(_at(observation, slot.path))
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
        return _nest(self.space, [halves[slot.is_bytes][slot.span] for slot in self.slots])

    def unpack_many(self, rows: np.ndarray) -> list[np.ndarray]:
        """Rows as each leaf's stacked values."""
        halves = self.split(rows)
        return [slot.leaf.values_of(halves[slot.is_bytes][:, slot.span]) for slot in self.slots]


class ActionLayout:
    def __init__(self, space: Space) -> None:
        self.space = space
        leaves = [leaf for _, leaf in space.leaves]
        self.width = space.size
        self.low, self.high = (np.concatenate([leaf.bounds[i] for leaf in leaves]) for i in (0, 1))
        self.is_choice = np.concatenate([np.full(leaf.size, leaf.kind != "Box") for leaf in leaves])
        self.choices = tuple((self.high[self.is_choice] - self.low[self.is_choice] + 1).astype(int).tolist())
        """How many options each choice has. A mask is these options, one choice after another."""
        self.mask_width = sum(self.choices)
        self.discrete = bool(self.is_choice.all())
        self.dtype = np.dtype(np.int64 if self.discrete else np.float32)
        ends = np.cumsum([leaf.size for leaf in leaves]).tolist()
        self._spans = [slice(end - leaf.size, end) for leaf, end in zip(leaves, ends, strict=True)]

    @cached_property
    def combinations(self) -> np.ndarray:
        """[combination, choice]: the row of every discrete action."""
        return np.indices(self.choices).reshape(len(self.choices), -1).T.copy()

    @cached_property
    def combined_options(self) -> np.ndarray:
        """[combination, choice]: where in a mask each of its options lies."""
        return self.combinations + np.cumsum(self.choices) - self.choices

    def empty(self, *lead: int) -> np.ndarray:
        return np.zeros((*lead, self.width), self.dtype)

    def pack(self, action: Any) -> np.ndarray:
        """The row of an action as the environment takes it."""
        row = np.concatenate([np.ravel(_at(action, path)) for path, _ in self.space.leaves])
        if row.size != self.width:
            raise ValueError(f"{action!r} is not an action of {self.space}")
        return (row - np.where(self.is_choice, self.low, 0)).astype(self.dtype)

    def unpack(self, row: np.ndarray) -> Any:
        """One row as the action that the environment takes: inside its space, with its dtype."""
        if self.space.kind == "Discrete":
            return int(row[0]) + int(self.space.low[0])
        inside = np.where(self.is_choice, row, np.clip(row, self.low, self.high))
        return _nest(self.space, [inside[span] for span in self._spans])

    def unpack_many(self, rows: np.ndarray) -> list[np.ndarray]:
        """Rows as each leaf's stacked values."""
        spans = zip(self.space.leaves, self._spans, strict=True)
        return [leaf.values_of(rows[:, span]) for (_, leaf), span in spans]

    def allows(self, row: np.ndarray, mask: np.ndarray) -> bool:
        """Whether each choice is one of its legal options, and each number finite."""
        chosen = row[self.is_choice].astype(np.int64)
        if not (np.isfinite(row).all() and (chosen >= 0).all() and (chosen < self.choices).all()):
            return False
        return not mask.size or bool(mask[np.cumsum(self.choices) - self.choices + chosen].all())

    def has_options(self, masks: np.ndarray) -> np.ndarray:
        """[..., options] -> [...]: whether every choice has a legal option."""
        starts = np.cumsum(self.choices) - self.choices
        return np.asarray(np.logical_or.reduceat(masks, starts, -1).all(-1))

    def pack_mask(self, mask: Any) -> np.ndarray:
        """One array, or nested as Gymnasium's `sample` takes it, as a row of booleans."""
        row = _flat_mask(self.space, mask)
        if row.size != self.mask_width:
            raise ValueError(f"the action mask has {row.size} entries, not {self.mask_width}")
        return row


def _flat_mask(space: Space, mask: Any) -> np.ndarray:
    """A part that has no mask allows everything."""
    if mask is None:
        return np.ones(ActionLayout(space).mask_width, bool)
    if isinstance(mask, Mapping) and space.nested:
        parts = [_flat_mask(part, mask.get(key)) for key, part in zip(space.keys, space.parts, strict=True)]
    elif not isinstance(mask, tuple | list) or all(map(np.isscalar, mask)):
        return np.asarray(mask, bool).ravel()
    elif space.nested and len(mask) == len(space.parts):
        parts = list(map(_flat_mask, space.parts, mask))
    else:
        parts = [_flat_mask(space, part) for part in mask]
    return np.concatenate(parts)


def _nest(space: Space, flat_leaves: list[np.ndarray]) -> Any:
    """Rebuild a value of `space`, using up `flat_leaves`."""
    if space.nested:
        parts = [_nest(part, flat_leaves) for part in space.parts]
        return dict(zip(space.keys, parts, strict=True)) if space.kind == "Dict" else tuple(parts)
    values = space.values_of(flat_leaves.pop(0))
    return int(values) if space.kind == "Discrete" else values
