"""How the trainers of one policy agree with each other, when there are several learners."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor


class Peers(Protocol):
    """In-place all-reduces. Every learner must make the same calls in the same order."""

    size: int

    def sum(self, tensor: Tensor) -> None: ...

    def maximum(self, tensor: Tensor) -> None: ...


class Alone:
    size = 1

    def sum(self, tensor: Tensor) -> None: ...

    def maximum(self, tensor: Tensor) -> None: ...


ALONE = Alone()


def total(peers: Peers, numbers: np.ndarray) -> np.ndarray:
    if peers.size > 1:
        numbers = numbers.astype(np.float64)
        peers.sum(torch.from_numpy(numbers))
    return numbers


def largest(peers: Peers, *numbers: float) -> list[float]:
    if peers.size == 1:
        return list(numbers)
    tensor = torch.tensor(numbers, dtype=torch.float64)
    peers.maximum(tensor)
    return tensor.tolist()
