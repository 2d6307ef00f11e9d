"""Brings an MLflow run up to date with a run folder. Every step may safely be repeated."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sparring.paths import exists
from sparring.platform.config.credentials import without_credentials
from sparring.platform.runs import RunFolder
from sparring.platform.runs.folder import CONFIG, PICTURES_FOLDER
from sparring.platform.runs.metrics import Record, Tail
from sparring.platform.runs.storage import write_atomically
from sparring.platform.tracking.database import abandon
from sparring.platform.tracking.job import FOLDER_TAG, ID_TAG, Asked, Job, Link, Say
from sparring.platform.tracking.names import CLOCK, RESUMED, curves, parameters, step_of
from sparring.platform.tracking.opening import create_run, find_run, open_experiment, runs_with_identity
from sparring.platform.tracking.policies import log_policy
from sparring.platform.tracking.store import connect, sqlite_file

if TYPE_CHECKING:
    from mlflow.entities import Run

Mark = tuple[int, float]
"""A record's steps and seconds, which tell it from one that a resume has trained again."""


class Mirror:
    def __init__(self, job: Job, say: Say) -> None:
        self._job, self._say = job, say
        self._client = connect(job.uri)
        self._run = self._open_run()
        self._run_id = self._run.info.run_id
        self._tail = Tail(job.metrics_file)
        self._sent: dict[Mark, int] | None = None
        """With their timestamps."""
        self._last_steps: int | None = None

    def send_parameters(self) -> None:
        """Parameters cannot change once logged, so those that a resume changed become tags."""
        from mlflow.entities import Param, RunTag

        logged, current = self._run.data, parameters(self._job.config)
        self._client.log_batch(
            self._run_id,
            params=[Param(name, text) for name, text in current.items() if name not in logged.params],
            tags=[
                RunTag(RESUMED + name, text)
                for name, text in current.items()
                if logged.tags.get(RESUMED + name, logged.params.get(name, text)) != text
            ],
        )

    def send_tags(self) -> None:
        from mlflow.entities import RunTag

        self._client.log_batch(self._run_id, tags=[RunTag(*tag) for tag in self._job.tags.items()])

    def send_metrics(self) -> None:
        from mlflow.entities import Metric

        if self._sent is None:
            self._sent = self._marks_in(self._run_id)
        sent, records = self._sent, self._tail.new_records()
        earliest = self._set_aside_abandoned(records, sent)
        # Times follow from the record, so that a point that is sent twice is stored once.
        news = [
            (
                record,
                max(int(1000 * (self._job.created + record["seconds"])), earliest.get(record["steps"], 0)),
            )
            for record in records
            if _mark(record) not in sent
        ]
        self._client.log_batch(
            self._run_id,
            [
                Metric(name, value, time, step_of(name, record))
                for record, time in news
                for name, value in curves(record).items()
            ],
        )
        sent.update((_mark(record), time) for record, time in news)
        if records:
            self._last_steps = records[-1]["steps"]

    def send_status(self, status: str) -> None:
        if status == "RUNNING":
            self._client.update_run(self._run_id, status)
        else:
            self._client.set_terminated(self._run_id, status)

    def send_policy(self, folder: Path) -> None:
        log_policy(self._client, self._run_id, folder, self._job.config_text, self._say)

    def send_files(self, pictures: Path | None = None) -> None:
        self._client.log_text(self._run_id, self._job.config_text, CONFIG)
        if pictures:
            self._client.log_artifacts(self._run_id, str(pictures), PICTURES_FOLDER)

    def _set_aside_abandoned(self, records: list[Record], sent: dict[Mark, int]) -> dict[int, int]:
        """Points past the checkpoint that a run went back to are not of the policy that it now has.

        A server cannot move them. For each of their steps, returns the time from which a new point counts
        as the later one.
        """
        first = next((record["steps"] for record in records if _mark(record) not in sent), None)
        if first is None:
            return {}
        earlier = [record["steps"] for record in records if record["steps"] < first]
        fork = max(earlier, default=min(self._last_steps or first, first - 1))
        current = set(map(_mark, records))
        abandoned = [mark for mark in sent if mark[0] > fork and mark not in current]
        if abandoned and (file := sqlite_file(self._job.uri)):
            abandon(file, self._run_id, [(mark[0], sent.pop(mark)) for mark in abandoned])
            return {}
        return {mark[0]: sent[mark] + 1 for mark in sorted(abandoned, key=sent.__getitem__)}

    def _marks_in(self, run_id: str) -> dict[Mark, int]:
        history = self._client.get_metric_history(run_id, CLOCK)
        return {_mark({"steps": point.step, "seconds": point.value}): point.timestamp for point in history}

    def _open_run(self) -> Run:
        job, client = self._job, self._client
        link = Link.read(job.link_file.read_bytes()) if exists(job.link_file) else None
        run = linked = find_run(client, link.run_id) if link else None
        problem = self._why_not(linked) if linked else None
        if run is None or problem:
            experiment = open_experiment(client, job.experiment, self._say)
            identity = {name: job.tags[name] for name in (ID_TAG, FOLDER_TAG)}
            others = runs_with_identity(client, experiment, identity[ID_TAG])
            run = next((each for each in others if not self._why_not(each)), None)
            run = run or create_run(client, experiment, job.name, identity, job.created)
            if linked:
                self._say(
                    f"The MLflow run {linked.info.run_id} {problem}, so this one is tracked "
                    f'as {run.info.run_id}, in the experiment "{experiment.name}".'
                )
        elif link:
            self._follow_changes(run, link.asked)
        new = Link(uri=without_credentials(job.uri), run_id=run.info.run_id, asked=job.asked)
        if new != link:
            with suppress(OSError):  # on a full disk, the run is found again by its tag
                write_atomically(job.link_file, new.model_dump_json().encode())
        return run

    def _follow_changes(self, run: Run, before: Asked) -> None:
        """A name that is not new may since have been changed in MLflow, and is left alone."""
        asked = self._job.asked
        if asked.name not in (None, before.name):
            self._client.update_run(run.info.run_id, name=asked.name)
        if asked.experiment not in (None, before.experiment):
            actual = self._client.get_experiment(run.info.experiment_id).name
            if actual != asked.experiment:
                self._say(
                    f'tracking.experiment has no effect: MLflow cannot move a run, so it stays in "{actual}".'
                )

    def _why_not(self, run: Run) -> str | None:
        """What keeps this folder from going on in the MLflow run."""
        if run.info.lifecycle_stage != "active":
            return "is deleted"
        owner, here = run.data.tags.get(FOLDER_TAG, ""), self._job.tags
        if owner == here[FOLDER_TAG] or not (os.path.isdir(owner) and RunFolder.exists(owner)):
            return None
        other = RunFolder.open(owner)
        ours = set(map(_mark, Tail(self._job.metrics_file).new_records()))
        has_gone_on = other.about["id"] == here[ID_TAG] and set(map(_mark, other.history())) - ours
        return f"shows a copy of this run, {owner}" if has_gone_on else None


def _mark(record: Record) -> Mark:
    return record["steps"], round(record["seconds"], 6)
