"""Compile time, for the process that a runner or learner is in."""

import time

from numba.core import event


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


class Stopwatch:
    """It starts when it is made."""

    def __init__(self) -> None:
        self._began, self._compiled = time.perf_counter(), numba_timer.seconds

    @property
    def compile_seconds(self) -> float:
        return numba_timer.seconds - self._compiled

    @property
    def seconds(self) -> float:
        """Without `compile_seconds`."""
        return time.perf_counter() - self._began - self.compile_seconds
