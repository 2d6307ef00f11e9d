"""Picking from an `info`, whose nested keys are named with dots."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from sparring.envs.spaces.space import of_copy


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
        elif not _is_marker(key, info):
            yield str(key)


def info_of_copy(info: Mapping[str, Any], c: int | np.integer) -> dict[str, Any]:
    """One copy's part of a vector environment's info."""
    own: dict[str, Any] = {}
    for key, part in info.items():
        is_absent = f"_{key}" in info and not info[f"_{key}"][c]
        if is_absent or key in ("final_obs", "final_info") or _is_marker(key, info):
            continue
        if isinstance(part, Mapping):
            own[key] = info_of_copy(part, c)
        elif isinstance(part, list | tuple) or hasattr(part, "shape"):
            with suppress(IndexError, TypeError):  # a value for the whole batch
                own[key] = of_copy(part, c)
    return own


def _is_marker(key: Any, info: Mapping[Any, Any]) -> bool:
    """A vector environment keeps beside each key, under _key, which copies reported it."""
    return isinstance(key, str) and key.startswith("_") and key[1:] in info
