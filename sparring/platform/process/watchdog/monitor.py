"""The process's one monitor thread, which polls the watched stacks on each tick of the clock."""

from __future__ import annotations

import ctypes
import faulthandler
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, ClassVar, Protocol

from sparring.platform.process import supervisor
from sparring.platform.process.watchdog import clock

_get_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(
    ("PyOS_setsig", ctypes.pythonapi)
)


class Watched(Protocol):
    for_clock: dict[str, Any]

    def poll(self, seconds: float) -> None: ...

    def time_out(self, report: str) -> None: ...


class Monitor:
    _shared: ClassVar[Monitor | None] = None
    _lock: ClassVar = threading.RLock()

    def __init__(self) -> None:
        self.watches: dict[int, Watched] = {}
        """By thread."""
        self._reported: list[dict[str, Any]] = []
        self._users, self._pid = 0, os.getpid()
        self._started, self._closing = threading.Event(), threading.Event()
        thread = threading.Thread(target=self._run, name="sparring-watchdog", daemon=True)
        with ExitStack() as stack:
            stack.enter_context(_native_handlers())
            reading, writing = os.pipe()
            dumps = stack.enter_context(open(writing, "wb"))
            stack.enter_context(open(reading, "rb"))
            os.set_blocking(writing, False)
            faulthandler.register(clock.DUMP, dumps)
            stack.callback(faulthandler.unregister, clock.DUMP)
            thread.start()
            try:
                self._clock = stack.enter_context(_start_clock(thread.native_id, reading))
            except BaseException:
                self._closing.set()
                raise
            finally:
                self._started.set()
            stack.callback(_join, thread)
            stack.callback(self._clock.kill)
            stack.callback(self._closing.set)
            self._close = stack.pop_all().close

    @classmethod
    def acquire(cls) -> Monitor:
        with cls._lock:
            if cls._shared is None or cls._shared._pid != os.getpid():
                cls._shared = cls()
            cls._shared._users += 1
            return cls._shared

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and self._pid == os.getpid():
                Monitor._shared = None
                self._close()

    def add(self, watch: Watched) -> None:
        self.watches[threading.get_ident()] = watch
        if watch.for_clock not in self._reported:  # its first call may hold the GIL for good
            self._answer()

    def _run(self) -> None:
        self._started.wait()
        while not self._closing.is_set():
            assert self._clock.stdout
            lines = self._clock.stdout.read(2**20).splitlines()
            if not lines and self._closing.wait(clock.TICK_SECONDS):
                return
            for thread, report in map(json.loads, filter(None, lines)):
                if watch := self.watches.get(thread):
                    watch.time_out(report)
            for watch in list(self.watches.values()):
                watch.poll(max(len(lines), 1) * clock.TICK_SECONDS)
            self._answer()

    def _answer(self) -> None:
        assert self._clock.stdin
        self._reported = [watch.for_clock for watch in list(self.watches.values())]
        with suppress(BrokenPipeError):
            self._clock.stdin.write(f"{json.dumps(self._reported)}\n".encode())


def _join(thread: threading.Thread) -> None:
    if thread is not threading.current_thread():  # a forgotten Watchdog is collected in any thread
        thread.join()


def _start_clock(monitor: int | None, dumps: int) -> subprocess.Popen[bytes]:
    link = supervisor.link()
    numbers = [os.getpid(), monitor, dumps, *(link or (0, 0))]
    return subprocess.Popen(
        [sys.executable, "-I", "-S", clock.__file__, *map(str, numbers)],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=[dumps, link.status_pipe] if link else [dumps],
        # Where it cannot read whether this process is stopped, Ctrl-Z must stop it too.
        start_new_session=clock.LINUX,
    )


@contextmanager
def _native_handlers() -> Iterator[None]:
    """Each takes over only a signal that would have ended the process anyway."""

    def undo_later(number: int, undo: Callable[[], object]) -> None:
        ours = _get_handler(number)
        stack.callback(lambda: _get_handler(number) == ours and undo())

    with ExitStack() as stack:
        if not supervisor.link() and not _get_handler(signal.SIGHUP):
            # A handler is called with the signal's number, which for SIGHUP is 1. So the clock can end
            # this process with status 1 while no Python code can run.
            _set_handler(signal.SIGHUP, ctypes.cast(ctypes.CDLL(None)._exit, ctypes.c_void_p))
            undo_later(signal.SIGHUP, lambda: _set_handler(signal.SIGHUP, None))
        if not _get_handler(signal.SIGSEGV):
            faulthandler.enable(2, all_threads=False)
            undo_later(signal.SIGSEGV, faulthandler.disable)
        yield
