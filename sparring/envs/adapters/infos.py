"""Picking from an `info`, whose nested keys are named with dots."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any


def holder_of(info: Mapping[Any, Any], name: str) -> tuple[Mapping[Any, Any], Any] | None:
    """The dict that holds the value of this name, and its key there. A key may itself contain dots."""
    if name in info:
        return info, name
    if "." not in name:
        return next(((info, key) for key in info if str(key) == name), None) if name.isdecimal() else None
    for key, part in info.items():
        nested = isinstance(part, dict | Mapping) and name.startswith(prefix := f"{key}.")
        if nested and (found := holder_of(part, name.removeprefix(prefix))):
            return found
    return None


def names_in(info: Mapping[Any, Any]) -> Iterator[str]:
    for key, part in info.items():
        if isinstance(part, Mapping):
            yield from (f"{key}.{name}" for name in names_in(part))
        elif not (isinstance(key, str) and key.startswith("_") and key[1:] in info):
            yield str(key)
