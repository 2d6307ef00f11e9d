"""Copies of a Python environment in the middle of a game.

`copy.deepcopy` alone will not do. It rebuilds an `EzPickle` from its constructor's arguments, recurses
without end on many wrappers, and leaves closures pointing at the original.
"""

from __future__ import annotations

import copy
import gc
from collections import defaultdict
from collections.abc import Iterable, Iterator
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.utils import EzPickle

from sparring.envs.adapters.copy import only_asserts
from sparring.envs.lookahead.generators import by_class, is_generator

ATOMS = frozenset(
    {type(None), bool, int, float, complex, str, bytes, range}
    | {kind for kind in np.sctypeDict.values() if issubclass(kind, np.number | np.bool_)}
)
_CODE = (type, ModuleType, BuiltinFunctionType, CodeType)


class CopyError(Exception):
    def __init__(self, cause: Exception) -> None:
        self.cause, self.path = cause, ""
        """Of attributes, down to the one that would not copy."""


@by_class
def is_shared(kind: type) -> bool:
    """Whether its objects serve all copies: they are no part of a position."""
    is_screen = kind.__module__.partition(".")[0] == "pygame"
    return is_screen or issubclass(kind, (*_CODE, Space)) or is_generator(kind)


def reachable(roots: Iterable[Any], within_spaces: bool = False) -> Iterator[Any]:
    """The objects that these consist of, in a fixed order. Code is not followed, but closures are."""
    stack, seen = list(roots), set()
    while stack:
        each = stack.pop()
        if (kind := type(each)) in ATOMS:
            yield each
        elif id(each) not in seen and not isinstance(each, _CODE):
            seen.add(id(each))
            yield each
            if kind is FunctionType:
                stack += each.__closure__ or ()
            elif kind is dict:
                stack += (*each, *each.values())
            elif kind is np.ndarray:
                stack += each.flat if each.dtype.hasobject else ()
            elif not is_shared(kind) or (within_spaces and isinstance(each, Space)):
                getattr(each, "__dict__", None)  # Python builds it only on demand, and it must be among these
                stack += gc.get_referents(each)


def fingerprint(roots: Iterable[Any]) -> int:
    """Equal for equal contents."""
    return hash(tuple(map(_content, reachable(roots))))


def _content(each: Any) -> Any:
    if (kind := type(each)) in ATOMS:
        return repr(each)  # -1 and -2 have the same hash
    return each.tobytes() if kind is np.ndarray else len(each) if kind in (list, tuple, dict, set) else kind


def copied(original: Any) -> tuple[Any, list[Any]]:
    """A copy, and those parts of it that their own classes have copied, with whatever lies within them."""
    copier = _Copier()
    return copier(original), copier.opaque


@by_class
def _is_plain(kind: type) -> bool:
    """Whether its `__dict__` is all there is to it."""
    has_own_ways = hasattr(kind, "__deepcopy__") or any(
        getattr(kind, name, None) not in (getattr(object, name, None), getattr(EzPickle, name, None))
        for name in ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")
    )
    has_slots = any(vars(base).get("__slots__") for base in kind.__mro__)
    return kind.__new__ is object.__new__ and "__dict__" in dir(kind) and not (has_own_ways or has_slots)


@by_class
def _cached_methods(kind: type) -> list[tuple[str, Any]]:
    """PettingZoo's tutorial puts `lru_cache` on methods, which would keep every copy alive."""
    found: Iterable[tuple[str, Any]] = ((name, getattr(kind, name, None)) for name in dir(kind))
    return [(name, method.__wrapped__) for name, method in found if hasattr(method, "cache_clear")]


class _Copier:
    def __init__(self) -> None:
        self._memo: dict[int, Any] = {}
        self.opaque: list[Any] = []

    def __call__(self, original: Any) -> Any:
        kind, memo = type(original), self._memo
        if kind in ATOMS or is_shared(kind):
            return original
        if (key := id(original)) in memo:
            return memo[key]
        new: Any
        if kind is list:
            new = memo[key] = []
            new += [each if type(each) in ATOMS else self(each) for each in original]
        elif kind is set:
            new = memo[key] = set(map(self, original))
        elif kind is dict or kind is defaultdict:
            new = memo[key] = {} if kind is dict else defaultdict(self(original.default_factory))
            for name, each in original.items():
                new[name if type(name) is str else self(name)] = each if type(each) in ATOMS else self(each)
        elif kind is tuple:
            new = tuple([each if type(each) in ATOMS else self(each) for each in original])
        elif kind is np.ndarray and not original.dtype.hasobject:
            new = memo[key] = self._array(original)
        elif kind is MethodType:
            new = MethodType(original.__func__, self(original.__self__))
        elif kind is FunctionType:
            new = self._closure(original) if original.__closure__ else original
        elif only_asserts(original):
            new = memo[key] = self(original.env)
        elif _is_plain(kind):
            new = self._instance(original)
        else:
            try:
                new = copy.deepcopy(original, memo)
            except Exception as error:
                raise CopyError(error) from error
            self.opaque.append(new)
        return new

    def _array(self, original: np.ndarray) -> np.ndarray:
        """A view stays a view, as where a board is also held flat."""
        base = original.base
        if type(base) is not np.ndarray or not base.flags.c_contiguous or not original.size:
            return original.copy()
        offset = original.ctypes.data - base.ctypes.data
        return np.ndarray(original.shape, original.dtype, self(base), offset, original.strides)

    def _instance(self, original: Any) -> Any:
        new = self._memo[id(original)] = object.__new__(type(original))
        attributes = vars(new)
        for name, each in vars(original).items():
            try:
                attributes[name] = each if type(each) in ATOMS else self(each)
            except CopyError as error:
                error.path = f".{name}{error.path}"
                raise
        for name, method in _cached_methods(type(original)):
            attributes.setdefault(name, MethodType(method, new))
        if attributes.get("render_mode") == "human":  # its step would draw
            attributes["render_mode"] = None
        return new

    def _closure(self, original: FunctionType) -> FunctionType:
        cells = original.__closure__ or ()
        unseen = [cell for cell in cells if id(cell) not in self._memo]
        self._memo.update((id(cell), CellType()) for cell in unseen)
        new = self._memo[id(original)] = FunctionType(
            original.__code__,
            original.__globals__,
            original.__name__,
            original.__defaults__,
            tuple(self._memo[id(cell)] for cell in cells),
            original.__kwdefaults__,
        )
        for cell in unseen:
            if cell != CellType():
                self._memo[id(cell)].cell_contents = self(cell.cell_contents)
        return new
