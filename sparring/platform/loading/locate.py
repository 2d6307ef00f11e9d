"""What users mean by RUN: a run folder or runs:/MLFLOW_RUN_ID, with @best or @STEP if not the last policy."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.config.restoring import parse_saved_config
from sparring.platform.runs.checkpoints import LAST
from sparring.platform.runs.folder import CONFIG, Location, RunFolder
from sparring.platform.runs.storage import LocalStorage

_MLFLOW = "runs:/"


class Located(NamedTuple):
    folder: Path
    """A local one that holds the policy's files."""
    config: bytes | None
    """The run's config.yaml, unparsed: acting does not depend on it."""
    config_path: str


def find_run(run: Location) -> RunFolder:
    folder = _find_folder(os.fspath(run))
    if folder is None:
        raise InputError(f"The folder of {run} is gone, or on another machine. Only its last policy is left.")
    return folder


def find_policy(run: Location) -> tuple[Config | None, Path]:
    """The run's config, if it has one, and a local folder that holds the policy's files."""
    folder, run_folder = _locate(os.fspath(run))
    if run_folder:
        return run_folder.config, folder
    config, config_path = _config_near(folder)
    return None if config is None else parse_saved_config(config, config_path), folder


def locate_policy(run: Location) -> Located:
    folder, run_folder = _locate(os.fspath(run))
    if run_folder:
        return Located(folder, run_folder.storage.read(CONFIG), run_folder.storage.path_of(CONFIG))
    return Located(folder, *_config_near(folder))


def _locate(run: str) -> tuple[Path, RunFolder | None]:
    if any(os.path.isfile(Path(run, name)) for name in ("policy.json", "policy.safetensors")):
        return Path(run), None
    at_step = None if os.path.isdir(run) else re.fullmatch(r"(.+?)/?@(\w+)", run)
    folder = find_run(at_step[1]) if at_step else _find_folder(run)
    if folder is None:
        from sparring.platform.loading.mlflow_runs import download_policy

        return Path(download_policy(_mlflow_id(run))), None
    return _policy_in(folder, at_step[2] if at_step else None), folder


def _find_folder(run: str) -> RunFolder | None:
    """None if the place that an MLflow run names no longer holds that run."""
    if run.startswith(_MLFLOW):
        from sparring.platform.loading.mlflow_runs import logged_folder

        location, identity = logged_folder(_mlflow_id(run))
        folder = RunFolder.open(location) if RunFolder.exists(location) else None
        return folder if folder and folder.about["id"] == identity else None
    # In a Ray job, a relative path may also name a run that was uploaded with the job.
    uploaded = os.path.isdir(run) and not RunFolder.exists(run)
    return RunFolder.open(os.path.abspath(run) if uploaded else run)


def _policy_in(run: RunFolder, step: str | None) -> Path:
    if policy := run.checkpoints.policy((step or LAST).lower().replace("_", "").lstrip("0") or "0"):
        return policy
    if kept := run.checkpoints.policies():
        raise InputError(f"{run.path} has no checkpoint @{step}. It has these: {', '.join(kept)}.")
    raise InputError(f"{run.path} has no whole checkpoint.")


def _mlflow_id(run: str) -> str:
    return run.removeprefix(_MLFLOW).strip("/").partition("/")[0]


def _config_near(policy: Path) -> tuple[bytes | None, str]:
    """A logged policy has its config beside it; a checkpoint's is two folders up."""
    policy = policy.absolute()
    storage = LocalStorage(policy.parents[1] if policy.parent.name == "checkpoints" else policy)
    return storage.read(CONFIG), storage.path_of(CONFIG)
