"""Ctrl-C and SIGTERM, turned into a request to save and stop."""

from __future__ import annotations

import signal
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any, Self

from sparring.isolation import in_main_thread
from sparring.platform.training.run import Run


class Interrupted(KeyboardInterrupt):
    """Training was stopped by a signal. `run` is None if that was before it had a run folder."""

    def __init__(self, signal_number: int, run: Run | None = None) -> None:
        super().__init__(signal_number)
        self.signal_number, self.run = signal_number, run


def _stop_now() -> None:
    raise KeyboardInterrupt


class Signals:
    """Whatever leaves this context after a signal leaves it as Interrupted, unless it is a failure."""

    def __init__(self) -> None:
        self.number: int | None = None
        self.run: Run | None = None
        self.on_signal: Callable[[], None] = _stop_now
        self._count = 0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if in_main_thread():
            self._previous = {n: signal.signal(n, self._handle) for n in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, _: TracebackType | None) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if isinstance(error, KeyboardInterrupt) or (self.number and error is None):
            raise Interrupted(self.number or signal.SIGINT, self.run) from None

    def _handle(self, number: int, frame: FrameType | None) -> None:
        """A signal often comes twice, from a terminal and from a wrapper, so only the third is final."""
        self.number = self.number or number
        self._count += 1
        if self._count >= 3:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        self.on_signal()
