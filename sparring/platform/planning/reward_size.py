"""A robust estimate of the reward's scale, from a sample of random play."""

import numpy as np

FEW_LEVELS, REPEATS = 8, 3
ROUNDING = 1e-6
SAME_ORDER = 4.0
"""Gaps between rewards are of one order if the larger is at most this many times the smaller."""
INFLATED = 2.0
"""A mean size that is more than this many times the spread owes it to an offset or to outliers."""
QUARTILES_IN_A_SIZE = 5.0
"""Rewards that spread evenly from 0 have a mean of about this many lower quartiles of their differences."""


def reward_size(rewards: np.ndarray) -> float:
    """Their mean magnitude, without the effect of outliers or of a constant offset. 0 if it is unknown."""
    rewards = rewards.astype(np.float64)
    if not len(rewards) or (rewards.max() == 0 and (rewards == 0).mean() > 0.25):
        return 0.0  # only avoidable penalties were seen, which say nothing of the reward's scale
    mean, spread = float(np.abs(rewards).mean()), _by_differences(rewards)
    return min(spread if mean > INFLATED * spread else mean, _by_levels(rewards))


def _by_levels(rewards: np.ndarray) -> float:
    """For rewards that take a few values: the mean of the finest gaps between them."""
    levels, counts = np.unique(rewards, return_counts=True)
    recurs = (counts >= REPEATS) | (len(levels) <= FEW_LEVELS)
    levels, counts = levels[recurs], counts[recurs]
    # Once an episode has ended it pays 0, so that is always a level.
    distances = np.abs(levels[:, None] - np.append(levels, 0))
    gaps = distances.min(1, where=distances > ROUNDING * np.abs(levels)[:, None], initial=np.inf)
    if not np.isfinite(gaps).any():
        return np.inf
    sums = np.sort((gaps * counts)[gaps <= SAME_ORDER * gaps.min()])
    # The commonest level is the baseline, unless it is the only one.
    return float(sums[:-1].sum() or sums[0]) / len(rewards)


def _by_differences(rewards: np.ndarray) -> float:
    """For rewards that vary continuously: a low quantile of their differences, as in the Qn estimator of
    scale (Rousseeuw and Croux 1993).
    """
    first, second = np.random.default_rng(0).choice(rewards, (2, 2000))
    differences = np.abs(first - second)
    differences = differences[differences > ROUNDING * np.abs(first)]
    return QUARTILES_IN_A_SIZE * float(np.quantile(differences, 0.25)) if len(differences) else np.inf
