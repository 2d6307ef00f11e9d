"""The MLflow run under which a sweep's runs are nested. Like theirs, its failures only warn."""

from __future__ import annotations

import logging
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparring.platform.config import Config, Tracking, config_data
from sparring.platform.config.credentials import redacted, without_credentials
from sparring.platform.sweep.results import HEADINGS, Row, in_words
from sparring.platform.sweep.trials import Trial
from sparring.platform.tracking import store_uri
from sparring.platform.tracking.job import ID_TAG, PARENT_TAG, Status
from sparring.platform.tracking.names import user_tags
from sparring.platform.tracking.opening import create_run, find_run, open_experiment, runs_with_identity
from sparring.platform.tracking.store import connect, explain
from sparring.platform.tracking.tracker import experiment_name, link_of

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

_DESCRIPTION_TAG = "mlflow.note.content"
_TABLE_LINE = re.compile(r"^\| .*(&emsp;|---) \|$\n?", re.MULTILINE)
_LONGEST_TAG = 8000
logger = logging.getLogger(__name__)


class ParentRun:
    def __init__(self, config: Config, name: str, about: Mapping[str, Any]) -> None:
        tracking = config.tracking
        assert tracking
        self.uri = store_uri(tracking)
        self.run_id: str | None = None
        self._warnings: set[str] = set()
        self._tracking, self._about = tracking, about
        self._name, self._experiment = redacted(tracking.name or name), experiment_name(tracking, name)
        self._tags = user_tags(tracking.tags, config_data(config)) | {ID_TAG: about["id"]}

    def start(self) -> None:
        with self._warning_on_failure():
            client, run = self._open()
            client.update_run(run.info.run_id, status="RUNNING")

    def tracking_for(self, trial: Trial) -> Tracking:
        own = (trial.cell.config.tracking or self._tracking).tags
        cell = {"task": trial.cell.task, "variant": trial.cell.variant}
        tags = {f"sparring.{name}" if name in own else name: text for name, text in cell.items()}
        nesting = {PARENT_TAG: self.run_id} if self.run_id else {}
        return Tracking(uri=self.uri, experiment=self._experiment, name=trial.name, tags=own | tags | nesting)

    def finish(
        self, status: Status, trials: Sequence[Trial], rows: Sequence[Row], files: Mapping[str, bytes]
    ) -> None:
        with self._warning_on_failure():
            client, run = self._open()
            run_id = run.info.run_id
            with self._warning_on_failure():
                client.set_tag(
                    run_id, _DESCRIPTION_TAG, _described(run.data.tags.get(_DESCRIPTION_TAG, ""), rows)
                )
            with self._warning_on_failure():
                client.set_terminated(run_id, status)
            with self._warning_on_failure():
                _adopt(client, trials, run_id)
            with tempfile.TemporaryDirectory() as scratch:
                for name, content in files.items():
                    Path(scratch, name).write_bytes(content)
                client.log_artifacts(run_id, scratch)

    def _open(self) -> tuple[MlflowClient, Run]:
        client, identity = connect(self.uri), self._about["id"]
        experiment = open_experiment(client, self._experiment, logger.warning)
        self._experiment = experiment.name
        run = next(iter(runs_with_identity(client, experiment, identity)), None)
        if run is None:
            run = create_run(client, experiment, self._name, self._tags, self._about["created"])
        self.run_id = run.info.run_id
        return client, run

    @contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # stores raise all kinds
            if (reason := explain(error, self.uri)) not in self._warnings:
                logger.warning("MLflow at %s cannot be written: %s", without_credentials(self.uri), reason)
            self._warnings.add(reason)


def _adopt(client: MlflowClient, trials: Sequence[Trial], parent_id: str) -> None:
    """Runs that began during an outage knew no parent."""
    for trial in trials:
        link = link_of(folder) if (folder := trial.folder) else None
        run = find_run(client, link.run_id) if link else None
        if run and run.info.lifecycle_stage == "active" and run.data.tags.get(PARENT_TAG) != parent_id:
            client.set_tag(run.info.run_id, PARENT_TAG, parent_id)


def _described(description: str, rows: Sequence[Row]) -> str:
    """What the user wrote, then as many rows of the table as a tag can hold."""
    notes = _TABLE_LINE.sub("", description).strip()
    heading, *body = ([_cell(text) for text in line] for line in (HEADINGS, *map(in_words, rows)))
    table = "".join(f"| {' | '.join(line)} |\n" for line in (heading, ["---"] * len(heading), *body))
    room = max(_LONGEST_TAG - len(notes) - 2, 0)
    return "\n\n".join(filter(None, [notes, table[:room].rpartition("\n")[0]]))


def _cell(text: str) -> str:
    """MLflow leaves no room between columns."""
    return re.sub(r"([|*`<\[\\])", r"\\\1", text) + "&emsp;"
