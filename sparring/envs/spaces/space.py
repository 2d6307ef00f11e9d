"""Spaces as plain data that JSON can hold."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

Kind = Literal["Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict", "Tuple"]
Path = tuple[str | int, ...]
UNBOUNDED = 1e30
"""Bounds past this stand for infinity, as float32's largest number often does."""
PICTURE_ENTRIES, BRIGHTEST = 36 * 36, 255
"""An image has three axes or more, at least so many entries, and none larger than this."""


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
    exact: bool = field(default=False, compare=False)
    """Whether a leaf's entries travel as float64, since float32 would round them."""

    @staticmethod
    def leaf(kind: Kind, low: ArrayLike, high: ArrayLike, shape: Sequence[int], dtype: Any) -> Space:
        def flat(bound: ArrayLike) -> tuple[float, ...]:
            values = np.broadcast_to(np.asarray(bound, np.float64), shape).ravel()
            return tuple((values[:1] if (values == values[:1]).all() else values).tolist())

        space = Space(kind, tuple(map(int, shape)), np.dtype(dtype).name, flat(low), flat(high))
        return space.for_values(np.empty(0, dtype))

    @staticmethod
    def box(low: ArrayLike, high: ArrayLike, shape: Sequence[int], dtype: Any = "float32") -> Space:
        return Space.leaf("Box", low, high, shape, dtype)

    @staticmethod
    def discrete(n: int, start: int = 0) -> Space:
        return Space.leaf("Discrete", start, start + n - 1, (), "int64")

    @staticmethod
    def dict_of(parts: dict[Any, Space]) -> Space:
        """With its keys sorted, which is the order of their entries in a row."""
        keys = tuple(sorted(parts, key=str))
        return Space("Dict", keys=keys, parts=tuple(parts[key] for key in keys))

    @staticmethod
    def tuple_of(parts: Sequence[Space]) -> Space:
        return Space("Tuple", keys=tuple(range(len(parts))), parts=tuple(parts))

    def for_values(self, values: np.ndarray) -> Space:
        """The leaf, made exact if these are in a type that float32 would round, and are no image."""
        is_small = np.dtype(self.dtype).kind != "f" and np.abs(self.low + self.high).max(initial=0) <= 2**24
        if is_small or values.dtype.kind not in "fiu" or np.can_cast(values.dtype, np.float32):
            return self
        is_large = len(self.shape) > 2 and self.size >= PICTURE_ENTRIES
        return self if is_large and np.abs(values).max(initial=0) <= BRIGHTEST else replace(self, exact=True)

    def in_row_order(self) -> Space:
        """With the keys of every Dict sorted, so that spaces which differ only in their order are equal."""
        if not self.nested:
            return self
        parts = [part.in_row_order() for part in self.parts]
        if self.kind == "Tuple":
            return Space.tuple_of(parts)
        return Space.dict_of(dict(zip(self.keys, parts, strict=True)))

    @property
    def nested(self) -> bool:
        return self.kind in ("Dict", "Tuple")

    @property
    def is_bytes(self) -> bool:
        """Whether a leaf's entries take a byte each in a row."""
        return self.kind == "MultiBinary" or (
            self.kind == "Box" and self.dtype in ("uint8", "int8", "bool") and min(self.low) >= 0
        )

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
        return self.cast(entries).reshape(entries.shape[:-1] + self.shape)

    def cast(self, numbers: np.ndarray) -> np.ndarray:
        """To the leaf's dtype, rounded if that is for whole numbers."""
        if np.dtype(self.dtype).kind != "f" and numbers.dtype.kind == "f":
            numbers = numbers.round()
            if (
                max(self.high, default=0) >= 2**63
            ):  # as a float, the largest int64 rounds up and would overflow
                largest = np.nextafter(numbers.dtype.type(np.iinfo(self.dtype).max), numbers.dtype.type(0))
                numbers = np.minimum(numbers, largest)
        return numbers.astype(self.dtype)

    def is_like(self, other: Space) -> bool:
        """Whether a network for one can take the other: they differ at most in a Box's bounds."""

        def outline(space: Space) -> list[tuple[Any, ...]]:
            return [
                (path, leaf.shape, leaf.is_bytes) if leaf.kind == "Box" else (path, leaf)
                for path, leaf in space.leaves
            ]

        return self == other or outline(self) == outline(other)

    def to_json(self) -> dict[str, Any]:
        if self.nested:
            parts = [part.to_json() for part in self.parts]
            return {"kind": self.kind, "keys": list(self.keys), "parts": parts}
        low, high = ([x if math.isfinite(x) else str(x) for x in b] for b in (self.low, self.high))
        shape = list(self.shape)
        data = {"kind": self.kind, "shape": shape, "dtype": self.dtype, "low": low, "high": high}
        return data | {"exact": True} if self.exact else data

    @staticmethod
    def from_json(data: dict[str, Any]) -> Space:
        if "parts" in data:
            parts = tuple(map(Space.from_json, data["parts"]))
            return Space(data["kind"], keys=tuple(data["keys"]), parts=parts)
        low, high = (tuple(map(float, data[side])) for side in ("low", "high"))
        return Space(
            data["kind"], tuple(data["shape"]), data["dtype"], low, high, exact=data.get("exact", False)
        )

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


def part_at(value: Any, path: Path) -> Any:
    for key in path:
        value = value[key]
    return value


def of_copy(stacked: Any, index: int | np.integer) -> Any:
    """One of many values that are stacked leaf by leaf."""
    if isinstance(stacked, Mapping):
        return {key: of_copy(part, index) for key, part in stacked.items()}
    return tuple(of_copy(part, index) for part in stacked) if isinstance(stacked, tuple) else stacked[index]


def nest(space: Space, flat_leaves: list[np.ndarray]) -> Any:
    """Rebuild a value of `space`, using up `flat_leaves`."""
    if space.nested:
        parts = [nest(part, flat_leaves) for part in space.parts]
        return dict(zip(space.keys, parts, strict=True)) if space.kind == "Dict" else tuple(parts)
    values = space.values_of(flat_leaves.pop(0))
    return int(values) if space.kind == "Discrete" else values
