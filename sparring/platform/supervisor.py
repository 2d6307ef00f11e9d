"""Does a command's work in a child process, so that a crash or a stray exit ends with its cause and status 1.

The child shares the terminal and the process group, and dies with the supervisor.
"""

import ctypes
import faulthandler
import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGTRAP)
ECHO_SECONDS = 0.05
"""How long the child is given to say that it got a signal too, as it does from Ctrl-C or `ray job stop`."""
EXPLAINED = "explained"
_PR_SET_PDEATHSIG = 1


class Link(NamedTuple):
    supervisor: int
    notes: int
    """A pipe for lines to the supervisor: EXPLAINED, or the place of a run that is being trained."""


_link: Link | None = None


def link() -> Link | None:
    return _link if _link and _link.supervisor == os.getppid() else None


def note_run(place: str) -> None:
    if found := link():
        os.write(found.notes, os.fsencode(f"{place}\n"))


def note_explained() -> None:
    """The process is about to end, and has said why."""
    note_run(EXPLAINED)


def supervise(on_failure: Callable[[str], None]) -> None:
    """Returns only in the child. `on_failure` is called with each run that the child's death cut short."""
    global _link
    if sys.platform != "linux" or _is_inspected():
        return
    supervisor, (notes, noting), (echoes, echoing) = os.getpid(), _pipe(), _pipe()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [*PASSED_ON, signal.SIGCHLD])
    if child := os.fork():
        received, receiving = _pipe()
        os.set_blocking(received, True)
        signal.set_wakeup_fd(receiving)
        for number in (*PASSED_ON, signal.SIGCHLD):
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [*PASSED_ON, signal.SIGCHLD])
        status = _wait_for(child, received, echoes)
        _end_as(status, os.fsdecode(_drain(notes)).splitlines(), on_failure)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != supervisor:
        os._exit(1)
    _link = Link(supervisor, noting)
    signal.set_wakeup_fd(echoing, warn_on_full_buffer=False)
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
    faulthandler.enable(2, all_threads=False)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _is_inspected() -> bool:
    """A debugger or profiler would stay with the supervisor."""
    debuggers = {"pdb", "pydevd", "debugpy", "cProfile", "coverage"}
    with suppress(OSError):
        if "TracerPid:\t0\n" not in Path("/proc/self/status").read_text():
            return True
    return bool(sys.gettrace() or sys.getprofile() or debuggers & sys.modules.keys())


def _wait_for(child: int, received: int, echoes: int) -> int:
    """Passes on each signal that only this process got, since the child counts them."""
    here: Counter[int] = Counter()
    there: Counter[int] = Counter()
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if (number := os.read(received, 1)[0]) in PASSED_ON:
            time.sleep(ECHO_SECONDS)
            here[number] += 1
            there.update(_drain(echoes))
            if here[number] > there[number]:
                os.kill(child, number)
    return os.waitstatus_to_exitcode(ended[1])


def _end_as(status: int, notes: list[str], on_failure: Callable[[str], None]) -> NoReturn:
    for number in PASSED_ON:
        signal.signal(number, signal.SIG_DFL)
    if -status in CRASHES:
        _say(f"The process crashed with {signal.Signals(-status).name} in native code (see above).")
        status = 1
    elif EXPLAINED in notes:
        status = 1 if status == -signal.SIGKILL else status
    elif status >= 0:
        _say(f"The environment or a library ended the process with status {status}, by os._exit or C's exit.")
        status = 1
    elif status == -signal.SIGKILL:
        _say("The process was killed with SIGKILL, as happens when memory runs out.")
    try:
        for place in notes:
            if status == 1 and place != EXPLAINED:
                on_failure(place)
    finally:
        if status < 0:
            with suppress(OSError):  # SIGKILL has no handler
                signal.signal(-status, signal.SIG_DFL)
            signal.raise_signal(-status)
        os._exit(status)


def _say(message: str) -> None:
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)


def _pipe() -> tuple[int, int]:
    return os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)


def _drain(pipe: int) -> bytes:
    with suppress(BlockingIOError):
        return os.read(pipe, 2**16)
    return b""
