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
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from filelock import FileLock

from sparring.errors import InputError
from sparring.platform.config.credentials import without_credentials
from sparring.platform.runs import RunFolder
from sparring.platform.tracking.job import FINISH_SECONDS, FOLDER_TAG, ID_TAG, Ending, Job
from sparring.platform.tracking.mirror import Mirror
from sparring.platform.tracking.store import configure_mlflow, explain

POLL_SECONDS, RETRY_SECONDS = 5.0, 2.0
"""Each upload has a fixed CPU cost, which slows a training run that uses every core."""
LAST_TRIES = 3
SLOW_SECONDS = 9.0
WATCH_SECONDS = 0.5
_DEATH = Ending(status="FAILED")
"""The ending that is assumed when the training process died without sending one."""


class Trainer:
    """The process that started this one."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self.job: Future[Job] = Future()
        self._ending = _DEATH
        self._told = threading.Event()
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._watch, daemon=True).start()

    def ending(self, wait: float | None) -> Ending | None:
        return self._ending if self._told.wait(wait) else None

    def _listen(self) -> None:
        try:
            self.job.set_result(Job.model_validate_json(sys.stdin.readline()))
        except ValueError:  # it ended before its run began
            os._exit(1)
        with suppress(ValueError):
            self._ending = Ending.model_validate_json(sys.stdin.readline())
        self._told.set()
        sys.stdin.read()
        signal.alarm(FINISH_SECONDS)  # nobody waits any more, or would end a call that hangs

    def _watch(self) -> None:
        """Its forked children may keep the pipe open after it died."""
        while os.getppid() == self._pid:
            time.sleep(WATCH_SECONDS)
        if not self._told.wait(WATCH_SECONDS):
            self._told.set()
            signal.alarm(FINISH_SECONDS)


class Follower:
    """Sends in steps, so that one that fails or hangs keeps nothing else from MLflow."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._mirror: Mirror | None = None
        self._config_upload: threading.Thread | None = None
        self._failures: dict[str, set[object]] = {}
        """The kinds of failure that the user has been told of, for each part that is still missing."""

    def send(self, ending: Ending | None) -> bool:
        """Whether MLflow is now up to date. After a failure, it is asked afresh what it has."""
        is_new = self._mirror is None
        if is_new and not self._attempt("this run", self._open):
            return False
        mirror = self._mirror
        assert mirror
        sent = []
        if is_new:
            sent += [
                self._attempt("parameters", mirror.send_parameters),
                self._attempt("tags", mirror.send_tags),
            ]
        sent.append(self._attempt("metrics", mirror.send_metrics))
        if ending:
            sent += self._end(mirror, ending)
        elif is_new:
            sent.append(self._attempt("the status", partial(mirror.send_status, "RUNNING")))
            self._config_upload = self._config_upload or self._upload({"artifacts": mirror.send_files})
        if not all(sent):
            self._mirror = None
        return all(sent)

    def _open(self) -> None:
        self._mirror = Mirror(self._job, _say)

    def _end(self, mirror: Mirror, ending: Ending) -> list[bool]:
        steps = {"the policy": partial(mirror.send_policy, ending.policy)} if ending.policy else {}
        steps["artifacts"] = partial(mirror.send_files, ending.pictures)
        upload = self._upload(steps, after=self._config_upload)
        # Whoever sees FINISHED expects the policy, but a run that is stopped may have only seconds left.
        upload.join(SLOW_SECONDS if ending.status == "FINISHED" else 0)
        sent = self._attempt("the status", partial(mirror.send_status, ending.status))
        upload.join()
        return [sent, *(part not in self._failures for part in steps)]

    def _upload(
        self, steps: Mapping[str, Callable[[], None]], after: threading.Thread | None = None
    ) -> threading.Thread:
        """In the background, since an artifact store may take minutes to fail."""

        def run() -> None:
            if after:
                after.join()
            for part, step in steps.items():
                self._attempt(part, step)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _attempt(self, part: str, step: Callable[[], None]) -> bool:
        try:
            step()
        except Exception as error:  # stores raise all kinds, and none may end the tracking
            told, kind = self._failures.setdefault(part, set()), getattr(error, "error_code", None)
            # Parts that fail together have one cause, which is told once.
            if not any(kind in kinds for kinds in list(self._failures.values())):
                uri = self._job.uri
                _say(f"MLflow at {uri} did not take {part}: {explain(error, uri)} Nothing is lost.")
            told.add(kind)
            return False
        self._failures.pop(part, None)
        return True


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


def _note_death(job: Job, trainer: Trainer) -> None:
    """A trainer that crashed left RUNNING in its folder. A resumed run holds the lock, and is left alone."""
    location = job.tags[FOLDER_TAG]
    if trainer.ending(wait=None) is _DEATH and os.path.isdir(location):
        with suppress(InputError, OSError):
            folder = RunFolder.open(location)
            with folder.lock():
                if (folder.about["id"], folder.about.get("status")) == (job.tags[ID_TAG], "RUNNING"):
                    folder.set_status("FAILED")


def _say(warning: str) -> None:
    with suppress(BrokenPipeError):
        os.write(1, f"{without_credentials(warning)}\n".encode())


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # `ray job stop` signals every process of a job
    sys.stdout = sys.stderr  # only `_say` speaks to the user
    gc.set_threshold(100_000)  # collecting takes a third of the time that MLflow needs to load
    trainer = Trainer(int(sys.argv[1]))
    noting = threading.Thread(target=lambda: _note_death(trainer.job.result(), trainer), daemon=True)
    noting.start()
    configure_mlflow()
    importlib.import_module("mlflow.store.tracking.sqlalchemy_store")
    job = trainer.job.result()
    # The sender of a killed trainer must report that before the resumed run reports itself running.
    with FileLock(job.link_file.with_name(".mlflow.lock")):
        complete = follow(job, trainer)
    noting.join()
    os._exit(0 if complete else 1)  # the trainer is waiting, and unloading MLflow takes a while


if __name__ == "__main__":
    main()
