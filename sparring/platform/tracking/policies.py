"""A run's logged policies. None is ever written over, since a registered version points at its files.

Each is a logged model called `policy`. MLflow takes `runs:/ID/policy` for the newest of them, and registers
that one by its own id. Where the run has an artifact called `policy`, which would be registered instead, or
the server is older than logged models, a policy goes into a new folder of the run's artifacts.
"""

from __future__ import annotations

import hashlib
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sparring.platform.config.naming import unused
from sparring.platform.tracking.job import DIGEST_TAG, POLICY_TAG, Say
from sparring.platform.tracking.model import ARTIFACT, policy_files, save_model

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import LoggedModel, Run

_RUN_TAG = "sparring.run"
_UNSUPPORTED = ("ENDPOINT_NOT_FOUND", "NOT_FOUND", "NOT_IMPLEMENTED", "FEATURE_DISABLED")
_NO_REGISTRY_SEARCH = (*_UNSUPPORTED, "PERMISSION_DENIED", "INVALID_PARAMETER_VALUE")


def latest_policy(client: MlflowClient, run: Run) -> str | None:
    """The address of its files."""
    name = run.data.tags.get(POLICY_TAG, ARTIFACT).rpartition("/")[2]
    if name in _artifacts(client, run):
        return f"{run.info.artifact_uri}/{name}"
    ready = (model for model in _logged_models(client, run) or [] if model.status == "READY")
    return next((str(model.artifact_location) for model in ready), None)


def log_policy(client: MlflowClient, run_id: str, folder: Path, config_text: str, say: Say) -> None:
    from mlflow.entities import RunTag

    run = client.get_run(run_id)
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in policy_files(folder))).hexdigest()
    if run.data.tags.get(DIGEST_TAG) == digest:
        return
    artifacts, models = _artifacts(client, run), _logged_models(client, run)
    for model in models or []:
        if model.status != "READY":  # its upload was cut off, and it would hide the others
            client.delete_logged_model(model.model_id)
    with tempfile.TemporaryDirectory() as scratch:
        if models and ARTIFACT not in artifacts and _is_registered_by_address(client, run_id):
            _pin_address(client, run, scratch)
            artifacts.append(ARTIFACT)
        files = Path(scratch, ARTIFACT)
        save_model(files, folder, config_text)
        if models is None or ARTIFACT in artifacts:
            name = unused(ARTIFACT, artifacts)
            client.log_artifacts(run_id, str(files), name)
            uri = f"runs:/{run_id}/{name}"
        else:
            steps = folder.name.partition("-")[0]
            uri = _log_model(client, run, files, int(steps) if steps.isdecimal() else 0)
    client.log_batch(run_id, tags=[RunTag(POLICY_TAG, uri), RunTag(DIGEST_TAG, digest)])
    if ARTIFACT in artifacts:
        say(f"runs:/{run_id}/{ARTIFACT} stays the policy that it was. The new one is {uri}.")


def _is_registered_by_address(client: MlflowClient, run_id: str) -> bool:
    """Unlike `register_model`, `create_model_version` keeps `runs:/ID/policy` as a version's source."""
    from mlflow.exceptions import MlflowException

    try:
        versions = client.search_model_versions(f"run_id = '{run_id}'")
    except MlflowException as error:
        if error.error_code not in _NO_REGISTRY_SEARCH:
            raise
        return False
    return any(str(version.source).rstrip("/") == f"runs:/{run_id}/{ARTIFACT}" for version in versions)


def _pin_address(client: MlflowClient, run: Run, scratch: str) -> None:
    """MLflow looks among the run's artifacts before its logged models."""
    from mlflow.artifacts import download_artifacts

    if location := latest_policy(client, run):
        files = download_artifacts(location, dst_path=f"{scratch}/pinned", tracking_uri=client.tracking_uri)
        client.log_artifacts(run.info.run_id, files, ARTIFACT)


def _log_model(client: MlflowClient, run: Run, files: Path, steps: int) -> str:
    from mlflow.entities import LoggedModelOutput

    run_id = run.info.run_id
    # `register_model` picks the highest step, and a run may have gone back to an earlier checkpoint.
    step = max([steps, *(output.step for output in (run.outputs.model_outputs if run.outputs else []))])
    model = client.create_logged_model(run.info.experiment_id, ARTIFACT, run_id, {_RUN_TAG: run_id})
    try:
        client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step)])
        client.log_model_artifacts(model.model_id, str(files))
    except Exception:
        with suppress(Exception):  # else the next attempt removes it
            client.delete_logged_model(model.model_id)
        raise
    client.finalize_logged_model(model.model_id, "READY")
    return str(model.model_uri)


def _artifacts(client: MlflowClient, run: Run) -> list[str]:
    return [file.path for file in client.list_artifacts(run.info.run_id)]


def _logged_models(client: MlflowClient, run: Run) -> list[LoggedModel] | None:
    """Newest first; None if the server has no such thing."""
    from mlflow.exceptions import MlflowException

    ours = f"tags.`{_RUN_TAG}` = '{run.info.run_id}'"
    try:
        return list(client.search_logged_models([run.info.experiment_id], ours))
    except MlflowException as error:
        if error.error_code not in _UNSUPPORTED:
            raise
        return None
