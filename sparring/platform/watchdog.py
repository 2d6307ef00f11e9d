"""Ends a call into an environment that does not return.

A thread looks at the stack a few times a second, so the steps themselves cost nothing more.
"""

import ctypes
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from sparring.errors import EnvError
from sparring.platform.config import Config

CALLERS = ("sparring.envs", "sparring.imports", "sparring.platform.sampling", "sparring.platform.planning")
"""The modules from which environments and scripted opponents are called."""
COMPILERS = ("numba", "torch")
LOOK_SECONDS = 0.25
IMPORT_SECONDS = 60
GRACE_SECONDS = 5
"""A call that has not heeded the time-out after this long is stuck in native code."""


class _Hung(BaseException):
    """Not an Exception, so that a retry loop in the environment cannot swallow it."""


@contextmanager
def watching(config: Config) -> Iterator[None]:
    """Raise EnvError if one call of the user's code takes more than `resources.env_timeout`."""
    watchdog = _Watchdog(config)
    previous = signal.signal(signal.SIGUSR2, _raise_hung) if watchdog.in_main_thread else None
    watchdog.start()
    try:
        yield
    except _Hung:
        raise EnvError(watchdog.report) from None
    finally:
        watchdog.finished.set()
        watchdog.join()
        if previous is not None:
            signal.signal(signal.SIGUSR2, previous)


def _raise_hung(number: int, frame: FrameType | None) -> None:
    raise _Hung


class _Watchdog(threading.Thread):
    def __init__(self, config: Config) -> None:
        super().__init__(name="sparring-watchdog", daemon=True)
        self.env = getattr(config.env, "__qualname__", config.env)
        self.timeout = config.resources.env_timeout
        self.watched = threading.get_ident()
        self.in_main_thread = threading.current_thread() is threading.main_thread()
        self.finished = threading.Event()
        self.report = ""

    def run(self) -> None:
        call, looks = None, 0
        while not self.finished.wait(LOOK_SECONDS):
            top = sys._current_frames()[self.watched]
            latest = _outside_call(top)
            # Looks are counted, not timed, so that a suspended process is not taken for a hung one.
            call, looks = latest, looks + 1 if latest is call else 0
            if call and looks * LOOK_SECONDS >= self._limit(call):
                self._end(call, top)
                return

    def _limit(self, call: FrameType) -> float:
        return max(self.timeout, IMPORT_SECONDS) if _module(call).startswith("importlib") else self.timeout

    def _end(self, call: FrameType, top: FrameType) -> None:
        depth = [frame for frame, _ in traceback.walk_stack(top)].index(call) + 1
        self.report = (
            f'The environment "{self.env}" timed out: {call.f_code.co_qualname} did not return within '
            f"{self._limit(call):g} seconds (resources.env_timeout). It was at:\n"
            + "".join(traceback.format_stack(top, depth)).rstrip()
        )
        if self.in_main_thread:
            signal.pthread_kill(self.watched, signal.SIGUSR2)
            if not self.finished.wait(GRACE_SECONDS):
                print(self.report, file=sys.stderr, flush=True)
                os._exit(1)
        else:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self.watched), ctypes.py_object(_Hung))


def _outside_call(top: FrameType) -> FrameType | None:
    """The outermost frame of code that is not Sparring's and was reached through CALLERS."""
    reached, frames = False, [frame for frame, _ in traceback.walk_stack(top)]
    if "bdb" in map(_module, frames):  # someone is debugging
        return None
    for frame in reversed(frames):
        module = _module(frame)
        package = module.partition(".")[0]
        reached = reached or module.startswith(CALLERS)
        if reached and package != "sparring":
            return None if package in COMPILERS else frame
    return None


def _module(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "")
