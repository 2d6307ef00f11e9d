"""The trainer's side of tracking. It imports no MLflow, and waits for nothing until the run ends."""

from __future__ import annotations

import logging
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

from sparring.isolation import in_main_thread
from sparring.platform.config import Config, Tracking, config_data, dump_config
from sparring.platform.config.building import refuse_missing
from sparring.platform.config.credentials import redacted, without_credentials
from sparring.platform.process import supervisor
from sparring.platform.runs import RunFolder
from sparring.platform.runs.metrics import METRICS
from sparring.platform.runs.places import env_name
from sparring.platform.tracking.job import (
    FINISH_SECONDS,
    FOLDER_TAG,
    ID_TAG,
    Asked,
    Ending,
    Job,
    Link,
    Status,
)
from sparring.platform.tracking.names import user_tags
from sparring.platform.tracking.store import sqlite_file, store_near, store_uri

LINK = "mlflow.json"
logger = logging.getLogger(__name__)
_spare: ContextVar[Sender | None] = ContextVar("spare sender", default=None)


def experiment_name(tracking: Tracking, default: str) -> str:
    return tracking.experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or default


def check_tracking(config: Config) -> None:
    """A saved config may name a variable that is not set now."""
    refuse_missing(config, [key for key in Config.config_keys() if key != "tracking"])


def link_of(run: RunFolder) -> Link | None:
    return Link.read(run.storage.read(LINK))


def store_of(tracking: Tracking, run: RunFolder) -> str:
    """Unless another is named, a run stays with its store, from whichever folder it is resumed."""
    link, named = link_of(run), store_uri(tracking)
    if link is None or (not tracking.uri and os.environ.get("MLFLOW_TRACKING_URI")):
        return named
    if not sqlite_file(link.uri):
        return named if tracking.uri else link.uri
    if tracking.uri and link.uri != named and link.asked.uri != without_credentials(tracking.uri):
        return named
    return store_near(link.uri, run.path, link.run_id) or named


class Tracker:
    def __init__(self, config: Config, run: RunFolder) -> None:
        self._config, self._run = config, run
        self._sender: Sender | None = None

    @property
    def run_id(self) -> str | None:
        link = link_of(self._run) if self._config.tracking else None
        return link.run_id if link else None

    def start(self) -> None:
        self._run.set_status("RUNNING")
        if self._config.tracking:
            self._sender = Sender.of(job_for(self._config, self._config.tracking, self._run))

    def finish(self, status: Status, policy_folder: Path | None) -> None:
        with suppress(OSError):  # a full disk may be what ended the run
            self._run.set_status(status)
        if self._sender and not self._sender.finish(self._ending(status, policy_folder)):
            command = shlex.join(["sparring", "sync", self._run.path])
            logger.warning("MLflow does not have all of this run yet. Send the rest with: %s", command)

    def catch_up(self) -> bool:
        """Send a run that nobody is training; one that never said how it ended has failed."""
        assert self._config.tracking
        status = self._run.about.get("status", "RUNNING")
        policy = self._run.newest_policy()
        sender = Sender.of(job_for(self._config, self._config.tracking, self._run))
        return sender.finish(self._ending("FAILED" if status == "RUNNING" else status, policy), None)

    def _ending(self, status: Status, policy: Path | None) -> Ending:
        try:
            pictures = self._run.pictures()
        except OSError as error:  # the run's store may be what ended it, and MLflow must still be told
            logger.warning("The pictures cannot be sent to MLflow. %s", error)
            pictures = None
        return Ending(status=status, policy=policy, pictures=pictures)


def job_for(config: Config, tracking: Tracking, run: RunFolder) -> Job:
    about, data = run.about, config_data(config)
    return Job(
        uri=store_of(tracking, run),
        asked=Asked(
            uri=tracking.uri and without_credentials(tracking.uri),
            experiment=tracking.experiment,
            name=tracking.name and redacted(tracking.name),
        ),
        experiment=experiment_name(tracking, env_name(config)),
        name=redacted(tracking.name or run.path.partition("?")[0].rpartition("/")[2]),
        tags={**user_tags(tracking.tags, data), FOLDER_TAG: run.path, ID_TAG: about["id"]},
        created=about["created"],
        config=data,
        config_text=dump_config(config.model_copy(update={"output": None})),
        metrics_file=run.storage.working_copy(METRICS),
        link_file=run.storage.working_copy(LINK),
    )


class Sender:
    """The process that talks to MLflow. Each line that it prints is a warning for the user."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            # -P: a user's mlflow.py or random.py in the working folder must not be imported.
            [sys.executable, "-P", "-m", "sparring.platform.tracking.sender", str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(_import_path())},
            encoding="utf-8",
            start_new_session=True,  # Ctrl-C is for the trainer, which then says how the run ended
        )
        supervisor.report_sender(self._process.pid)
        self._relay = threading.Thread(target=self._relay_warnings, daemon=True)
        self._relay.start()

    @classmethod
    def of(cls, job: Job) -> Sender:
        sender = _spare.get() or cls()
        _spare.set(None)
        sender._tell(job)
        return sender

    def finish(self, ending: Ending, patience: float | None = FINISH_SECONDS) -> bool:
        """Whether MLflow now has everything. A signal ends the wait, and the sender goes on alone."""
        deadline = None if patience is None else time.monotonic() + patience
        try:
            with _noting_signals() as signals:
                self._tell(ending)
                while self._relay.is_alive() and not signals:
                    self._relay.join(0.05)
                    if deadline and time.monotonic() > deadline:
                        self.kill()
        finally:
            self._hang_up()
        return self._process.returncode == 0

    def kill(self) -> None:
        self._process.kill()
        self._relay.join()
        self._hang_up()

    def _hang_up(self) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def _relay_warnings(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                logger.warning(line.rstrip())
        self._process.wait()

    def _tell(self, message: Job | Ending) -> None:
        with suppress(BrokenPipeError):
            print(message.model_dump_json(), file=self._process.stdin, flush=True)


@contextmanager
def head_start(config: Config) -> Iterator[None]:
    """MLflow loads while torch and RLlib do, so that it takes no core from the run that starts within."""
    _spare.set(Sender() if config.tracking else None)
    try:
        yield
    finally:
        if unused := _spare.get():
            _spare.set(None)
            unused.kill()


def _import_path() -> list[str]:
    """In a Ray job, Sparring itself may have come with the working folder."""
    return [str(Path(__file__).parents[3]), *filter(None, [os.environ.get("PYTHONPATH")])]


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """Yields the signals so far. They still reach the handlers that were there, which may not raise."""

    def note(handler: Callable[..., Any], number: int, frame: FrameType | None) -> None:
        received.append(number)
        handler(number, frame)

    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread() else ()
    handlers = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}
    for number, handler in handlers.items():
        signal.signal(number, partial(note, handler))
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
