"""Running moments of observations, by which a reader standardises them."""

import numba
import numpy as np

from sparring.policies.networks.reader import Reader
from sparring.policies.trainers.peers import Peers, total

SETTLED, FINAL = 0.2, 0.8
FAR_OFF = 4.0
"""The root mean square of an entry as it is read, which standardising makes 1."""


class Moments:
    def __init__(self, reader: Reader, peers: Peers) -> None:
        self.reader, self.peers = reader, peers
        self.sums, self._new = np.zeros((2, 3, len(reader.is_wide)))
        """Count, sum and sum of squares."""
        self.is_inherited = False
        """The scale came with the weights that `init` names, and so is settled from the start."""

    def observe(self, rows: np.ndarray, counts: np.ndarray) -> None:
        numbers = self.reader.numbers_in(rows)
        _accumulate(numbers.reshape(counts.size, self.sums.shape[1]), counts.ravel(), self._new)

    def apply(self, progress: float = 0.0) -> None:
        """Pass on what was observed, once it is enough to matter. All learners call it together.

        A new scale changes what the network computes, by more than a fine policy can bear. So after
        the start of a run it is taken up only if it is far off, and near the end not at all.
        """
        if progress > FINAL or total(self.peers, self._new[0, :1])[0] <= 0.01 * self.sums[0, 0]:
            return
        if is_first := not self.sums[0, 0]:
            self.is_inherited = self.reader.is_fitted
        self.sums += total(self.peers, self._new)
        self._new.fill(0)
        mean, square = self.sums[1:] / self.sums[0]
        variance = np.maximum(square - mean**2, 0)
        is_open = not self.is_inherited and (is_first or progress < SETTLED)
        if is_open or self.reader.spread_of(mean, variance) > FAR_OFF:
            self.reader.standardise_to(mean, variance)

    def state(self) -> np.ndarray:
        return np.append(self.sums, self.is_inherited)

    def load_state(self, state: np.ndarray) -> None:
        self.sums[:], self.is_inherited = state[:-1].reshape(self.sums.shape), bool(state[-1])


@numba.njit(cache=True)
def _accumulate(values: np.ndarray, counts: np.ndarray, sums: np.ndarray) -> None:
    sums[0] += counts.sum()
    for row in range(len(values)):
        if counts[row]:
            for column in range(values.shape[1]):
                value = float(values[row, column])
                sums[1, column] += value
                sums[2, column] += value * value
