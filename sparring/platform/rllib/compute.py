"""Devices, chance and compile time, for the process that a runner or learner is in."""

import logging
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numba.core import event

from sparring.isolation import GENERATORS, borrowed_generators, read, write

logger = logging.getLogger(__name__)


def device_for(gpus: float) -> torch.device:
    """Ray shows an actor only the GPUs that it reserved, so the first is its own."""
    if gpus and not torch.cuda.is_available():
        logger.warning("Ray assigned a GPU that torch cannot use; computing on the CPU.")
        return torch.device("cpu")
    return torch.device("cuda" if gpus else "cpu")


def seed_globals(*entropy: int) -> None:
    """For environments and networks that draw from the global generators."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    np.random.set_bit_generator(np.random.MT19937(0))  # the caller's may be of another kind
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


class _NumbaTimer(event.Listener):
    """Seconds that numba has spent in this process on compiling, or on loading from its cache."""

    def __init__(self) -> None:
        self.seconds = self._began = 0.0
        self._depth = 0

    def on_start(self, _: event.Event) -> None:
        if not self._depth:
            self._began = time.perf_counter()
        self._depth += 1

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if not self._depth:
            self.seconds += time.perf_counter() - self._began


numba_timer = _NumbaTimer()
event.register("numba:compiler_lock", numba_timer)
