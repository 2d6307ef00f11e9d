"""Restores the caller's process-wide state, whatever Sparring, a library or an environment does to it.

It imports no library: one that the caller has not loaded has no state to restore.
"""

from __future__ import annotations

import gc
import logging
import os
import random
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

State = dict[str, Any]


class Setting(NamedTuple):
    """`read` and `write` are given the module."""

    module: str
    read: Callable[[Any], Any]
    write: Callable[[Any, Any], object]


def _set_numpy_generator(numpy_random: Any, saved: tuple[Any, Any]) -> None:
    numpy_random.set_bit_generator(saved[0])
    numpy_random.set_state(saved[1])


def _set_variables(_: Any, wanted: dict[str, str]) -> None:
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update(wanted.items() - os.environ.items())


def _set_path(_: Any, wanted: list[str]) -> None:
    """Ray, for one, adds a folder of its own as it is imported, and imports from it later."""
    sys.path[:] = wanted + [each for each in sys.path if each not in wanted and _is_installed(each)]


def _is_installed(folder: object) -> bool:
    return "-packages/" in str(folder)


def _set_filters(module: Any, wanted: list[Any]) -> None:
    """In place, since `resetwarnings` would show each warning again in every iteration."""
    module.filters[:] = wanted


def _set_logging(_: Any, saved: tuple[int, list[logging.Handler], int]) -> None:
    logging.root.setLevel(saved[0])
    logging.root.handlers = list(saved[1])
    logging.disable(saved[2])


def _set_collector(_: Any, saved: tuple[bool, tuple[int, ...]]) -> None:
    gc.enable() if saved[0] else gc.disable()
    gc.set_threshold(*saved[1])


GENERATORS = {
    "random": Setting("random", lambda _: random.getstate(), lambda _, state: random.setstate(state)),
    "numpy": Setting(
        "numpy.random", lambda it: (it.get_bit_generator(), it.get_state(legacy=False)), _set_numpy_generator
    ),
    "torch": Setting("torch", lambda it: it.get_rng_state(), lambda it, state: it.set_rng_state(state)),
    "cuda": Setting(
        "torch.cuda",
        lambda it: it.get_rng_state_all() if it.is_initialized() else [],
        lambda it, states: it.set_rng_state_all(states),
    ),
}
TORCH = {
    "dtype": Setting(
        "torch", lambda it: it.get_default_dtype(), lambda it, dtype: it.set_default_dtype(dtype)
    ),
    "grad": Setting("torch", lambda it: it.is_grad_enabled(), lambda it, on: it.set_grad_enabled(on)),
    "denormals": Setting(
        "torch", lambda _: sys.float_info.min / 2 == 0, lambda it, on: it.set_flush_denormal(on)
    ),
    "threads": Setting("torch", lambda it: it.get_num_threads(), lambda it, count: it.set_num_threads(count)),
}
PROCESS = {
    "variables": Setting("os", lambda _: dict(os.environ), _set_variables),
    "folder": Setting("os", lambda _: os.getcwd(), lambda _, folder: os.chdir(folder)),
    "path": Setting("sys", lambda _: list(sys.path), _set_path),
    "excepthook": Setting("sys", lambda _: sys.excepthook, lambda _, hook: setattr(sys, "excepthook", hook)),
    "warnings": Setting("warnings", lambda _: list(warnings.filters), _set_filters),
    "logging": Setting(
        "logging",
        lambda _: (logging.root.level, list(logging.root.handlers), logging.root.manager.disable),
        _set_logging,
    ),
    "collector": Setting("gc", lambda _: (gc.isenabled(), gc.get_threshold()), _set_collector),
    "float errors": Setting("numpy", lambda it: it.geterr(), lambda it, errors: it.seterr(**errors)),
    "backend": Setting(
        "matplotlib", lambda it: it.get_backend(auto_select=False), lambda it, name: name and it.use(name)
    ),
}


def read(settings: dict[str, Setting]) -> State:
    state = {}
    for name, setting in settings.items():
        # Another thread may be half-way through the import, and the working folder may be gone.
        with suppress(AttributeError, KeyError, OSError):
            state[name] = setting.read(sys.modules[setting.module])
    return state


def write(settings: dict[str, Setting], state: State) -> None:
    for name, value in state.items():
        with suppress(OSError):
            settings[name].write(sys.modules[settings[name].module], value)


_lock = threading.Lock()
_borrowers: list[State] = []
_is_borrowing: ContextVar[bool] = ContextVar("borrowing the generators", default=False)


@contextmanager
def borrowed_generators() -> Iterator[None]:
    """Whatever is seeded or drawn within, the global generators come out as they went in.

    Runs in several threads share them, so the last to leave puts back what the first one found.
    """
    sharing = [] if _is_borrowing.get() else _borrowers
    with _lock:
        saved = read(GENERATORS) | (sharing[0] if sharing else {})
        sharing.append(saved)
    token = _is_borrowing.set(True)
    try:
        yield
    finally:
        _is_borrowing.reset(token)
        with _lock:
            sharing.pop()
            if not sharing:
                write(GENERATORS, saved)


_SIGNALS = [number for number in signal.valid_signals() if number < 32]
_current: ContextVar[Isolation | None] = ContextVar("isolation", default=None)
_added_variables: dict[str, str] = {}
_added_path: dict[str, None] = {}
"""A module that added these as it was imported will not do so again, so later calls get them too."""


class Isolation:
    """Two sets of process-wide settings: the caller's, and those that hold inside."""

    def __init__(self) -> None:
        self._settings = TORCH
        self._callers: State = {}
        self._inside: State = {}
        """Only what differs from the caller's, as are the variables and handlers."""
        self._variables: dict[str, str] = {}
        self._handlers: dict[int, Any] = {}
        self._callers_handlers: dict[int, Any] = {}
        self._borrowed = ExitStack()

    @contextmanager
    def entered(self) -> Iterator[Isolation]:
        if outer := _current.get():
            yield outer
            return
        # Beside a run in a thread, the main thread goes on, and its changes must not be undone.
        self._settings = TORCH | PROCESS if in_main_thread() else TORCH
        self._callers_handlers = _handlers()
        _set_handlers(self._handlers)
        self._enter()
        try:
            yield self
        finally:
            self._leave()
            self._handlers = _changes(self._callers_handlers, _handlers())
            _set_handlers({number: self._callers_handlers[number] for number in self._handlers})

    def outside[**Parameters, Result](
        self, callback: Callable[Parameters, Result]
    ) -> Callable[Parameters, Result]:
        """The caller's own code, which sees their settings and changes them for good. Ctrl-C still saves."""

        def call(*arguments: Parameters.args, **keys: Parameters.kwargs) -> Result:
            self._leave()
            try:
                return callback(*arguments, **keys)
            finally:
                self._enter()

        return call

    def _enter(self) -> None:
        self._borrowed.enter_context(borrowed_generators())
        self._callers = read(self._settings)
        self._token = _current.set(self)
        write(self._settings, {name: value for name, value in self._inside.items() if name in self._callers})
        os.environ.update(self._variables)
        for name, value in _added_variables.items():
            os.environ.setdefault(name, value)
        sys.path.extend(folder for folder in _added_path if folder not in sys.path)
        if "grad" in self._callers:
            write(TORCH, {"grad": True, "dtype": self._inside.get("dtype", sys.modules["torch"].float32)})

    def _leave(self) -> None:
        _current.reset(self._token)
        now, callers = read(self._settings), self._callers
        self._inside = _changes(callers, {name: now[name] for name in callers if name in now})
        write(self._settings, {name: callers[name] for name in self._inside})
        self._borrowed.close()
        if "path" in callers:
            self._variables = _changes(callers["variables"], self._inside.pop("variables", {}))
            _added_variables.update(each for each in self._variables.items() if each[0] not in os.environ)
            _added_path.update(dict.fromkeys(each for each in now["path"] if each not in sys.path))


@contextmanager
def lasting() -> Iterator[None]:
    """For importing the user's code. The variables, path and handlers that it sets up stay, as it does."""
    isolation, variables, path, handlers = _current.get(), dict(os.environ), list(sys.path), _handlers()
    yield
    if isolation and "path" in isolation._callers:
        isolation._callers["variables"].update(_changes(variables, dict(os.environ)))
        isolation._callers["path"].extend(folder for folder in sys.path if folder not in path)
        isolation._callers_handlers.update(_changes(handlers, _handlers()))


def _changes[Key](before: dict[Key, Any], after: dict[Key, Any]) -> dict[Key, Any]:
    return {key: value for key, value in after.items() if value != before.get(key)}


def _handlers() -> dict[int, Any]:
    return {number: signal.getsignal(number) for number in _SIGNALS} if in_main_thread() else {}


def _set_handlers(handlers: dict[int, Any]) -> None:
    for number, handler in handlers.items():
        if handler is not None and in_main_thread():  # None stands for one that Python did not install
            signal.signal(number, handler)


def in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
