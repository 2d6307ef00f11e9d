"""The one form of experience: transitions in columns, each linked to the same agent's next."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from sparring.policies.executors import DeviceColumn

# What `next` holds where it is not a row. A row's outcome is known if next >= END.
END = -1
"""The episode terminated: nothing follows."""
CUT = -2
"""No decision, but what was seen as an episode was truncated. It is only bootstrapped from."""
OPEN = -3
"""The outcome is still to come. The row is bootstrapped from here, and carried into the next rollout."""

ABSENT = -1
"""The `seat` of a member that does not act in this row."""
NO_RUNNER = -1
"""The `source` of transitions that were recorded or synthesised."""


@dataclass
class Transitions:
    """Rows are in order of time. A row holds one seat's decision, or those of a team's members.

    A stream is the rows of one seat or team in one copy of the environment.
    """

    observation: np.ndarray  # [row, member, width]
    mask: np.ndarray  # [row, member, options], with no options if all are always legal
    seat: np.ndarray  # [row, member], an index into the policy's agents
    memory: np.ndarray  # [row, member, units], as it was before the decision
    action: np.ndarray  # [row, member, width], as the network drew it
    log_prob: np.ndarray  # [row, member]
    extras: np.ndarray  # [row, member, n], what the network kept so as not to compute it again
    state: np.ndarray  # [row, width], for a central critic or a mixer
    reward: np.ndarray  # [row], summed until the next decision
    sign: np.ndarray  # [row], -1 if the next decision is the opponent's
    next: np.ndarray  # [row]
    stream: np.ndarray  # [row]
    carried: np.ndarray  # [row], whether the previous rollout had it too
    ready: np.ndarray  # [row], whether to learn from it; each decision is ready in one rollout
    source: int = 0
    number: int = 0
    """Rises by one with each rollout from the same source and environments."""
    initial_values: np.ndarray | None = None
    """By row, from shaping: what a tabular learner adds to its initial values of the state."""
    added: dict[str, np.ndarray] = field(default_factory=dict)
    """An algorithm's own columns."""
    on_device: DeviceColumn | None = None
    """In a learner: the GPU's copy of `observation`."""

    def __len__(self) -> int:
        return len(self.next)

    def columns(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in COLUMNS} | self.added

    def take(self, name: str, rows: np.ndarray) -> np.ndarray:
        if self.on_device and name == "observation" and self.on_device.host is self.observation:
            return self.on_device.take(rows)
        return rows_of(self.added[name] if name in self.added else getattr(self, name), rows)

    def subset(self, rows: np.ndarray, room: int = 0) -> Transitions:
        """A copy of these rows, which must include all that they link to, then zeros up to `room` rows."""
        columns = {}
        for name, column in self.columns().items():
            columns[name] = np.zeros((max(room, len(rows)), *column.shape[1:]), column.dtype)
            if column.size:
                columns[name][: len(rows)] = column.take(rows, 0)
        links = columns["next"][: len(rows)]
        links[links >= 0] = np.searchsorted(rows, links[links >= 0])
        return self._with(columns)

    def pairs(self, rows: np.ndarray, successors: np.ndarray) -> Transitions:
        """Transitions that stand alone: each of these rows, then a successor to bootstrap from.

        A row whose successor is END keeps it, and the row after it is unused.
        """
        both = np.column_stack([rows, np.where(successors == END, rows, successors)]).ravel()
        pairs = self._with({name: column.take(both, 0) for name, column in self.columns().items()})
        pairs.next[::2], pairs.next[1::2] = np.where(successors == END, END, np.arange(1, len(both), 2)), CUT
        pairs.ready[::2], pairs.ready[1::2], pairs.carried[:] = True, False, False
        return pairs

    def shard(self, index: int, count: int) -> Transitions:
        return self.subset(np.flatnonzero(self.stream % count == index))

    def head(self, rows: int) -> Transitions:
        """A view of the first rows."""
        return self._with({name: column[:rows] for name, column in self.columns().items()})

    @staticmethod
    def join(rollouts: list[Transitions]) -> Transitions:
        if len(rollouts) == 1:
            return rollouts[0]
        parts = [each.columns() for each in rollouts]
        joined = rollouts[0]._with(
            {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
        )
        sizes = [len(each) for each in rollouts]
        joined.next += np.repeat(np.cumsum(sizes) - sizes, sizes) * (joined.next >= 0)
        return joined

    def _with(self, columns: dict[str, Any]) -> Transitions:
        added = {name: columns.pop(name) for name in self.added}
        return Transitions(**columns, source=self.source, number=self.number, added=added)


def rows_of(column: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """NumPy would visit each row even of a column that has no width, as most masks and memories are."""
    return column.take(rows, 0) if column.size else np.empty(rows.shape + column.shape[1:], column.dtype)


COLUMNS = tuple(column.name for column in fields(Transitions) if column.type == "np.ndarray")
