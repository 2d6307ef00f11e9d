"""Sends the user's code to nodes that share no disk with the driver."""

import site
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray._private.runtime_env.py_modules import upload_py_modules_if_needed
from ray._private.runtime_env.working_dir import upload_working_dir_if_needed
from ray.exceptions import RuntimeEnvSetupError

from sparring.errors import InputError
from sparring.platform.cluster.connection import connected, is_private
from sparring.platform.config import Config

RESULTS = [
    "/runs/",
    "/sweeps/",
    "/mlartifacts/",
    "/mlflow.db*",
    "checkpoints/*/*.safetensors",
    "metrics.jsonl",
]


def runtime_env_for(config: Config) -> dict[str, Any]:
    """The working folder, and imported code that is neither in it nor installed, for actors.

    Call it once the environment has been built here, so that its modules are loaded. Actors
    inherit what a job or the caller's `ray.init` has uploaded already.
    """
    context = ray.get_runtime_context()
    if is_private() or context.runtime_env.working_dir() or context.get_actor_id():
        return {}
    modules = _uninstalled_modules()
    if not modules and not callable(config.env):
        return {}
    folder = Path.cwd()
    elsewhere = [str(module) for module in modules if module.parent != folder]
    runtime_env = {
        "working_dir": str(folder),
        "py_modules": [*context.runtime_env.py_modules(), *elsewhere],
        "excludes": RESULTS,
    }
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for upload in (upload_working_dir_if_needed, upload_py_modules_if_needed):
                runtime_env = upload(runtime_env, include_gitignore=True, scratch_dir=scratch)
    except RuntimeEnvSetupError as error:
        raise InputError(
            f"{folder} cannot be sent to the cluster; list its large files in .rayignore. "
            f"{error.error_message}"
        ) from None
    return runtime_env


@contextmanager
def connected_with_code(config: Config) -> Iterator[None]:
    """For Tune, whose actors take no runtime_env but the one that the driver joined the cluster with."""
    with connected(config.resources.address):
        if not (code := runtime_env_for(config)):
            yield
            return
    with connected(config.resources.address, code):
        yield


def _uninstalled_modules() -> list[Path]:
    """The file or folder of each loaded top-level module that is no part of the Python installation."""
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    found: set[str] = set()
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__spec__", None)
        if "." in name or name in ("__main__", "sparring") or spec is None:
            continue
        found.update(spec.submodule_search_locations or ([spec.origin] if spec.has_location else []))
    paths = (Path(path) for path in sorted(found))
    return [
        path
        for path in paths
        if (path.is_dir() or path.suffix == ".py") and not any(map(path.is_relative_to, installed))
    ]
