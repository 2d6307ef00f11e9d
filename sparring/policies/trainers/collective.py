"""How the trainers of one policy agree with each other, when there are several learners."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor


class Collective(Protocol):
    """In-place all-reduces. Every learner must make the same calls in the same order."""

    rank: int
    size: int

    def sum(self, tensor: Tensor) -> None: ...

    def maximum(self, tensor: Tensor) -> None: ...


class Alone:
    rank, size = 0, 1

    def sum(self, tensor: Tensor) -> None: ...

    def maximum(self, tensor: Tensor) -> None: ...


ALONE = Alone()


def total(collective: Collective, numbers: np.ndarray) -> np.ndarray:
    if collective.size > 1:
        numbers = numbers.astype(np.float64)
        collective.sum(torch.from_numpy(numbers))
    return numbers


def by_learner(collective: Collective, count: int) -> np.ndarray:
    """[learner]: the count that each of them gives."""
    counts = np.zeros(collective.size, np.int64)
    counts[collective.rank] = count
    return total(collective, counts).astype(np.int64)


def largest(collective: Collective, *numbers: float) -> list[float]:
    if collective.size == 1:
        return list(numbers)
    tensor = torch.tensor(numbers, dtype=torch.float64)
    collective.maximum(tensor)
    return tensor.tolist()
