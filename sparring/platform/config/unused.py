"""Telling the user of a setting that has no effect."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fnmatch import fnmatchcase

from sparring.policies.algorithms.base import Unused

logger = logging.getLogger(__name__)

_held: ContextVar[Unused | None] = ContextVar("held", default=None)


def warn_of(unused: Unused) -> None:
    for key, reason in unused.items():
        logger.warning("%s has no effect: %s", key, reason if reason.endswith("?") else f"{reason}.")


def warn_or_hold(unused: Unused) -> None:
    if (held := _held.get()) is None:
        warn_of(unused)
    else:
        held |= unused


@contextmanager
def holding_warnings() -> Iterator[Unused]:
    """Collects what planning would warn of, for a caller that plans several runs from one config."""
    held: Unused = {}
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def keys_outside(keys: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """The dotted keys that neither match a glob pattern nor lie under one."""
    wanted = [f"{pattern}.*" for pattern in patterns]
    return sorted(key for key in keys if not any(fnmatchcase(f"{key}.", pattern) for pattern in wanted))
