"""Devices and compile time, for the process that a runner or learner is in."""

import logging
import time

import torch
from numba.core import event

logger = logging.getLogger(__name__)


def device_for(gpus: float) -> torch.device:
    """Ray shows an actor only the GPUs that it reserved, so the first is its own."""
    if gpus and not torch.cuda.is_available():
        logger.warning("Ray assigned a GPU that torch cannot use; computing on the CPU.")
        return torch.device("cpu")
    return torch.device("cuda" if gpus else "cpu")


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
