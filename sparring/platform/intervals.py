"""95% confidence intervals."""

import numpy as np
from scipy import special

Z = float(special.ndtri(0.975))


def mean_interval(values: np.ndarray) -> list[float] | None:
    """Student's interval of the mean; None for a single value, which shows no spread."""
    if len(values) < 2:
        return None
    half = special.stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return [float(values.mean() - half), float(values.mean() + half)]


def score_interval(score: float, games: int) -> list[float]:
    """Wilson's interval, which stays honest near 0 and 1. With draws it is a little too wide."""
    centre = (score + Z**2 / (2 * games)) / (1 + Z**2 / games)
    half = Z * np.sqrt(score * (1 - score) / games + Z**2 / (4 * games**2)) / (1 + Z**2 / games)
    return [max(float(centre - half), 0.0), min(float(centre + half), 1.0)]
