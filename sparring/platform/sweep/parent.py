"""The MLflow run under which a sweep's runs are nested. Like theirs, its failures only warn."""

from __future__ import annotations

import logging
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sparring.platform.config import Tracking
from sparring.platform.config.credentials import without_credentials
from sparring.platform.sweep.results import HEADINGS, Row, in_words
from sparring.platform.sweep.trials import Trial
from sparring.platform.tracking import store_uri
from sparring.platform.tracking.job import ID_TAG, Status
from sparring.platform.tracking.names import safe
from sparring.platform.tracking.store import connect, explain, open_run
from sparring.platform.tracking.tracker import experiment_name, link_of

_PARENT_TAG, _DESCRIPTION_TAG = "mlflow.parentRunId", "mlflow.note.content"
_LONGEST_TAG = 8000
logger = logging.getLogger(__name__)


class ParentRun:
    def __init__(self, tracking: Tracking, name: str, about: Mapping[str, Any]) -> None:
        self.uri = store_uri(tracking)
        self.run_id: str | None = None
        self._tracking, self._about = tracking, about
        self._name, self._experiment = tracking.name or name, experiment_name(tracking, name)

    def start(self) -> None:
        with self._warning_on_failure():
            connect(self.uri).update_run(self._open(), status="RUNNING")

    def tracking_for(self, trial: Trial) -> Tracking:
        tags = {"task": trial.cell.task, "variant": trial.cell.variant}
        nesting = {_PARENT_TAG: self.run_id} if self.run_id else {}
        own = (trial.cell.config.tracking or self._tracking).tags
        return Tracking(uri=self.uri, experiment=self._experiment, name=trial.name, tags=own | tags | nesting)

    def finish(
        self, status: Status, trials: Sequence[Trial], rows: Sequence[Row], files: Mapping[str, bytes]
    ) -> None:
        with self._warning_on_failure(), tempfile.TemporaryDirectory() as scratch:
            client, run_id = connect(self.uri), self._open()
            for trial in trials:  # those that ran during an outage knew no parent
                if (folder := trial.folder) and (link := link_of(folder)):
                    client.set_tag(link.run_id, _PARENT_TAG, run_id)
            client.set_tag(run_id, _DESCRIPTION_TAG, _as_markdown(rows))
            for name, content in files.items():
                Path(scratch, name).write_bytes(content)
            client.log_artifacts(run_id, scratch)
            client.set_terminated(run_id, status)

    def _open(self) -> str:
        tags = {safe(name): text for name, text in self._tracking.tags.items()} | {ID_TAG: self._about["id"]}
        self.run_id = open_run(connect(self.uri), self._experiment, self._name, tags, self._about["created"])
        return self.run_id

    @contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # stores raise all kinds
            logger.warning(
                "MLflow at %s cannot be written: %s", without_credentials(self.uri), explain(error)
            )


def _as_markdown(rows: Sequence[Row]) -> str:
    """As many rows as a tag can hold."""
    heading, *body = ([_cell(text) for text in line] for line in (HEADINGS, *map(in_words, rows)))
    text = "".join(f"| {' | '.join(line)} |\n" for line in (heading, ["---"] * len(heading), *body))
    return text[:_LONGEST_TAG].rpartition("\n")[0]


def _cell(text: str) -> str:
    """MLflow leaves no room between columns."""
    return re.sub(r"([|*`<\[\\])", r"\\\1", text) + "&emsp;"
