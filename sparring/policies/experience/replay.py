"""Replay: a ring buffer of linked transitions, in which every observation (or frame) is stored once."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numba
import numpy as np

from sparring.policies.experience.transitions import END, OPEN, Transitions, rows_of

if TYPE_CHECKING:
    from sparring.policies.executors import DeviceColumn

STORED = ("observation", "mask", "seat", "memory", "action", "state", "reward", "sign", "next")
NOT_COLUMNS = ("added", "priorities", "newcomer")
"""The other keys of a saved replay, with priorities or without."""
FIRST, LOST = -1, -2
"""What `previous` holds for an episode's first row, and for one whose past never arrived."""


class Replay:
    """Row number i lives at i % capacity. Links only point forward in time and the oldest row is
    the first to be overwritten, so `next` can hold places, while `previous` must hold numbers.
    """

    def __init__(self, capacity: int, frames: int = 1) -> None:
        self.capacity, self.frames = capacity, frames
        self.added = 0
        self.columns: dict[str, np.ndarray] = {}
        self.own_columns: list[str] = []
        self.copy_to_device: Callable[[np.ndarray], DeviceColumn | None] = lambda _: None
        """Given the column of observations, once it is allocated."""
        self._on_device: DeviceColumn | None = None
        self._open_rows: dict[int, tuple[int, np.ndarray]] = {}
        """By source: the number of its last rollout, and the row that each stream left open."""

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, transitions: Transitions) -> np.ndarray:
        """Store a rollout, and say where. Rows carried from the one before replace their open selves."""
        if not len(transitions):
            return np.empty(0, np.int64)
        columns = {name: getattr(transitions, name) for name in STORED} | transitions.added
        if self.frames > 1:
            columns["observation"] = transitions.observation[
                ..., -transitions.observation.shape[-1] // self.frames :
            ]
        if not self.columns:
            self._allocate(columns | {"previous": transitions.next})
        if (
            self.columns["mask"].shape[1:] != transitions.mask.shape[1:]
        ):  # saved by a run that knew of no masks
            self.columns["mask"] = np.ones((self.capacity, *transitions.mask.shape[1:]), bool)
        number, open_rows = self._open_rows.get(transitions.source, (None, None))
        if open_rows is None or number != transitions.number - 1:
            open_rows = np.empty(0, np.int64)
        places, columns["next"], open_rows, self.added = _place(
            transitions.next,
            transitions.stream,
            transitions.carried,
            open_rows,
            self.columns["previous"],
            self.added,
        )
        self._open_rows[transitions.source] = transitions.number, open_rows
        newest = slice(-self.capacity, None)
        places = places[newest]
        for name, column in columns.items():
            if column.size:
                self.columns[name][places] = column[newest]
        if self._on_device:
            self._on_device.send(places)
        return places

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray | None:
        """Places of rows whose outcome is known; None if there are none yet."""
        if not self.added:
            return None
        columns, proposed = self.columns, self.propose(rng.random(2 * count + 64))
        places = _draw(columns["next"], columns["previous"], self.added, self.frames, count, proposed)
        return places if len(places) else None

    def propose(self, uniform: np.ndarray) -> np.ndarray:
        """A place for each random number, whether or not its row can be learned from."""
        return (uniform * len(self)).astype(np.int64)

    def take(self, name: str, places: np.ndarray) -> np.ndarray:
        if name == "observation" and self.frames > 1:
            stacks = _history(self.columns["previous"], places, self.frames)
            if self._on_device:
                return self._on_device.take(stacks)
            return self.columns[name].take(stacks, 0).reshape(len(places), 1, -1)
        if self._on_device and name == "observation":
            return self._on_device.take(places)
        return rows_of(self.columns[name], places)

    def state(self) -> dict[str, np.ndarray]:
        filled = {name: column[: len(self)] for name, column in self.columns.items()}
        return filled | {"added": np.array([self.added])} if filled else {}

    def load(self, state: dict[str, np.ndarray]) -> None:
        """Take up a saved replay. If the capacity has changed, its newest rows are kept."""
        if state:
            self._load_columns(state)
            if self._on_device:
                self._on_device.send_first(len(self))

    def _load_columns(self, state: dict[str, np.ndarray]) -> None:
        columns = {name: column for name, column in state.items() if name not in NOT_COLUMNS}
        self._allocate(columns)
        added, saved = int(state["added"][0]), len(columns["next"])
        if saved == min(added, self.capacity):
            self.added = added
            for name, column in columns.items():
                self.columns[name][:saved] = column
            return
        self.added = min(saved, self.capacity)
        oldest = added - self.added
        for name, column in columns.items():
            self.columns[name][: self.added] = column[np.arange(oldest, added) % saved]
        next_row, previous = (self.columns[name][: self.added] for name in ("next", "previous"))
        next_row[:] = np.where(next_row >= 0, (next_row - oldest) % saved, next_row)
        previous[:] = np.where(
            previous >= oldest, previous - oldest, np.where(previous == FIRST, FIRST, LOST)
        )

    def _allocate(self, like: dict[str, np.ndarray]) -> None:
        self.columns = {name: np.zeros((self.capacity, *c.shape[1:]), c.dtype) for name, c in like.items()}
        self.own_columns = [name for name in like if name not in (*STORED, "previous")]
        self._open_rows, self._on_device = {}, None  # the old copy's memory is needed for the new
        self._on_device = self.copy_to_device(self.columns["observation"])


@numba.njit(cache=True)
def _place(
    next_row: np.ndarray,
    stream: np.ndarray,
    carried: np.ndarray,
    open_rows: np.ndarray,
    previous: np.ndarray,
    added: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Number a rollout's rows. Returns their places and links, the rows left open, and the new count."""
    capacity, numbers = len(previous), np.empty(len(next_row), np.int64)
    oldest_kept = max(added + len(next_row) - capacity, 0)
    now_open = np.full(stream.max() + 1, -1)
    for row in range(len(next_row)):
        if carried[row] and stream[row] < len(open_rows) and open_rows[stream[row]] >= oldest_kept:
            numbers[row] = open_rows[stream[row]]
        else:
            numbers[row], previous[added % capacity] = added, LOST if carried[row] else FIRST
            added += 1
        if next_row[row] == OPEN:
            now_open[stream[row]] = numbers[row]
    links = next_row.copy()
    for row in range(len(next_row)):
        if next_row[row] >= 0:
            links[row] = numbers[next_row[row]] % capacity
            previous[links[row]] = numbers[row]
    return numbers % capacity, links, now_open, added


@numba.njit(cache=True)
def _draw(
    next_row: np.ndarray, previous: np.ndarray, added: int, frames: int, count: int, proposed: np.ndarray
) -> np.ndarray:
    capacity = len(next_row)
    places, found = np.empty(count, np.int64), 0
    for place in proposed:
        earlier = place
        usable = next_row[place] >= END
        for _ in range(frames - 1):
            if previous[earlier] != FIRST:
                usable &= previous[earlier] >= max(added - capacity, 0)
                earlier = previous[earlier] % capacity
        if usable:
            places[found] = place
            found += 1
            if found == count:
                break
    return places[np.arange(count) % found] if found else places[:0]


@numba.njit(cache=True)
def _history(previous: np.ndarray, places: np.ndarray, frames: int) -> np.ndarray:
    stacks = np.empty((len(places), frames), np.int64)
    for i, place in enumerate(places):
        for frame in range(frames - 1, -1, -1):
            stacks[i, frame] = place
            if previous[place] >= 0:
                place = previous[place] % len(previous)
    return stacks
