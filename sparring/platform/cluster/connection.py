"""This process's one connection to Ray, shared by everything that needs it."""

import faulthandler
import logging
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import ray
from ray._common.network_utils import parse_address
from ray._common.utils import get_default_ray_temp_dir
from ray._private import ray_constants
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.node import Node
from ray.exceptions import AuthenticationError
from ray.experimental import internal_kv

from sparring.caches import provide_ray_token
from sparring.errors import InputError
from sparring.isolation import in_main_thread

CONNECT_SECONDS = 5
PRIVATE_MARK = "sparring_private"
LONGEST_TEMP_FOLDER = 38
"""A Unix socket's path holds 103 bytes or more, of which Ray needs up to 65 below its folder."""
SHORT_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")


@dataclass
class _Connection:
    users: int = 0
    ours: ExitStack = field(default_factory=ExitStack)
    """Shuts down a connection that was made here."""


_connection = _Connection()
_lock = threading.Lock()


def is_private() -> bool:
    """Whether the Ray in use is one that `connected` started on this machine. Actors can ask too."""
    return ray.is_initialized() and PRIVATE_MARK in ray.cluster_resources()


@contextmanager
def connected(address: str | None = None, runtime_env: dict[str, Any] | None = None) -> Iterator[None]:
    """Use the Ray that is already initialised, else join the named one, else start a private one.

    A connection made here ends when its last user leaves.
    """
    with _lock:
        if not ray.is_initialized():
            address = _cluster_address(address)
            with ExitStack() as stack, _keeping_sigterm_handler():
                if not faulthandler.is_enabled():  # ray.init enables it
                    stack.callback(faulthandler.disable)
                if address:
                    _join(address, runtime_env)
                else:
                    _start_private(stack.enter_context(_short_temp_folder()))
                stack.callback(_shut_down)
                _connection.ours.push(stack.pop_all())
        _connection.users += 1
    try:
        yield
    finally:
        with _lock:
            _connection.users -= 1
            if not _connection.users:
                _connection.ours.close()


def _shut_down() -> None:
    """Tune moves the names from `register_env` into the cluster, so they would be lost with it."""
    tune = sys.modules.get("ray.tune.registry")
    if tune is None or not ray.is_initialized():
        ray.shutdown()
        return
    registry = tune._global_registry
    try:
        kept = {
            (kind, name): internal_kv._internal_kv_get(tune._make_key(registry.prefix, kind, name))
            for kind, name in registry._registered
            if kind == tune.ENV_CREATOR
        }
    finally:
        ray.shutdown()
    registry._to_flush.update({key: creator for key, creator in kept.items() if creator})
    registry._prefix = None  # the job's id, which the next connection changes


def loopback_only() -> AbstractContextManager[object]:
    """Within it, Ray takes 127.0.0.1 for this machine's address."""
    return patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False)


@contextmanager
def kept_private() -> Iterator[None]:
    """A Ray head started within listens only on 127.0.0.1, and contacts nothing."""
    settings = {
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    # With no dashboard, Ray's API server holds only its usage reporter, which asks the cloud
    # metadata services where it runs even when reports are off. No setting leaves it out.
    with loopback_only(), patch.dict(os.environ, settings), patch.object(Node, "start_api_server"):
        yield


def _cluster_address(address: str | None) -> str | None:
    """The cluster to join, if any. A Ray job finds its own in RAY_ADDRESS."""
    address = address or os.environ.get(ray_constants.RAY_ADDRESS_ENVIRONMENT_VARIABLE)
    return None if address in (None, "", "local") else address


@contextmanager
def _keeping_sigterm_handler() -> Iterator[None]:
    """`ray.init` installs two of its own: one exits at once, and a native one reports a crash."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and in_main_thread():
            signal.signal(signal.SIGTERM, handler)


@contextmanager
def _short_temp_folder() -> Iterator[str]:
    """Ray's folder in RAY_TMPDIR or TMPDIR, through a link if its path is too long for sockets."""
    folder = os.path.abspath(get_default_ray_temp_dir())
    if len(os.fsencode(folder)) <= LONGEST_TEMP_FOLDER:
        yield folder
        return
    os.makedirs(folder, exist_ok=True)
    if writable := next((each for each in SHORT_FOLDERS if os.access(each, os.W_OK)), None):
        with tempfile.TemporaryDirectory(prefix="sparring-", dir=writable) as short:
            os.symlink(folder, f"{short}/ray")
            yield f"{short}/ray"
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield f"/proc/{os.getpid()}/fd/{descriptor}"
    finally:
        os.close(descriptor)


def _start_private(temp_folder: str) -> None:
    provide_ray_token()
    with _stderr_dropped():  # on first use, native code announces the token that it made
        ensure_token_if_auth_enabled()
    with kept_private():
        ray.init(
            address="local",
            include_dashboard=False,
            resources={PRIVATE_MARK: 1},
            logging_level=logging.ERROR,
            _temp_dir=temp_folder,
        )


@contextmanager
def _stderr_dropped() -> Iterator[None]:
    with open(os.dup(2), "wb") as original, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)


def _join(address: str, runtime_env: dict[str, Any] | None) -> None:
    if address != "auto":
        _check_reachable(address)
    try:
        ray.init(address=address, runtime_env=runtime_env, logging_level=logging.ERROR)
    except (ConnectionError, AuthenticationError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from None


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying for many minutes."""
    host, port = parse_address(address) or ("", "")
    if "://" in address or not port.isdigit():
        raise InputError(
            f'The cluster\'s address must be "auto" or its head\'s host:port, not "{address}". '
            "From a machine outside the cluster, use `ray job submit`."
        )
    try:
        socket.create_connection((host, int(port)), CONNECT_SECONDS).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"No Ray cluster answers at {address} ({error}).") from None
