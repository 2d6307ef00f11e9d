"""Says in words which values a key takes, for error messages and the manual."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import NoneType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from sparring.policies.settings import OwnClass

_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
_NAMES: dict[Any, str] = {
    bool: "true, false",
    int: "a whole number",
    float: "a number",
    str: "text",
    OwnClass: "module:Class",
    NoneType: "null",
    Callable: "a callable",
    tuple: "a pair",
}
_PLURALS: dict[Any, str] = {
    int: "whole numbers",
    float: "numbers",
    str: "names",
    tuple: "[share of the run, value] points",
    list: "lists",
}


def describe(annotation: Any, bounds: Mapping[str, float]) -> str:
    choices = list(dict.fromkeys(_choices(annotation)))
    if limits := ", ".join(f"{_BOUNDS[name]} {bound:,}" for name, bound in bounds.items()):
        bounded = max(index for index, choice in enumerate(choices) if choice not in ("auto", "null"))
        choices[bounded] += f" ({limits})"
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last.replace(", false", " or false")


def _choices(annotation: Any) -> list[str]:
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        return _choices(parts[0])
    if origin is Union:
        return [choice for part in parts for choice in _choices(part)]
    if origin is Literal:
        return [str(part).lower() for part in parts]
    if origin is list:
        plural = _PLURALS.get(_kind(parts[0]))
        return [f"a list of {plural}" if plural else "a list"]
    if origin is dict and get_origin(parts[1]) is Literal:
        return [f"a table of {describe(parts[1], {})}"]
    return [_NAMES.get(origin, "a table")]


def _kind(annotation: Any) -> Any:
    origin = get_origin(annotation) or annotation
    return _kind(get_args(annotation)[0]) if origin is Annotated else origin
