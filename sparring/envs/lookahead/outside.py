"""What an environment's code can reach besides its own attributes, and undoing a copy's changes to it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from sparring.envs.adapters.copy import is_from_a_library
from sparring.envs.lookahead.copying import ATOMS, reachable

Place = tuple[Any, str]
"""A class or a module's globals, and a name in it."""


def places_of(objects: Iterable[Any]) -> list[Place]:
    """The data of the user's classes among these objects, and the globals that their methods name."""
    kinds = dict.fromkeys(base for kind in dict.fromkeys(map(type, objects)) for base in kind.__mro__)
    return [place for kind in kinds for place in _places_of(kind)]


@cache
def _places_of(kind: type) -> list[Place]:
    if is_from_a_library(kind):
        return []
    places: list[Place] = [(kind, name) for name, each in vars(kind).items() if _is_data(name, each)]
    methods = (getattr(each, "fget", getattr(each, "__func__", each)) for each in vars(kind).values())
    functions = [each for each in methods if isinstance(each, FunctionType)]
    for function in functions:  # it grows by the functions of the same module that these call
        for name in _names_in(function.__code__):
            each = function.__globals__.get(name, ModuleType)
            if _is_data(name, each):
                places.append((function.__globals__, name))
            elif getattr(each, "__globals__", None) is function.__globals__ and each not in functions:
                functions.append(each)
    return places


def _is_data(name: str, value: Any) -> bool:
    is_code = callable(value) or isinstance(value, ModuleType) or hasattr(type(value), "__get__")
    return not (is_code or name.startswith(("__", "_abc_")))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def value_at(place: Place) -> Any:
    holder, name = place
    return (holder if isinstance(holder, dict) else vars(holder)).get(name)


def undoing(objects: Iterable[Any], places: Iterable[Place]) -> Callable[[], None]:
    """A function that gives all that these consist of the contents that it has now."""
    bound = [(place, value_at(place)) for place in places]
    containers = reachable([*objects, *(value for _, value in bound)])
    mutable = (list, dict, set, deque, bytearray, np.ndarray)
    saved: list[tuple[Any, Any]] = [
        (each, each.copy()) for each in containers if type(each) not in ATOMS and isinstance(each, mutable)
    ]

    def undo() -> None:
        for (holder, name), value in bound:
            if value_at((holder, name)) is not value:
                holder.update({name: value}) if isinstance(holder, dict) else setattr(holder, name, value)
        for each, contents in saved:
            if not isinstance(each, np.ndarray):
                each.clear()
                each.update(contents) if isinstance(each, dict | set) else each.extend(contents)
            elif each.flags.writeable:
                each[...] = contents

    return undo
