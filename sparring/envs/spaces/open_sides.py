"""Which bounds of an action say nothing of its scale."""

import numpy as np

from sparring.envs.spaces.space import UNBOUNDED

FAR = 1e5
"""A bound this far from the action nearest to 0 is taken to stand for none. It is still obeyed."""


def open_sides(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """[2, number]: whether each is open below, and above."""
    ends = np.stack([low, high])
    return (np.abs(ends - np.clip(0, low, high)) >= FAR) | (np.abs(ends) >= UNBOUNDED)
