"""Does a command's work in a child process, so that a crash or a stray exit ends with its cause and status 1.

The child shares the terminal and the process group, and dies with the supervisor.
"""

import ctypes
import faulthandler
import os
import select
import signal
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGTRAP)
ECHO_SECONDS = 0.05
"""How long the child is given to say that it got a signal too, as it does from Ctrl-C or `ray job stop`."""
SENDER_SECONDS = 30
_PR_SET_PDEATHSIG = 1


class Link(NamedTuple):
    supervisor: int
    status_pipe: int
    """A pipe for reports to the supervisor: lines of a word and a value."""


_link: Link | None = None


def link() -> Link | None:
    return _link if _link and _link.supervisor == os.getppid() else None


def report_run(place: str) -> None:
    _report("run", place)


def report_sender(pid: int) -> None:
    """The MLflow sender, which the supervisor waits for: a container or a Ray job would kill it on exit."""
    _report("sender", pid)


def report_explained() -> None:
    """The process is about to end, and has said why."""
    _report("explained")


def _report(word: str, value: object = "") -> None:
    if found := link():
        with suppress(OSError):
            os.write(found.status_pipe, os.fsencode(f"{word} {value}\n"))


def supervise(on_failure: Callable[[str], None]) -> None:
    """Returns only in the child. `on_failure` is called with the run that the child's death cut short."""
    global _link
    if sys.platform != "linux" or _is_inspected():
        return
    supervisor, (reports, reporting), (echoes, echoing) = os.getpid(), _pipe(), _pipe()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [*PASSED_ON, signal.SIGCHLD])
    if child := os.fork():
        received, receiving = _pipe()
        os.set_blocking(received, True)
        signal.set_wakeup_fd(receiving)
        for number in (*PASSED_ON, signal.SIGCHLD):
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [*PASSED_ON, signal.SIGCHLD])
        status = _wait_for(child, received, echoes)
        lines = os.fsdecode(_drain(reports)).splitlines()
        _end_as(
            status, {word: value for word, _, value in (line.partition(" ") for line in lines)}, on_failure
        )
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != supervisor:
        os._exit(1)
    _link = Link(supervisor, reporting)
    signal.set_wakeup_fd(echoing, warn_on_full_buffer=False)
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
    faulthandler.enable(2, all_threads=False)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _is_inspected() -> bool:
    """A debugger or profiler would stay with the supervisor."""
    with suppress(OSError):
        if "TracerPid:\t0\n" not in Path("/proc/self/status").read_text():
            return True
    callers = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None)}
    return bool(sys.gettrace() or sys.getprofile() or "bdb" in callers or "pydevd" in sys.modules)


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


def _end_as(status: int, reports: dict[str, str], on_failure: Callable[[str], None]) -> NoReturn:
    for number in PASSED_ON:
        signal.signal(number, signal.SIG_DFL)
    if -status in CRASHES:
        _say(f"The process crashed with {signal.Signals(-status).name} in native code (see above).")
        status = 1
    elif "explained" in reports:
        status = 1 if status == -signal.SIGKILL else status
    elif status >= 0:
        _say(f"The environment or a library ended the process with status {status}, by os._exit or C's exit.")
        status = 1
    elif status == -signal.SIGKILL:
        _say("The process was killed with SIGKILL, as happens when memory runs out.")
    try:
        if "run" in reports and status in (1, -signal.SIGKILL):
            on_failure(reports["run"])
            if "sender" in reports:
                select.select([os.pidfd_open(int(reports["sender"]))], [], [], SENDER_SECONDS)
    finally:  # whatever went wrong there, the status stands
        if status < 0:
            with suppress(OSError):  # SIGKILL has no handler
                signal.signal(-status, signal.SIG_DFL)
            signal.raise_signal(-status)
        os._exit(status if status >= 0 else 128 - status)  # a container's first process ignores the signal


def _say(message: str) -> None:
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)


def _pipe() -> tuple[int, int]:
    return os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)


def _drain(pipe: int) -> bytes:
    with suppress(BlockingIOError):
        return os.read(pipe, 2**16)
    return b""
