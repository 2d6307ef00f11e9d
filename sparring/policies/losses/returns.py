"""Lambda returns along the links between decisions.

For a row whose next decision is n:

    G = reward + discount * ((1 - trace[n]) * value[n] + trace[n] * (G[n] + gap[n]))

`trace` is lambda, or less off-policy. `gap` is V - Q(a), which is the entropy bonus
-T log pi(a) of a soft policy. A row whose own outcome is unknown passes on its value alone.
"""

from typing import Protocol

import numba
import numpy as np
import torch
from torch import Tensor

from sparring.policies.experience.transitions import END


class Representation(Protocol):
    """A way to hold a distribution in a fixed number of atoms, as a head does."""

    def target(self, values: Tensor, weights: Tensor) -> Tensor: ...

    def distribution(self, prediction: Tensor) -> tuple[Tensor, Tensor]: ...


@numba.njit(cache=True)
def lambda_returns(
    next_row: np.ndarray,
    reward: np.ndarray,
    discount: np.ndarray,
    value: np.ndarray,
    gap: np.ndarray,
    trace: np.ndarray,
) -> np.ndarray:
    returns = value.astype(np.float32)
    for row in range(len(next_row) - 1, -1, -1):
        n = next_row[row]
        if n == END:
            returns[row] = reward[row]
        elif n >= 0:
            later = value[n]
            if next_row[n] >= END:
                later += trace[n] * (returns[n] + gap[n] - value[n])
            returns[row] = reward[row] + discount[row] * later
    return returns


def lambda_distributions(
    next_row: np.ndarray,
    reward: Tensor,
    discount: Tensor,
    values: Tensor,
    weights: Tensor,
    gap: Tensor,
    trace: np.ndarray,
    head: Representation,
) -> Tensor:
    """The same as a mixture of distributions. values, weights: [rows, atoms] -> [rows, atoms]"""
    returns = torch.zeros_like(weights)
    known = next_row >= END
    height = _height(next_row)
    rows = np.flatnonzero(known)[height[known].argsort(stable=True)]
    sizes, successors = np.bincount(height[rows]).tolist(), next_row[rows].clip(0)
    # They go to a GPU once, and not for each level.
    columns = rows, successors, (trace * known)[successors]
    by_level = (torch.as_tensor(each, device=weights.device).split(sizes) for each in columns)
    for level, (here, n, traces) in enumerate(zip(*by_level, strict=True) if sizes else ()):
        if level == 0:
            returns[here] = head.target(reward[here, None], weights.new_ones(len(here), 1))
            continue
        share = traces.to(weights.dtype)[:, None]
        next_values, next_weights = head.distribution(returns[n])
        later = torch.cat([values[n], next_values + gap[n, None]], 1)
        mass = torch.cat([(1 - share) * weights[n], share * next_weights], 1)
        returns[here] = head.target(reward[here, None] + discount[here, None] * later, mass)
    return returns


@numba.njit(cache=True)
def _height(next_row: np.ndarray) -> np.ndarray:
    """How many links follow each row. Rows of one height can be worked out together."""
    height = np.zeros(len(next_row), np.int64)
    for row in range(len(next_row) - 1, -1, -1):
        if next_row[row] >= 0:
            height[row] = height[next_row[row]] + 1
    return height
