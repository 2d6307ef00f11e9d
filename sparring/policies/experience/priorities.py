"""Prioritised replay: a transition is drawn the more often, the larger its last loss (Schaul et al. 2016)."""

import numba
import numpy as np

from sparring.policies.experience.replay import Replay
from sparring.policies.experience.transitions import END, Transitions

FLOOR = 0.2
"""A priority is at least this share of the mean of those set with it, which bounds importance weights."""


class PrioritisedReplay(Replay):
    """Priorities are the leaves of a tree of sums, whose node i has the children 2i and 2i + 1."""

    def __init__(self, capacity: int, frames: int = 1) -> None:
        super().__init__(capacity, frames)
        self._sums = np.zeros(2 * capacity)
        self._priorities = self._sums[capacity:]
        self._newcomer = 1.0
        """The priority of a row that was never drawn: the highest of those last set."""

    def add(self, transitions: Transitions) -> np.ndarray:
        places = super().add(transitions)
        if len(places):
            _assign(self._sums, places, self._newcomer * (self.columns["next"][places] >= END))
        return places

    def propose(self, uniform: np.ndarray) -> np.ndarray:
        return _find(self._sums, uniform).clip(max=len(self) - 1)

    def importance(self, places: np.ndarray) -> np.ndarray:
        """Weights that undo the priorities in full, so that a distribution of returns is not skewed."""
        return (self._sums[1] / len(self) / self._priorities[places]).astype(np.float32)

    def prioritise(self, places: np.ndarray, losses: np.ndarray) -> None:
        priorities = np.sqrt(np.nan_to_num(losses.astype(np.float64), posinf=0).clip(min=1e-20))
        _assign(self._sums, places, np.maximum(priorities, FLOOR * priorities.mean()))
        self._newcomer = float(priorities.max())

    def state(self) -> dict[str, np.ndarray]:
        own = {"priorities": self._priorities[: len(self)], "newcomer": np.array([self._newcomer])}
        return super().state() | own if self.added else {}

    def load(self, state: dict[str, np.ndarray]) -> None:
        """Where the rows have moved, or had no priorities, all start equal."""
        super().load(state)
        if self.added:
            priorities = (self.columns["next"][: len(self)] >= END).astype(np.float64)
            if "priorities" in state and (state["added"][0], len(state["next"])) == (self.added, len(self)):
                priorities, self._newcomer = state["priorities"].copy(), float(state["newcomer"][0])
            _assign(self._sums, np.arange(len(self)), priorities)


@numba.njit(cache=True)
def _assign(sums: np.ndarray, places: np.ndarray, priorities: np.ndarray) -> None:
    for index, place in enumerate(places):
        node = len(sums) // 2 + place
        sums[node] = priorities[index]
        while node > 1:
            node //= 2
            sums[node] = sums[2 * node] + sums[2 * node + 1]


@numba.njit(cache=True)
def _find(sums: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    capacity, places = len(sums) // 2, np.empty(len(uniform), np.int64)
    for index, share in enumerate(uniform):
        node, left = 1, share * sums[1]
        while node < capacity:
            node *= 2
            if left >= sums[node] and sums[node + 1] > 0:
                node, left = node + 1, left - sums[node]
        places[index] = node - capacity
    return places
