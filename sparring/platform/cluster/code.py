"""Sends the user's code to nodes that share no disk with the driver."""

import os
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray._private import ray_constants
from ray._private.runtime_env.packaging import pin_runtime_env_uri

from sparring.imports import SENT_CODE
from sparring.platform.cluster.connection import connected, is_private
from sparring.platform.cluster.package import Package
from sparring.platform.config import Config

RESULTS = [
    "/runs/",
    "/sweeps/",
    "/mlartifacts/",
    "/mlflow.db*",
    "checkpoints/*/*.safetensors",
    "metrics.jsonl",
]
MOST_NEIGHBOUR_BYTES = 64 * 2**20
"""A module outside the working folder takes its folder along, for its data, if that is no larger."""
PIN_SECONDS = 120


def runtime_env_for(config: Config) -> dict[str, Any]:
    """The working folder, and imported code that is neither in it nor installed, for actors.

    Call it once the environment has been built here, so that its modules are loaded. Actors
    inherit what a job or the caller's `ray.init` has uploaded already.
    """
    context = ray.get_runtime_context()
    if is_private() or context.runtime_env.working_dir() or context.get_actor_id():
        return {}
    modules = _uninstalled_modules()
    names_a_file = any(
        isinstance(each, str | Path) and os.path.exists(each) for each in config.env_args.values()
    )
    if not (modules or names_a_file or callable(config.env)):
        return {}
    folder = Package(Path.cwd(), [*ray_constants.get_runtime_env_default_excludes(), *RESULTS])
    within = [module for module in modules if module in folder.sizes]
    # Actors start in their copy of the working folder, so these are found there, beside their data.
    path = {str(module.parent.relative_to(folder.path)): None for module in within}
    inherited = context.runtime_env.env_vars().get("PYTHONPATH")
    runtime_env: dict[str, Any] = {
        "working_dir": folder.upload(),
        "env_vars": {"PYTHONPATH": os.pathsep.join(filter(None, [*path, inherited])), SENT_CODE: "1"},
    }
    elsewhere = {each.path: each for each in map(_package_for, sorted({*modules} - {*within}))}
    if uris := [*context.runtime_env.py_modules(), *(each.upload() for each in elsewhere.values())]:
        runtime_env["py_modules"] = uris  # an empty list would kill every worker
    return runtime_env


def _package_for(module: Path) -> Package:
    if module.is_dir():
        return Package(module, [], keeps_its_name=True)
    if not Path.home().is_relative_to(module.parent) and not module.is_relative_to(Path.cwd()):
        neighbours = Package(module.parent, [".?*", *RESULTS])
        if neighbours.holds_at_most(MOST_NEIGHBOUR_BYTES) and module in neighbours.sizes:
            return neighbours
    return Package(module, [])


@contextmanager
def keeping(runtime_env: dict[str, Any]) -> Iterator[None]:
    """Ray drops an upload after ten minutes, and a node that joins later could not start an actor."""

    def keep_pinning() -> None:
        while not finished.wait(PIN_SECONDS) and ray.is_initialized():
            for uri in [runtime_env["working_dir"], *runtime_env.get("py_modules", [])]:
                pin_runtime_env_uri(uri)

    if not runtime_env:
        yield
        return
    finished, thread = threading.Event(), threading.Thread(target=keep_pinning, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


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
    paths = (Path(path).absolute() for path in sorted(found))
    return [
        path
        for path in paths
        if (path.is_dir() or path.suffix == ".py") and not any(map(path.is_relative_to, installed))
    ]
