"""Walking a config's nested tables and lists."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from sparring.policies.plain_data import is_typed

Table = dict[str, Any]
KeyPath = tuple[Any, ...]
TABLES, SEQUENCES = (dict, OrderedDict), (list, tuple)
"""Their subclasses are the user's own objects, which cannot be rebuilt from their parts."""


def walk(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """The value and everything in it, each with its path."""
    yield path, value
    if type(value) in TABLES + SEQUENCES:
        for name, part in value.items() if type(value) in TABLES else enumerate(value):
            yield from walk(part, (*path, name))


def rewritten(value: Any, change: Callable[[KeyPath, Any], Any], path: KeyPath = ()) -> Any:
    """With `change` applied from the top down. What it replaces is not looked into.

    An argument in which nothing changes stays the same object, which the user may share with their code.
    """
    if (changed := change(path, value)) is not value:
        return changed
    if type(value) not in TABLES + SEQUENCES:
        return value
    old = dict(value.items() if type(value) in TABLES else enumerate(value))
    new = {name: rewritten(part, change, (*path, name)) for name, part in old.items()}
    if argument_path(path) and all(new[name] is part for name, part in old.items()):
        return value
    return type(value)(new if type(value) in TABLES else new.values())


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested tables as dotted keys and their values."""
    for name, value in table.items():
        if isinstance(value, Mapping) and not is_typed(value):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def argument_path(path: KeyPath) -> KeyPath | None:
    """The rest of a path that leads into keyword arguments for the user's code."""
    match path:
        case (
            ("env_args", *rest)
            | ("evaluation", "env_args", *rest)
            | ("curriculum", _, "env_args", *rest)
            | ("wrappers", _, _, *rest)
            | ("model", "network_args", *rest)
            | ("policies", _, "model", "network_args", *rest)
        ):
            return tuple(rest)
    return None
