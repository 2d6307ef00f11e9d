"""Names under which a user's things are reported, so that none replaces another, or one of Sparring's."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterable, Iterator
from typing import Any

from sparring.platform.config.credentials import without_credentials


def numbered(name: str) -> Iterator[str]:
    """NAME, NAME-2, NAME-3 and so on."""
    return itertools.chain([name], (f"{name}-{serial}" for serial in itertools.count(2)))


def unused(name: str, taken: Container[str]) -> str:
    return next(each for each in numbered(name) if each not in taken)


def distinct(names: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """The names in order, with a number after each that is reserved or repeats an earlier one."""
    names, given = list(names), dict.fromkeys(reserved)
    first = len(given)
    for name in names:
        given[unused(name, {*names, *given}) if name in given else name] = None
    return list(given)[first:]


def named_opponents(opponents: Iterable[Any]) -> dict[str, Any]:
    """By their keys in a record's `evaluation`, after "self", which stands for no opponent."""
    opponents = list(opponents)
    names = [without_credentials(str(getattr(each, "__name__", each))) for each in opponents]
    # Ratings are measured from "random", so a user's function of that name may not pass for it.
    names = [
        "own-random" if getattr(each, "__name__", "") == "random" else name
        for name, each in zip(names, opponents, strict=True)
    ]
    return {"self": None} | dict(zip(distinct(names, ["self"]), opponents, strict=True))
