"""Finds what `runs:/ID` stands for, in MLFLOW_TRACKING_URI or else the default store."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from unittest.mock import patch

from sparring.errors import InputError
from sparring.paths import exists
from sparring.platform.config.credentials import without_credentials
from sparring.platform.runs.storage import scratch_folder
from sparring.platform.tracking.job import FOLDER_TAG, ID_TAG
from sparring.platform.tracking.model import FILES
from sparring.platform.tracking.policies import latest_policy
from sparring.platform.tracking.store import connect, explain, sqlite_file, store_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient


def logged_folder(run_id: str) -> tuple[str, str]:
    """Where the run's folder was, and its identity."""
    with _asking_about(run_id) as client:
        tags = client.get_run(run_id).data.tags
    if FOLDER_TAG not in tags:
        raise InputError(f"runs:/{run_id} is not a Sparring training run.")
    return tags[FOLDER_TAG], tags[ID_TAG]


def download_policy(run_id: str) -> Path:
    with _asking_about(run_id) as client:
        from mlflow.artifacts import download_artifacts

        location = latest_policy(client, client.get_run(run_id))
        if location is None:
            raise InputError(f"The folder of runs:/{run_id} is gone, and no policy was logged.")
        scratch = str(scratch_folder())
        return Path(
            download_artifacts(f"{location}/{FILES}", dst_path=scratch, tracking_uri=client.tracking_uri)
        )


@contextmanager
def _asking_about(run_id: str) -> Iterator[MlflowClient]:
    uri = store_uri()
    failure = without_credentials(f"Cannot get runs:/{run_id} from {uri}:")
    advice = "MLFLOW_TRACKING_URI names another store."
    if (file := sqlite_file(uri)) and not exists(file):
        raise InputError(f"{failure} there is no such file. {advice}")
    with patch.dict(os.environ):  # the caller's own use of MLflow keeps its settings
        try:
            yield connect(uri)
        except InputError:
            raise
        except Exception as error:  # stores raise all kinds
            raise InputError(f"{failure} {explain(error, uri)} {advice}") from None
