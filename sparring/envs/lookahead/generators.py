"""The random generators that an environment may draw from: reading, restoring and reseeding their state."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np


def by_class[T](function: Callable[[type], T]) -> Callable[[type], T]:
    """`cache`, for mypy, which does not take a class to be hashable."""
    return cache(function)


class Kind(NamedTuple):
    read: Callable[[Any], Any]
    write: Callable[[Any, Any], object]
    seed: Callable[[Any, int], object]
    mark: Callable[[Any], Any]
    """Of a state: something that `==` compares."""


def _write_bits(bits: Any, state: Any) -> None:
    bits.state = state


def _flat(state: Any) -> Any:
    if isinstance(state, dict):
        return [_flat(part) for part in state.values()]
    return state.tobytes() if isinstance(state, np.ndarray) else state


def _seed_bits(bits: Any, seed: int) -> None:
    bits.state = type(bits)(seed).state


def _seed_legacy(generator: Any, seed: int) -> None:
    generator.set_state(np.random.RandomState(type(generator._bit_generator)(seed)).get_state(legacy=False))


_BITS = Kind(lambda bits: bits.state, _write_bits, _seed_bits, _flat)
_NUMPY = Kind(
    lambda it: it.bit_generator.state,
    lambda it, state: _write_bits(it.bit_generator, state),
    lambda it, seed: _seed_bits(it.bit_generator, seed),
    _flat,
)
_LEGACY = Kind(
    lambda it: it.get_state(legacy=False), lambda it, state: it.set_state(state), _seed_legacy, _flat
)
_PYTHON = Kind(random.Random.getstate, random.Random.setstate, random.Random.seed, lambda state: state)
_TORCH = Kind(
    lambda it: it.get_state(),
    lambda it, state: it.set_state(state),
    lambda it, seed: it.manual_seed(seed),
    lambda state: state.numpy().tobytes(),
)


@by_class
def _kind_of(cls: type) -> Kind | None:
    if cls.__name__ == "Generator" and cls.__module__.startswith("torch"):
        return _TORCH
    kinds = {
        np.random.Generator: _NUMPY,
        np.random.RandomState: _LEGACY,
        np.random.BitGenerator: _BITS,
        random.Random: _PYTHON,
    }
    return next((kind for base, kind in kinds.items() if issubclass(cls, base)), None)


def is_generator(cls: type) -> bool:
    return _kind_of(cls) is not None


class Generators:
    """Those among some objects."""

    def __init__(self, objects: Iterable[Any]) -> None:
        self._found = {id(each): (each, kind) for each in objects if (kind := _kind_of(type(each)))}

    def __bool__(self) -> bool:
        return bool(self._found)

    def marks(self) -> list[Any]:
        """They change with every draw."""
        return [kind.mark(kind.read(each)) for each, kind in self._found.values()]

    def reseed(self, rng: np.random.Generator) -> None:
        for each, kind in self._found.values():
            kind.seed(each, int(rng.integers(2**63)))

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """They come out as they went in."""
        saved = [(each, kind, kind.read(each)) for each, kind in self._found.values()]
        try:
            yield
        finally:
            for each, kind, state in saved:
                kind.write(each, state)


def global_generators() -> list[Any]:
    torch = sys.modules.get("torch")
    of_functions: list[Any] = [random.random, np.random.random]
    return [*(function.__self__ for function in of_functions), *([torch.default_generator] if torch else [])]
