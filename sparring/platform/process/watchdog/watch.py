"""Timing the calls that one thread makes, and getting it out of one that takes too long."""

from __future__ import annotations

import contextvars
import ctypes
import os
import queue
import signal
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import closing, contextmanager, suppress
from functools import partial
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

from sparring.errors import EnvError
from sparring.imports import exit_as_error
from sparring.isolation import in_main_thread
from sparring.platform.process import supervisor
from sparring.platform.process.watchdog.calls import limit_of, live_stack, outside_call, report_on
from sparring.platform.process.watchdog.clock import GRACE_SECONDS, INTERRUPT, LAST_RESORT
from sparring.platform.process.watchdog.monitor import Monitor

if TYPE_CHECKING:
    from sparring.platform.config import Config

UNWINDING_SECONDS = 1
"""What an interrupted call is given to clean up, before it is interrupted again or abandoned."""


class _Hung(BaseException):
    """Not an Exception, so that a retry loop in the environment cannot swallow it."""


class Watchdog:
    """Raises EnvError if one call of the user's code takes more than `resources.env_timeout`, or exits."""

    def __init__(self, config: Config) -> None:
        self.env = str(getattr(config.env, "__qualname__", config.env))[:200]
        self.timeout = config.resources.env_timeout
        self.first_report = ""
        self._monitor = Monitor.acquire()
        self._release = weakref.finalize(self, self._monitor.release)
        self._worker: _Worker | None = None

    def run[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Only the main thread can be woken from a sleep, a lock or a read. Any other hands the work to a
        thread that it can abandon: always the same one, since a simulator may be tied to its thread.
        """
        future: Future[Result] = Future()

        def watched_work(abandon: Callable[[EnvError], None] | None = None) -> Result:
            with self.watching(abandon):
                return work(*arguments)

        if in_main_thread() or threading.get_ident() in self._monitor.watches:
            return watched_work()
        if self._worker is None or self._worker.is_busy:
            self._worker = _Worker()
        self._worker.submit(partial(watched_work, future.set_exception), future)
        return future.result()

    @contextmanager
    def watching(self, abandon: Callable[[EnvError], None] | None = None) -> Iterator[None]:
        thread, watches = threading.get_ident(), self._monitor.watches
        if thread in watches:
            yield
            return
        watch = _Watch(self, abandon, partial(watches.pop, thread, None))
        previous = signal.signal(INTERRUPT, watch.on_signal) if watch.is_main else None
        try:
            self._monitor.add(watch)
            with exit_as_error(f'The environment "{self.env}"'):
                yield
        except _Hung, Exception:
            if not watch.timed_out:
                raise
        finally:
            watch.end()
            if previous is not None:
                signal.signal(INTERRUPT, previous)
        if watch.timed_out:
            raise EnvError(self.first_report)

    def close(self) -> None:
        if self._worker:
            self._worker.finish()
        self._release()


@contextmanager
def watching(config: Config) -> Iterator[None]:
    """For a command, which runs in the main thread."""
    with closing(Watchdog(config)) as watchdog, watchdog.watching():
        yield


def watched[Result](config: Config, work: Callable[..., Result], *arguments: Any) -> Result:
    with closing(Watchdog(config)) as watchdog:
        return watchdog.run(work, *arguments)


class _Watch:
    def __init__(
        self, watchdog: Watchdog, abandon: Callable[[EnvError], None] | None, leave: Callable[[], object]
    ) -> None:
        self._watchdog, self._abandon, self._leave = watchdog, abandon, leave
        self._thread, self.is_main = threading.get_ident(), in_main_thread()
        # After a hang, `close` often waits for the same simulator.
        self._timeout = min(watchdog.timeout, GRACE_SECONDS) if watchdog.first_report else watchdog.timeout
        self.for_clock = {
            "thread": self._thread,
            "native_id": threading.get_native_id(),
            "is_main": self.is_main,
            "env": watchdog.env,
            "timeout": self._timeout,
        }
        self.timed_out = self._ended = self._interrupted_before = False
        self._call: object = None
        self._seconds = 0.0
        self._overdue: float | None = None
        self._tracer = sys.gettrace()
        self._lock = threading.RLock()

    def poll(self, seconds: float) -> None:
        """Called in the monitor's thread, `seconds` after the last poll."""
        top = sys._current_frames().get(self._thread)
        call = outside_call(live_stack(top)) if top else []
        # A compiled method has no frame, so the instruction that called it stands for it.
        latest = call and (call[0].frame, top and call[0].module.startswith("sparring.") and top.f_lasti)
        if not call or latest != self._call:
            self._call, self._seconds, self._overdue = latest, 0.0, None
            return
        self._seconds += seconds
        if self._overdue is not None:
            self._overdue += seconds
            self._escalate(self._overdue)
        elif self._seconds >= (limit := limit_of(call, self._timeout)):
            self._overdue = 0.0
            self.time_out(report_on(self._watchdog.env, call, limit))

    def time_out(self, report: str) -> None:
        self._record_timeout(report)
        self._interrupt()

    def on_signal(self, number: int, frame: FrameType | None) -> None:
        """The signal comes from the monitor, or from the clock if the call held the GIL."""
        call = outside_call(live_stack(frame)) if frame else []
        if not call:
            return
        self._record_timeout(report_on(self._watchdog.env, call, limit_of(call, self._timeout)))
        if self._interrupted_before:
            # A bare `except` swallowed it, so raise it again from within that clause.
            sys.settrace(lambda *_: None)
            for entry in call:
                assert entry.frame
                entry.frame.f_trace = _raise_on_next_line
        self._interrupted_before = True
        raise _Hung

    def end(self) -> None:
        with self._lock:
            self._ended = True
            self._leave()
        if self._interrupted_before:
            sys.settrace(self._tracer)

    def _record_timeout(self, report: str) -> None:
        self._watchdog.first_report = self._watchdog.first_report or report
        self.timed_out, self._timeout = True, min(self._timeout, GRACE_SECONDS)

    def _interrupt(self) -> None:
        with self._lock:
            if self._ended:
                return
            if self.is_main:
                signal.pthread_kill(self._thread, INTERRUPT)
            else:
                _raise_in_thread(self._thread, _Hung)

    def _escalate(self, overdue: float) -> None:
        if overdue < UNWINDING_SECONDS:
            return
        if self._abandon:
            self.end()
            with suppress(InvalidStateError):  # it came back at this very moment
                self._abandon(EnvError(self._watchdog.first_report))
        elif overdue < GRACE_SECONDS:
            self._interrupt()
        else:
            _end_process(self._watchdog.first_report)


class _Worker:
    """A daemon, unlike an executor's thread, so that Python can exit while it is stuck."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self.is_busy = False
        self._thread = threading.Thread(target=self._serve, name="sparring-environments", daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[], Any], future: Future[Any]) -> None:
        self.is_busy = True
        self._jobs.put((partial(contextvars.copy_context().run, work), future))

    def finish(self) -> None:
        self._jobs.put(None)
        if not self.is_busy:
            self._thread.join()

    def _serve(self) -> None:
        with suppress(InvalidStateError):  # it was abandoned, and came back after all
            for work, future in iter(self._jobs.get, None):
                try:
                    settle = partial(future.set_result, work())
                except BaseException as error:
                    settle = partial(future.set_exception, error)
                self.is_busy = future.done()
                settle()


_raise_in_thread = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_ulong, ctypes.py_object)(
    ("PyThreadState_SetAsyncExc", ctypes.pythonapi)
)


def _raise_on_next_line(frame: FrameType, event: str, argument: Any) -> Any:
    if event == "line":
        raise _Hung
    return _raise_on_next_line


def _end_process(report: str) -> NoReturn:
    print(report, LAST_RESORT, sep="\n", file=sys.stderr, flush=True)
    supervisor.report_explained()
    os._exit(1)
