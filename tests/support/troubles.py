"""An environment that hangs, exits or crashes in the method of one's choice."""

import ctypes
import os
import re
import socket
import sys
import threading
import time

import numpy as np

from tests.support.toys import Cue, small

HOLDING_THE_GIL, RELEASING_THE_GIL = ctypes.PyDLL(None), ctypes.CDLL(None)


def swallow_everything():
    while True:
        try:  # noqa: SIM105
            time.sleep(600)
        except:  # noqa: E722
            pass


def spin():
    while True:
        pass


def doze_with_the_gil():
    while True:
        HOLDING_THE_GIL.sleep(600)


def deadlock(library):
    mutex = ctypes.create_string_buffer(64)
    library.pthread_mutex_lock(mutex)
    library.pthread_mutex_lock(mutex)


def read_a_socket():
    near, _far = socket.socketpair()
    near.recv(1)


TROUBLES = {
    "sleep": lambda: time.sleep(600),
    "lock": lambda: threading.Event().wait(),
    "socket": read_a_socket,
    "spin": spin,
    "swallow": swallow_everything,
    "regex": lambda: re.match(r"(a+)+$", "a" * 64 + "b"),
    "doze with the GIL": doze_with_the_gil,
    "deadlock": lambda: deadlock(RELEASING_THE_GIL),
    "deadlock with the GIL": lambda: deadlock(HOLDING_THE_GIL),
    "sys.exit": lambda: sys.exit(0),
    "os._exit": lambda: os._exit(0),
    "segfault": lambda: ctypes.string_at(0),
    "abort": os.abort,
}


class Troubled(Cue):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, trouble, method="step", when="."):
        """`trouble` strikes in `method` while the file `when` exists."""
        super().__init__()
        self.trouble, self.method, self.when = trouble, method, when
        self._strike("__init__")

    def reset(self, *, seed=None, options=None):
        self._strike("reset")
        return super().reset(seed=seed)

    def step(self, action):
        self._strike("step")
        return super().step(action)

    def render(self):
        self._strike("render")
        return np.zeros((8, 8, 3), np.uint8)

    def close(self):
        self._strike("close")

    def _strike(self, method):
        if method == self.method and os.path.exists(self.when):
            TROUBLES[self.trouble]()


def troubled(trouble, method="step", when="run/metrics.jsonl", resources=(), **keys):
    """The keys of a run in which the trouble strikes, by default after the first iteration."""
    return small(
        env="tests.support.troubles:Troubled",
        env_args={"trouble": trouble, "method": method, "when": when},
        resources={"env_timeout": 1, **dict(resources)},
        output="run",
        **keys,
    )
