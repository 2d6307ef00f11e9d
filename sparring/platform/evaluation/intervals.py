"""95% confidence intervals."""

import numpy as np
from scipy import special

Z = float(special.ndtri(0.975))


def mean_and_margin(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over the first axis, by Student's t. A single value shows no spread, so its margin is NaN."""
    mean, count = values.mean(0), len(values)
    if count == 1:
        return mean, np.full_like(mean, np.nan)
    return mean, special.stdtrit(count - 1, 0.975) * values.std(0, ddof=1) / np.sqrt(count)


def mean_interval(values: np.ndarray) -> list[float] | None:
    mean, margin = mean_and_margin(values)
    return [float(mean - margin), float(mean + margin)] if len(values) > 1 else None


def score_interval(score: float, games: int) -> list[float]:
    """Wilson's interval, which keeps its coverage near 0 and 1. With draws it is a little too wide."""
    centre = (score + Z**2 / (2 * games)) / (1 + Z**2 / games)
    half = Z * np.sqrt(score * (1 - score) / games + Z**2 / (4 * games**2)) / (1 + Z**2 / games)
    return [max(float(centre - half), 0.0), min(float(centre + half), 1.0)]
