"""The trainer's side of tracking. It imports no MLflow, and waits for nothing until the run ends."""

from __future__ import annotations

import logging
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from sparring.platform.config import Config, Tracking, config_data, dump_config
from sparring.platform.runs import RunFolder
from sparring.platform.runs.folder import METRICS, POLICY_FILES
from sparring.platform.runs.places import env_name
from sparring.platform.tracking.job import FOLDER_TAG, ID_TAG, Ending, Job, Link, Status
from sparring.platform.tracking.store import sqlite_file, store_uri

LINK = "mlflow.json"
FINISH_SECONDS = 120
logger = logging.getLogger(__name__)
_spare: ContextVar[Sender | None] = ContextVar("spare sender", default=None)


def experiment_name(tracking: Tracking, default: str) -> str:
    return tracking.experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or default


def link_of(run: RunFolder) -> Link | None:
    text = run.read_text(LINK)
    return Link.model_validate_json(text) if text else None


def store_of(tracking: Tracking, run: RunFolder) -> str:
    """Unless another is named, a run stays with its store, from whichever folder it is resumed."""
    link = link_of(run)
    if link is None or tracking.uri or os.environ.get("MLFLOW_TRACKING_URI"):
        return store_uri(tracking)
    file = sqlite_file(link.uri)
    return store_uri() if file and not file.exists() else link.uri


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
        """Send a run that nobody is training; one that never said how it ended was killed."""
        assert self._config.tracking
        status = self._run.about.get("status", "RUNNING")
        newest = next(self._run.checkpoints.whole(), None)
        policy = self._run.checkpoints.fetch(newest, POLICY_FILES) if newest else None
        sender = Sender.of(job_for(self._config, self._config.tracking, self._run))
        return sender.finish(self._ending("KILLED" if status == "RUNNING" else status, policy), None)

    def _ending(self, status: Status, policy: Path | None) -> Ending:
        return Ending(status=status, policy=policy, pictures=self._run.pictures())


def job_for(config: Config, tracking: Tracking, run: RunFolder) -> Job:
    about, data = run.about, config_data(config)
    return Job(
        uri=store_of(tracking, run),
        experiment=experiment_name(tracking, env_name(config)),
        name=tracking.name or run.path.partition("?")[0].rpartition("/")[2],
        tags={**data["tracking"]["tags"], FOLDER_TAG: run.path, ID_TAG: about["id"]},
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
        self._relay = threading.Thread(target=_warn, args=(self._process.stdout,), daemon=True)
        self._relay.start()

    @classmethod
    def of(cls, job: Job) -> Sender:
        sender = _spare.get() or cls()
        _spare.set(None)
        sender._tell(job)
        return sender

    def finish(self, ending: Ending, patience: float | None = FINISH_SECONDS) -> bool:
        """Whether MLflow now has everything."""
        self._tell(ending)
        return self.close(patience)

    def close(self, patience: float | None) -> bool:
        self._relay.join(patience)
        if self._relay.is_alive():
            self._process.kill()
            self._relay.join()
        with suppress(BrokenPipeError), self._process:
            pass
        return self._process.wait() == 0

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
            unused.close(patience=0)


def _import_path() -> list[str]:
    """In a Ray job, Sparring itself may have come with the working folder."""
    return [str(Path(__file__).parents[3]), *filter(None, [os.environ.get("PYTHONPATH")])]


def _warn(lines: Iterable[str]) -> None:
    for line in lines:
        logger.warning(line.rstrip())
