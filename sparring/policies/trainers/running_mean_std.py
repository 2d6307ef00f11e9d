"""Running statistics of observations, by which a preprocessor scales them."""

import numba
import numpy as np

from sparring.policies.networks.preprocessor import ObservationPreprocessor
from sparring.policies.normalisation import (
    FAR_OFF,
    Statistics,
    bulk_beside_padding,
    fitted_scale,
    gently,
    is_far_off,
)
from sparring.policies.trainers.collective import Collective, total

SETTLED, FINAL = 0.2, 0.8
SAMPLE_ROWS, SAMPLE_NUMBERS = 512, 2**18


class RunningMeanStd:
    """Each learner keeps the statistics of its own rows, and they are merged when they are applied."""

    def __init__(self, preprocessor: ObservationPreprocessor, collective: Collective) -> None:
        self.preprocessor, self.collective = preprocessor, collective
        width = len(preprocessor.entries.group)
        self.sums = np.zeros((3, width))
        """The mean, the sum of squared distances from it (Welford), and the distance from being a flag."""
        self.sample = np.zeros((min(max(SAMPLE_NUMBERS // width, 32), SAMPLE_ROWS), width))
        """A reservoir of rows."""
        self.bulk = np.zeros((2, width))
        self.counts = np.zeros(3)
        """This learner's rows so far; and those of all when the scale, and when the bulk, was last fitted."""
        self.is_settled = np.zeros(width, bool)
        """The entry's scale was fitted to values that vary, or came with the weights."""
        self.is_inherited = np.zeros(1, bool)
        """The scale came with weights that were trained before, and so is settled from the start."""

    def observe(self, rows: np.ndarray, counts: np.ndarray) -> None:
        numbers = self.preprocessor.numbers_in(rows).reshape(counts.size, self.sums.shape[1])
        self.counts[0] = _accumulate(numbers, counts.ravel(), int(self.counts[0]), self.sums, self.sample)

    def apply(self, progress: float = 0.0) -> None:
        """Pass on what was observed, once it is enough to matter. All learners call it together.

        A new scale changes what the network computes, enough to ruin a well-trained policy. So after
        the start of a run it is taken up only for entries that are far off, and near the end not at all.
        """
        if progress > FINAL or (count := total(self.collective, self.counts[:1])[0]) <= 1.05 * self.counts[1]:
            return
        if is_first := not self.counts[1]:
            self.is_inherited[:] = self.is_settled[:] = bool(self.preprocessor.fitted)
        self.counts[1] = count
        seen, entries = self._statistics(count), self.preprocessor.entries
        if not self.is_inherited[0] and (is_first or progress < SETTLED):
            self.preprocessor.rescale(fitted_scale(seen, entries), entries.is_scaled)
        else:
            old = self.preprocessor.scale()
            far_off, has_begun = entries.is_scaled & is_far_off(old, seen), seen.varies & ~self.is_settled
            if far_off.any() or has_begun.any():
                new = fitted_scale(seen, entries)
                faint = has_begun & (new.gain + new.bulk_gain > FAR_OFF * old.gain)
                self.preprocessor.rescale(gently(old, new, seen), far_off | faint)
        self.is_settled |= seen.varies

    def _statistics(self, count: float) -> Statistics:
        """Over all learners, and over the entries that share a scale."""
        own, (mean, squares, beyond_flags) = self.counts[0], self.sums
        if count > 1.25 * self.counts[2]:
            bulk = bulk_beside_padding(self.sample[: max(int(own), 1)], self.preprocessor.entries)
            self.bulk[:], self.counts[2] = total(self.collective, own / count * bulk), count
        overall = total(self.collective, own / count * mean)
        variance = total(self.collective, (squares + own * (mean - overall) ** 2) / count)
        is_flag = total(self.collective, beyond_flags) == 0
        return Statistics(overall, variance, self.bulk[0], self.bulk[1], is_flag).pooled(
            self.preprocessor.entries.group
        )

    def state(self) -> dict[str, np.ndarray]:
        """Its own arrays, so that writing to them restores it."""
        names = "sums", "sample", "bulk", "counts", "is_settled", "is_inherited"
        return {name: getattr(self, name) for name in names}


@numba.njit(cache=True)
def _accumulate(
    values: np.ndarray, counts: np.ndarray, seen: int, sums: np.ndarray, sample: np.ndarray
) -> int:
    mean, squares, beyond_flags = sums[0], sums[1], sums[2]
    for row in range(len(values)):
        if not counts[row]:
            continue
        seen += 1
        share = 1 / seen
        for column in range(values.shape[1]):
            value = np.float64(values[row, column])
            distance = value - mean[column]
            mean[column] += distance * share
            squares[column] += distance * (value - mean[column])
            beyond_flags[column] += abs(value * (abs(value) - 1))
        # Multiples of the golden ratio stand in for random numbers, and leave the run's generators alone.
        turn = seen * 0.6180339887498949
        place = seen - 1 if seen <= len(sample) else int((turn - np.floor(turn)) * seen)
        if place < len(sample):
            sample[place] = values[row]
    return seen
