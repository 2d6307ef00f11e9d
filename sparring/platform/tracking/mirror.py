"""Brings an MLflow run up to date with a run folder. Every step may safely be repeated."""

from __future__ import annotations

import tempfile
from contextlib import suppress
from pathlib import Path

from sparring.platform.config.credentials import without_credentials
from sparring.platform.runs.folder import CONFIG, PICTURES_FOLDER
from sparring.platform.runs.metrics import Record, Tail
from sparring.platform.runs.storage import write_atomically
from sparring.platform.tracking.job import Ending, Job, Link
from sparring.platform.tracking.model import ARTIFACT, save_model
from sparring.platform.tracking.names import CLOCK, curves, parameters, safe
from sparring.platform.tracking.store import connect, open_run


class Mirror:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._client = connect(job.uri)
        self._run_id = self._find_run()
        self._describe()
        self._tail = Tail(job.metrics_file)
        # MLflow cannot forget points, so steps that are trained again after a crash keep their first.
        self._sent = {point.step for point in self._client.get_metric_history(self._run_id, CLOCK)}

    def send_metrics(self) -> None:
        from mlflow.entities import Metric

        records = [record for record in self._tail.new_records() if self._is_news(record)]
        points = [
            # Times follow from the record, so that a point that is sent twice is stored once.
            Metric(name, value, int(1000 * (self._job.created + record["seconds"])), record["steps"])
            for record in records
            for name, value in curves(record).items()
        ]
        if points:
            self._client.log_batch(self._run_id, metrics=points)
        self._sent.update(record["steps"] for record in records)

    def end(self, ending: Ending) -> None:
        if ending.status != "FINISHED":  # a run that is being stopped may have only seconds left
            self._client.set_terminated(self._run_id, ending.status)
        if ending.policy:
            with tempfile.TemporaryDirectory() as scratch:
                model = Path(scratch, ARTIFACT)
                save_model(model, ending.policy, self._job.config_text)
                self._client.log_artifacts(self._run_id, str(model), ARTIFACT)
        if ending.pictures:
            self._client.log_artifacts(self._run_id, str(ending.pictures), PICTURES_FOLDER)
        if ending.status == "FINISHED":
            self._client.set_terminated(self._run_id, ending.status)

    def _is_news(self, record: Record) -> bool:
        return record["steps"] not in self._sent or bool(record.get("evaluation"))

    def _find_run(self) -> str:
        job = self._job
        link = Link.model_validate_json(job.link_file.read_bytes()) if job.link_file.exists() else None
        if link and self._is_alive(link.run_id):
            return link.run_id
        run_id = open_run(self._client, job.experiment, job.name, self._tags(), job.created)
        with suppress(OSError):  # on a full disk, the run is found again by its tag
            link = Link(uri=without_credentials(job.uri), run_id=run_id)
            write_atomically(job.link_file, link.model_dump_json().encode())
        return run_id

    def _is_alive(self, run_id: str) -> bool:
        from mlflow.exceptions import MlflowException

        try:
            return bool(self._client.get_run(run_id).info.lifecycle_stage == "active")
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False

    def _describe(self) -> None:
        """Parameters cannot change once logged, so those that a resume changed become tags."""
        from mlflow.entities import Param, RunTag

        logged, current = self._client.get_run(self._run_id).data.params, parameters(self._job.config)
        changed = {
            f"resumed.{name}": text for name, text in current.items() if logged.get(name, text) != text
        }
        self._client.update_run(self._run_id, status="RUNNING")
        self._client.log_batch(
            self._run_id,
            params=[Param(name, text) for name, text in current.items() if name not in logged],
            tags=[RunTag(name, text) for name, text in (self._tags() | changed).items()],
        )
        self._client.log_text(self._run_id, self._job.config_text, CONFIG)

    def _tags(self) -> dict[str, str]:
        return {safe(name): text for name, text in self._job.tags.items()}
