"""Arguments as they were given. The user's code gets the objects themselves, and may change them."""

import copy
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.platform.config.trees import TABLES, KeyPath, Table, argument_path, rewritten

Snapshots = Mapping[KeyPath, tuple[Any, Any]]
MOST_COPIED_BYTES = 2**26
"""A larger array is a data set, which is too large to be saved anyway."""


def snapshots_of(tree: Table, earlier: Snapshots) -> Snapshots:
    snapshots = {}

    def note(path: KeyPath, value: Any) -> Any:
        if not argument_path(path):
            return value
        if path in earlier and earlier[path][0] is value:
            snapshots[path] = earlier[path]
        elif (snapshot := _copied(value)) is not value:
            snapshots[path] = value, snapshot
        return object()  # its parts are in the snapshot

    rewritten(tree, note)
    return snapshots


def as_given(tree: Table, snapshots: Snapshots) -> Table:
    def given(path: KeyPath, value: Any) -> Any:
        return snapshots[path][1] if path in snapshots and snapshots[path][0] is value else value

    return dict(rewritten(tree, given))


def _copied(value: Any) -> Any:
    """Containers and arrays are copied. Other objects may be clients or locks, and are not saved."""
    if isinstance(value, np.ndarray):
        return value.copy("K") if value.nbytes <= MOST_COPIED_BYTES else value
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    if type(value) in (*TABLES, defaultdict):
        table = copy.copy(value)
        table.update((name, _copied(part)) for name, part in value.items())
        return table
    return copy.copy(value) if type(value) in (set, bytearray, deque, Counter) else value
