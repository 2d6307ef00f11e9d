"""Observation normalisation: how each number is shifted and scaled, given what has been seen of it."""

from typing import NamedTuple

import numpy as np

CLIP, BULK_CLIP = 10.0, 4.0
FAINT = 1 / 16
"""A deviation below this, as a number is read, is too small to learn from."""
FAR_OFF = 4.0
"""The root mean square of a number as it is read, which standardising makes 1."""
MAJORITY = 0.6
"""Values are the usual ones if this share of all lie far closer together than the rest."""


class Scale(NamedTuple):
    """With d = x - mean, x is read as clip(d * gain, CLIP) + clip(d * bulk_gain, BULK_CLIP).

    Where outliers dominate the deviation, the first term tells them apart and the second the usual
    values. Elsewhere `bulk_gain` is 0.
    """

    mean: np.ndarray
    gain: np.ndarray
    bulk_gain: np.ndarray


class Entries(NamedTuple):
    """What the space and the model say of each number in a row."""

    is_scaled: np.ndarray
    is_trusted: np.ndarray
    """It is read by its bounds, as x * unit, unless its values show that they mislead."""
    keeps_zero: np.ndarray
    """It is not centred without need, so that rows of padding stay zeros."""
    unit: np.ndarray
    group: np.ndarray
    """Entries with the same number here share one scale."""


class Statistics(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray
    median: np.ndarray
    spread: np.ndarray
    """See `bulk_of`."""
    is_flag: np.ndarray
    """It has only been 0, 1 or -1."""

    @property
    def varies(self) -> np.ndarray:
        return self.variance > 1e-24 + 1e-31 * self.mean**2  # beyond float64's own rounding

    def pooled(self, group: np.ndarray) -> "Statistics":
        sizes = np.bincount(group)[group]
        if sizes.max() == 1:
            return self

        def average(values: np.ndarray) -> np.ndarray:
            return values[group] + np.bincount(group, values - values[group])[group] / sizes

        mean, median, spread = average(self.mean), average(self.median), np.zeros(len(group))
        np.maximum.at(spread, group, self.spread + np.abs(self.median - median))
        variance = average(self.variance + (self.mean - mean) ** 2)
        return Statistics(
            mean, variance, median, spread[group], np.bincount(group, ~self.is_flag)[group] == 0
        )


def bulk_of(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median, and the upper quartile of the other values' distances from it: 0 if there are none.

    Unlike the interquartile range, that is not 0 for a number that mostly has one value.
    Where that quartile lies among far outliers, such as a code for "missing", the majority's distance counts.
    sample: [row, entry]
    """
    count = len(sample)
    median = np.partition(sample, count // 2, axis=0)[count // 2].astype(np.float64)
    distances = np.sort(np.abs(sample - median), axis=0)
    others = np.count_nonzero(distances, axis=0)
    columns = np.arange(sample.shape[1])
    quartile: np.ndarray = distances[count - 1 - others // 4, columns]
    of_majority: np.ndarray = distances[
        np.maximum(count - 1 - 3 * others // 4, int(MAJORITY * count)), columns
    ]
    return median, np.where(of_majority < FAINT * quartile, of_majority, quartile)


def bulk_beside_padding(sample: np.ndarray, entries: Entries) -> np.ndarray:
    """`bulk_of`, as [2, entry], without the zeros of padding where they would flatten the other values."""
    bulk = np.stack(bulk_of(sample))
    for group in np.unique(entries.group[entries.keeps_zero]):
        values = sample[:, entries.group == group]
        if values.any() and not values.all():
            median, spread = bulk_of(values[values != 0][:, None])
            if 0 < spread[0] < FAINT / 2 * abs(median[0]):
                bulk[:, entries.group == group] = median, spread
    return bulk


def fitted_scale(seen: Statistics, entries: Entries) -> Scale:
    # An entry that has not varied yet gives no scale but its own size.
    deviation = np.where(seen.varies, np.sqrt(seen.variance), np.maximum(np.abs(seen.mean), 1))
    spread = np.where(seen.varies & (seen.spread > 0), seen.spread, deviation)
    # It starts from 0 at a deviation of twice the spread. For a normal distribution they are about equal.
    bulk_gain = np.maximum(1.5 / spread - 3 / deviation, 0)
    mean = np.where(bulk_gain > 0, seen.median, seen.mean)
    mean = np.where(entries.keeps_zero & (np.abs(mean) * (1 / deviation + bulk_gain) <= 3), 0, mean)

    shows = ~seen.varies | (np.minimum(deviation, spread / FAINT) * entries.unit >= FAINT)
    by_bounds = entries.is_trusted & shows & (np.sqrt(seen.mean**2 + seen.variance) * entries.unit <= 2)
    as_given = seen.is_flag | ~entries.is_scaled
    gain = np.where(as_given, 1, np.where(by_bounds, entries.unit, 1 / deviation))
    return Scale(np.where(as_given | by_bounds, 0, mean), gain, np.where(as_given | by_bounds, 0, bulk_gain))


def is_far_off(scale: Scale, seen: Statistics) -> np.ndarray:
    return scale.gain * np.sqrt(seen.variance + (seen.mean - scale.mean) ** 2) > FAR_OFF


def gently(old: Scale, new: Scale, seen: Statistics) -> Scale:
    """The new scale, but where it only makes room for outliers, the usual values are read as before."""
    slope = old.gain + old.bulk_gain
    reach = slope * (seen.spread + np.abs(seen.median - old.mean))
    keeps = (new.bulk_gain > 0) & (reach <= BULK_CLIP) & (slope * seen.spread >= FAINT)
    bulk_gain = np.where(keeps, np.maximum(slope - new.gain, 0), new.bulk_gain)
    return Scale(np.where(keeps, old.mean, new.mean), new.gain, bulk_gain)
