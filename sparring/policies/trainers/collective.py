"""How the trainers of one policy agree with each other, when there are several learners."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor


class Collective(Protocol):
    """In-place all-reduces. Every learner must make the same calls in the same order."""

    size: int

    def sum(self, tensor: Tensor) -> None: ...

    def maximum(self, tensor: Tensor) -> None: ...


class Alone:
    size = 1

    def sum(self, tensor: Tensor) -> None: ...

    def maximum(self, tensor: Tensor) -> None: ...


ALONE = Alone()


def total(collective: Collective, numbers: np.ndarray) -> np.ndarray:
    if collective.size > 1:
        numbers = numbers.astype(np.float64)
        collective.sum(torch.from_numpy(numbers))
    return numbers


def largest(collective: Collective, *numbers: float) -> list[float]:
    if collective.size == 1:
        return list(numbers)
    tensor = torch.tensor(numbers, dtype=torch.float64)
    collective.maximum(tensor)
    return tensor.tolist()
