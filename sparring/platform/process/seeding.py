"""Seeding the global generators of `random`, NumPy and torch, without disturbing the caller's."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from sparring.isolation import GENERATORS, borrowed_generators, read, write


def seed_globals(*entropy: int) -> None:
    """For environments and networks that draw from the global generators."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    # The caller's may be of another kind.
    np.random.set_bit_generator(np.random.MT19937(0))
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():  # else the seed would wait for the caller's own first use of a GPU
        torch.cuda.manual_seed_all(seed)


@contextmanager
def own_globals(*entropy: int) -> Iterator[None]:
    """Draw from freshly seeded global generators, and then put back the caller's."""
    with borrowed_generators():
        seed_globals(*entropy)
        yield


class Generators:
    """A run's own state of the global generators, which nothing between its iterations can disturb."""

    def __init__(self, *entropy: int) -> None:
        with own_globals(*entropy):
            self._state = read(GENERATORS)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with borrowed_generators():
            write(GENERATORS, self._state)
            try:
                yield
            finally:
                self._state = read(GENERATORS)
