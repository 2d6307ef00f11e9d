"""Estimate the MDP from experience, and plan in it."""

import numpy as np

from sparring.policies.algorithms.tabular.network import Table
from sparring.policies.algorithms.tabular.temporal_difference import TableTrainer
from sparring.policies.experience.transitions import END, Transitions
from sparring.policies.losses.planning import Model, sweep
from sparring.policies.trainers.collective import Collective

NEWS = 0.01
"""It plans again when its experience has grown by this share."""
MOST_SWEEPS = 200
SETTLED = 1e-7
"""Planning stops early once no value changes by more than this share of the largest."""
OUTCOMES = ENDED, OWN_TURN, OPPONENTS_TURN = range(3)


class ModelTrainer(TableTrainer):
    """An action that was never tried in a state keeps the table's first value."""

    counters = (*TableTrainer.counters, "planned_on")

    def __init__(self, network: Table, seed: int, collective: Collective) -> None:
        super().__init__(network, seed, collective)
        self.legal = np.zeros(self.q.shape, bool)
        self.shape = (*self.q.shape, len(self.q), len(OUTCOMES))
        self.transitions = np.zeros(0, np.int64)
        """Each distinct one as an index into `shape`, in rising order."""
        self.sums = np.zeros((2, 0))
        """By transition: how often it was seen, and its summed reward."""
        self.planned_on = 0
        self._new: list[tuple[np.ndarray, np.ndarray]] = []

    def observe(self, transitions: Transitions, steps: int, stale: bool = False) -> None:
        table, rows = self.by_state(transitions), np.flatnonzero(transitions.ready)
        state, later = table.observation, table.next[rows]
        self.legal[state] = table.mask
        ended = later == END
        outcome = np.where(ended, ENDED, np.where(table.sign[rows] < 0, OPPONENTS_TURN, OWN_TURN))
        parts = state[rows], table.action[rows, 0, 0], state[np.where(ended, rows, later)], outcome
        self._new.append((np.ravel_multi_index(parts, self.shape), table.reward[rows]))
        self.updates += len(rows)

    def update(self, progress: float) -> None:
        super().update(progress)
        if self.updates > (1 + NEWS) * self.planned_on:
            self._merge()
            self._plan()
            self.planned_on = self.updates

    def _merge(self) -> None:
        if not self._new:
            return
        seen, paid = map(np.concatenate, zip(*self._new, strict=True))
        self.transitions, place = np.unique(np.concatenate([self.transitions, seen]), return_inverse=True)
        sums = np.concatenate([self.sums, [np.ones(len(paid)), paid]], 1)
        self.sums, self._new = np.array([np.bincount(place, each) for each in sums]), []

    def _plan(self) -> None:
        """Among the states that were seen, and from the values of the last plan."""
        settings, actions, (count, paid) = self.network.algorithm, self.q.shape[1], self.sums
        state, action, successor, outcome = np.unravel_index(self.transitions, self.shape)
        known, places = np.unique([state, successor], return_inverse=True)
        q, legal, pair = self.q[known], self.legal[known], places[0] * actions + action
        tries = np.bincount(pair, count, q.size)
        reward = np.where(tries, np.bincount(pair, paid, q.size) / np.maximum(tries, 1), q.ravel())
        model = Model(
            reward=np.where(legal, reward.reshape(q.shape), -np.inf),
            starts=np.searchsorted(pair, np.arange(q.size + 1)),
            successor=places[1].astype(np.int32),
            weight=np.array([0, 1, -1])[outcome] * count / tries[pair],
        )
        values = q.max(1, initial=-np.inf, where=legal)
        for index in range(MOST_SWEEPS):
            change = sweep(model, float(settings.gamma), float(settings.softness), q, values, index % 2 == 1)
            if change <= SETTLED * np.abs(values).max():
                break
        self.q[known] = np.where(legal, q, self.q[known])
        self.gauges |= {"states": len(known), "transitions": len(count)}

    def state(self) -> dict[str, np.ndarray]:
        self._merge()
        return super().state() | {
            "transitions": self.transitions,
            "sums": self.sums,
            "legal": self.legal.copy(),
        }

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        super().load_state(state)
        self.transitions, self.sums, self.legal[:] = state["transitions"], state["sums"], state["legal"]
        self._new = []
