"""A small process that sends the monitor thread a heartbeat, and replaces it while a call holds the GIL.

It writes an empty line for each tick in which its parent could run, so a suspended process is not taken for a
hung one. The monitor answers with a line that lists its watches. When the answers stop, the clock has
faulthandler dump the parent's stacks, which needs no GIL, and looks for a call into an environment.

It runs as a script, without site-packages, and imports little so that it starts at once.
"""

import json
import os
import select
import signal
import sys
import time

TICK_SECONDS = 0.25
GRACE_SECONDS = 5
"""A call that has not heeded the time-out after this long is stuck in native code."""
LINUX = sys.platform == "linux"
DUMP, INTERRUPT = (signal.SIGRTMIN + 7, signal.SIGRTMIN + 8) if LINUX else (signal.SIGVTALRM, signal.SIGUSR2)
LAST_RESORT = "The call cannot be interrupted, so the process ends."
EXPLAINED = b"explained \n"
"""Tells a supervisor that the process is ending on purpose."""


class Clock:
    def __init__(self, parent: int, monitor: int, dumps: int, supervisor: int, status_pipe: int) -> None:
        """`monitor` is a native thread id; `dumps` and `status_pipe` are pipes. The last two may be 0."""
        self.parent, self.monitor, self.dumps = parent, monitor, dumps
        self.supervisor, self.status_pipe = supervisor, status_pipe
        self.watches: list[dict] = []
        self.hung: dict[int, str] = {}
        """Reports, by thread."""
        self.silence = self.next_dump = self.deadline = 0.0
        self.holding = False

    def run(self) -> None:
        for pipe in (0, 1, self.dumps):
            os.set_blocking(pipe, False)
        while True:
            time.sleep(TICK_SECONDS)
            if os.getppid() != self.parent:
                return
            self._follow_supervisor()
            if _state(self.parent) not in "Tt":
                self._tick()

    def _follow_supervisor(self) -> None:
        """SIGSTOP is the one signal besides SIGKILL that the supervisor cannot pass on."""
        if self.supervisor and self.holding != (_state(self.supervisor) == "T"):
            self.holding = not self.holding
            os.kill(self.parent, signal.SIGSTOP if self.holding else signal.SIGCONT)

    def _tick(self) -> None:
        _say("")
        if answers := _read(0).splitlines():
            self.watches, self.silence, self.next_dump = json.loads(answers[-1]), 0, 0
            self.deadline = GRACE_SECONDS
        else:
            self.silence += TICK_SECONDS
        # Only an abandoned thread stays hung once the GIL has been free.
        self.hung = {
            watch["thread"]: self.hung[watch["thread"]]
            for watch in self.watches
            if watch["thread"] in self.hung and not (answers and watch["is_main"])
        }
        if self.hung:
            self._escalate()
        elif overdue := [
            watch for watch in self.watches if self.silence >= max(watch["timeout"], self.next_dump, 1)
        ]:
            self._examine(overdue)
            self.next_dump, self.deadline = self.silence + 1, self.silence + GRACE_SECONDS

    def _examine(self, overdue: list[dict]) -> None:
        from sparring.platform.process.watchdog import calls

        _read(self.dumps)
        self._signal(self.monitor, DUMP)  # any other thread might be woken from a harmless wait
        if select.select([0], [], [], TICK_SECONDS)[0]:  # it has answered after all
            return
        dump = _read(self.dumps).decode("unicode_escape")
        for watch in overdue:
            call = calls.outside_call(calls.dumped_stack(dump, watch["thread"]))
            if call and self.silence >= (limit := calls.limit_of(call, watch["timeout"])):
                self.hung[watch["thread"]] = report = calls.report_on(watch["env"], call, limit)
                if watch["is_main"]:
                    self._signal(watch["native_id"], INTERRUPT)
                else:
                    _say(json.dumps([watch["thread"], report]))

    def _escalate(self) -> None:
        for watch in self.watches:
            if watch["thread"] in self.hung and not watch["is_main"]:
                self._signal(watch["native_id"], DUMP)  # any signal cuts a system call short
        _read(self.dumps)
        if self.silence >= self.deadline:
            print(*self.hung.values(), LAST_RESORT, sep="\n", file=sys.stderr, flush=True)
            if self.status_pipe:
                os.write(self.status_pipe, EXPLAINED)
            else:
                os.kill(self.parent, signal.SIGHUP)  # the monitor's handler for it exits with status 1
                time.sleep(1)
            if os.getppid() == self.parent:
                os.kill(self.parent, signal.SIGKILL)
            sys.exit()

    def _signal(self, native_id: int, number: int) -> None:
        """On Linux, a signal that is sent to a thread's id is handled in that thread."""
        if not LINUX or os.path.exists(f"/proc/{self.parent}/task/{native_id}"):
            os.kill(native_id if LINUX else self.parent, number)


def _state(pid: int) -> str:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()[0].decode()
    except OSError:
        return "unknown"


def _read(pipe: int) -> bytes:
    try:
        return os.read(pipe, 2**20)
    except BlockingIOError:
        return b""


def _say(line: str) -> None:
    try:  # noqa: SIM105  (contextlib would be one more import)
        os.write(1, f"{line}\n".encode())
    except BlockingIOError, BrokenPipeError:
        pass


if __name__ == "__main__":
    for ending in (signal.SIGINT, signal.SIGTERM):  # `ray job stop` signals every process of a job
        signal.signal(ending, signal.SIG_IGN)
    sys.path.append(os.path.abspath(f"{__file__}/../../../../.."))
    Clock(*map(int, sys.argv[1:])).run()
