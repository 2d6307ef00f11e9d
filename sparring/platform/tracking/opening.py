"""Finds or creates experiments and runs. What the user deleted stays deleted."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sparring.platform.config.naming import numbered
from sparring.platform.tracking.job import ID_TAG, Say
from sparring.platform.tracking.store import artifact_root, is_missing

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run

_NAME_TAG = "mlflow.runName"


def open_experiment(client: MlflowClient, name: str, say: Say) -> Experiment:
    """A deleted experiment keeps its name until it is purged, so NAME-2 stands in for it."""
    found = (
        client.get_experiment_by_name(each) or _create_experiment(client, each) for each in numbered(name)
    )
    experiment = next(each for each in found if each.lifecycle_stage == "active")
    if experiment.name.startswith(f"{name}-"):
        say(f'The MLflow experiment "{name}" is deleted, so runs go to "{experiment.name}".')
    return experiment


def find_run(client: MlflowClient, run_id: str) -> Run | None:
    try:
        return client.get_run(run_id)
    except Exception as error:
        if not is_missing(error):
            raise
        return None


def runs_with_identity(client: MlflowClient, experiment: Experiment, identity: str) -> list[Run]:
    """Those that are not deleted."""
    return list(client.search_runs([experiment.experiment_id], f"tags.`{ID_TAG}` = '{identity}'"))


def create_run(
    client: MlflowClient, experiment: Experiment, name: str, tags: dict[str, str], created: float
) -> Run:
    return client.create_run(experiment.experiment_id, int(created * 1000), tags, tags.get(_NAME_TAG, name))


def _create_experiment(client: MlflowClient, name: str) -> Experiment:
    from mlflow.exceptions import MlflowException

    try:
        return client.get_experiment(client.create_experiment(name, artifact_root(client.tracking_uri)))
    except MlflowException:
        if experiment := client.get_experiment_by_name(name):  # another run was quicker
            return experiment
        raise
