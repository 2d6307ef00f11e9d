"""The sending process: follows a run's metrics into MLflow until it is told how the run ended.

It reads a Job and then an Ending from stdin. The run folder is its only queue, so whatever an
outage keeps from MLflow can be sent later.
"""

from __future__ import annotations

import gc
import importlib
import os
import signal
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress

from filelock import FileLock

from sparring.platform.config.credentials import without_credentials
from sparring.platform.tracking.job import Ending, Job
from sparring.platform.tracking.mirror import Mirror
from sparring.platform.tracking.store import configure_mlflow, explain

POLL_SECONDS, RETRY_SECONDS = 5.0, 2.0
"""Each sending has a fixed cost, and takes it from a training that uses every core."""
LAST_TRIES = 3
SLOW_SECONDS = 9.0


class Trainer:
    """The process that started this one."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self.job: Future[Job] = Future()
        self._ending = Ending(status="KILLED")  # unless it says otherwise
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def ending(self, wait: float) -> Ending | None:
        self._listener.join(wait)
        # Its forked children may keep the pipe open after it died.
        return None if self._listener.is_alive() and os.getppid() == self._pid else self._ending

    def _listen(self) -> None:
        try:
            self.job.set_result(Job.model_validate_json(sys.stdin.readline()))
        except ValueError:  # it ended before its run began
            os._exit(1)
        with suppress(ValueError):
            self._ending = Ending.model_validate_json(sys.stdin.readline())


class Follower:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._mirror: Mirror | None = None
        self._failing = False

    def send(self, ending: Ending | None) -> bool:
        """Whether MLflow is now up to date. After a failure, it is asked afresh what it has."""
        try:
            self._mirror = self._mirror or Mirror(self._job)
            self._mirror.send_metrics()
            if ending:
                self._mirror.end(ending)
        except Exception as error:  # stores raise all kinds, and none may end the tracking
            self._mirror = None
            if not self._failing:
                _say(f"MLflow at {self._job.uri} cannot be written: {explain(error)} Nothing is lost.")
            self._failing = True
        else:
            self._failing = False
        return not self._failing


def follow(job: Job, trainer: Trainer) -> bool:
    """Once the run has ended, its trainer is waiting: only quick failures are tried again."""
    follower, tries_left = Follower(job), LAST_TRIES
    ending = trainer.ending(wait=0)
    while True:
        began = time.monotonic()
        if sent := follower.send(ending):
            if ending:
                return True
        elif trainer.ending(wait=0):
            tries_left -= 1
            if not tries_left or time.monotonic() - began > SLOW_SECONDS:
                return False
            time.sleep(0.3)
        ending = trainer.ending(POLL_SECONDS if sent else RETRY_SECONDS)


def _say(warning: str) -> None:
    with suppress(BrokenPipeError):
        os.write(1, f"{without_credentials(warning)}\n".encode())


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # `ray job stop` signals every process of a job
    sys.stdout = sys.stderr  # only `_say` speaks to the user
    gc.set_threshold(100_000)  # collecting takes a third of the time that MLflow needs to load
    trainer = Trainer(int(sys.argv[1]))
    configure_mlflow()
    importlib.import_module("mlflow.store.tracking.sqlalchemy_store")
    job = trainer.job.result()
    # The sender of a killed trainer must report that before the resumed run reports itself running.
    with FileLock(job.link_file.with_name(".mlflow.lock")):
        complete = follow(job, trainer)
    os._exit(0 if complete else 1)  # the trainer is waiting, and unloading MLflow takes a while


if __name__ == "__main__":
    main()
