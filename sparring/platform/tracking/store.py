"""Which MLflow store a config means, and a client for it with short time-outs and no telemetry."""

from __future__ import annotations

import itertools
import logging
import os
import re
import sqlite3
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from filelock import FileLock

from sparring.paths import exists
from sparring.platform.config import Tracking
from sparring.platform.config.credentials import hide, masked_uri, redacted, without_credentials
from sparring.platform.runs.places import home
from sparring.platform.runs.storage import write_atomically
from sparring.platform.tracking.database import ARTIFACTS, follow_move, holds_run

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SQLITE = "sqlite:///"
QUIET = {
    "MLFLOW_UV_AUTO_DETECT": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # it would print the credentials
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}
_SECRET_VARIABLE = re.compile(r"(MLFLOW|DATABRICKS|AWS|AZURE)_\w*(TOKEN|PASSWORD|SECRET|ACCESS_KEY)")
_LONGEST_REASON = 500


def store_uri(tracking: Tracking | None = None) -> str:
    """With its credentials. A saved config has none, so MLFLOW_TRACKING_URI may supply them."""
    configured, inherited = tracking and tracking.uri, os.environ.get("MLFLOW_TRACKING_URI", "")
    uri = inherited if not configured or configured == without_credentials(inherited) else configured
    if uri and not uri.startswith(_SQLITE):
        return uri
    file, separator, options = (uri.removeprefix(_SQLITE) or "mlflow.db").partition("?")
    absolute = os.path.abspath(home() / os.path.expanduser(unquote(file)))
    return _sqlite_uri(Path(absolute)) + separator + options


def sqlite_file(uri: str) -> Path | None:
    return Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0])) if uri.startswith(_SQLITE) else None


def store_near(uri: str, run_folder: str, run_id: str) -> str | None:
    """Where a run's SQLite store is now: it may have been moved or copied, together with the run."""
    file = sqlite_file(uri)
    assert file
    _, separator, options = uri.partition("?")
    folders = [*Path(run_folder).parents, home()] if os.path.isabs(run_folder) else [home()]
    for depth, folder in itertools.product(range(1, len(file.parts)), folders):
        candidate = folder.joinpath(*file.parts[-depth:])
        if os.path.isfile(candidate) and (candidate == file or holds_run(candidate, run_id)):
            return _sqlite_uri(candidate) + separator + options
    return uri if exists(file) else None


def artifact_root(uri: str) -> str | None:
    """A server keeps artifacts itself. Those of a bare database go beside it."""
    if uri.startswith(("http", "databricks")):
        return None
    file = sqlite_file(uri)
    return ((file.parent if file else home()) / ARTIFACTS).as_uri()


def configure_mlflow() -> None:
    """Before it is imported."""
    for name, value in (QUIET | IMPATIENT).items():
        os.environ.setdefault(name, value)


def connect(uri: str) -> MlflowClient:
    configure_mlflow()
    from mlflow import MlflowClient

    if (file := sqlite_file(uri)) and not exists(file):
        _create_database(file)
    client = MlflowClient(uri)
    if file:
        follow_move(file)
    return client


def _create_database(file: Path) -> None:
    """MLflow's own creation fails in two processes at once, and a kill leaves it half done."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from sqlalchemy import Engine, event

    def skip_syncs(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA synchronous = OFF")  # the migrations would wait seconds for the disk

    logging.getLogger("mlflow.store.db").setLevel(logging.WARNING)
    with FileLock(f"{file}.lock"), tempfile.TemporaryDirectory() as scratch:
        if not exists(file):
            new = Path(scratch, "mlflow.db")
            event.listen(Engine, "connect", skip_syncs)
            try:
                SqlAlchemyStore(_sqlite_uri(new), artifact_root(_sqlite_uri(file))).engine.dispose()
            finally:
                event.remove(Engine, "connect", skip_syncs)
            write_atomically(file, new.read_bytes())


def _sqlite_uri(file: Path) -> str:
    return _SQLITE + "".join(quote(char) if char in "%?#" else char for char in str(file))


def explain(error: BaseException, uri: str = "") -> str:
    """The root of a failure, in a line, without the secrets that a server or driver may repeat."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    masked_uri(uri)  # which notes its secrets
    for name in filter(_SECRET_VARIABLE.fullmatch, os.environ):
        hide(os.environ[name])
    reason = " ".join(redacted(str(error)).split()) or type(error).__name__
    return reason[:_LONGEST_REASON].rstrip(".") + "."


def is_missing(error: BaseException) -> bool:
    """Only this answer means that there is no such thing. Any other leaves it unknown."""
    return getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST"
