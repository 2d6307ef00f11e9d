"""The user's `model.network_args`, and the settings of their algorithm, as policy.json keeps them."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from sparring.imports import CodeName, import_object
from sparring.policies import variables
from sparring.policies.plain_data import Private, Withheld, decode, encode

logger = logging.getLogger(__name__)
_PRIVATE = "py/private"


def saved_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: {_PRIVATE: _as_json(value)} if isinstance(value, Private) else _as_json(value)
        for name, value in arguments.items()
    }


def read_arguments(data: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: Private(name, decode(saved[_PRIVATE]))
        if isinstance(saved, dict) and list(saved) == [_PRIVATE]
        else decode(saved)
        for name, saved in data.items()
    }


def live_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """As the user's code takes them: with secrets, and with classes in place of their names."""

    def live(value: Any) -> Any:
        if isinstance(value, Private):
            return with_leaves(value.value if value.is_known else _filled(value), live)
        return import_object(value) if isinstance(value, CodeName) else value

    return dict(with_leaves(dict(arguments), live))


def with_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of nested tables, lists and tuples, with `change` applied to all else."""
    if type(value) is dict:
        return {name: with_leaves(part, change) for name, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(with_leaves(part, change) for part in value)
    return change(value)


def _as_json(value: Any) -> Any:
    """JSON would turn a table's other keys into text."""

    def with_text_keys(data: Any) -> Any:
        if type(data) is not dict:
            return [with_text_keys(part) for part in data] if type(data) is list else data
        table = {name: with_text_keys(part) for name, part in data.items()}
        return (
            table if all(type(name) is str for name in table) else {"py/dict": list(map(list, table.items()))}
        )

    return with_text_keys(encode(value))


def _filled(private: Private) -> Any:
    key = f"model.network_args.{private.name}"

    def fill(value: Any) -> Any:
        if isinstance(value, Withheld):
            logger.warning("%s held a secret, which was not saved. The network is given %s.", key, value)
        if not variables.is_template(value):
            return value
        for name in (name for name in variables.names_in(value, key) if name not in os.environ):
            raise variables.unset(name, key)
        return variables.filled(value, os.environ)

    return with_leaves(private.shown, fill)


def saved_setting(value: Any) -> Any:
    def plain(leaf: Any) -> Any:
        if is_dataclass(leaf):
            return {each.name: with_leaves(getattr(leaf, each.name), plain) for each in fields(leaf)}
        return leaf.value if isinstance(leaf, Enum) else str(leaf) if isinstance(leaf, str) else leaf

    return _as_json(with_leaves(value, plain))


def read_setting(data: Any, annotation: Any) -> Any:
    return _revived(decode(data), annotation)


def _revived(value: Any, annotation: Any) -> Any:
    """With the enums and dataclasses that the annotation names."""
    for kind in get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]:
        parts = [part for part in get_args(kind) if part is not ...]
        if isinstance(kind, type) and issubclass(kind, Enum) and value in [each.value for each in kind]:
            return kind(value)
        if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
            hints = get_type_hints(kind)
            return kind(**{name: _revived(part, hints.get(name)) for name, part in value.items()})
        if parts and get_origin(kind) is type(value) is dict:
            return {_revived(name, parts[0]): _revived(part, parts[1]) for name, part in value.items()}
        if parts and get_origin(kind) is type(value):
            return type(value)(_revived(part, parts[i % len(parts)]) for i, part in enumerate(value))
    return value
