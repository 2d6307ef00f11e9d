"""A policy as an MLflow model, which `mlflow.pyfunc.load_model` loads through this module."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Mapping
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparring.platform.config.credentials import without_credentials
from sparring.platform.runs.checkpoints import POLICY_FILES
from sparring.platform.runs.folder import CONFIG

if TYPE_CHECKING:
    from sparring.policies.policy import Policy

ARTIFACT = "policy"
FILES = "data/files"
"""Where the policy's own files lie within the model."""


def policy_files(folder: Path) -> list[Path]:
    files = sorted(folder.glob(f"{POLICY_FILES}*"))
    if not files:
        raise FileNotFoundError(f"{folder} holds no policy")
    return files


def save_model(model: Path, policy_folder: Path, config_text: str) -> None:
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ParamSchema, ParamSpec

    options = ParamSchema([ParamSpec("agent", "string", ""), ParamSpec("greedy", "boolean", False)])
    with tempfile.TemporaryDirectory() as scratch:
        files = Path(scratch, Path(FILES).name)
        files.mkdir()
        for file in policy_files(policy_folder):
            shutil.copy(file, files)
        (files / CONFIG).write_text(config_text, "utf-8")
        mlflow.pyfunc.save_model(
            str(model),
            loader_module=__name__,
            data_path=str(files),
            signature=ModelSignature(params=options),
            pip_requirements=[_requirement()],
        )


class PolicyModel:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def get_raw_model(self) -> Policy:
        return self._policy

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> Any:
        """An action for each observation, taken as the first of an episode.

        The input is an array, data frame or list of observations, or a dict with a batch for each key.
        """
        if hasattr(model_input, "to_numpy"):
            model_input = model_input.to_numpy()
        params = params or {}
        fresh = self._policy.fork()
        return fresh.act_batch(model_input, params.get("agent") or None, greedy=params.get("greedy", False))


def _load_pyfunc(path: str) -> PolicyModel:
    """MLflow's hook."""
    from sparring.policies.files import load_policy

    return PolicyModel(load_policy(Path(path)))


def _requirement() -> str:
    """Sparring from where this copy was installed, rather than whatever an index has under its name."""
    installed = distribution("sparring")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return without_credentials(f"sparring @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}")
    return without_credentials(f"sparring @ {origin['url']}") if origin else f"sparring=={installed.version}"
