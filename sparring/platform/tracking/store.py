"""Which MLflow store a config means, and a client for it that gives up quickly and reports to no one."""

from __future__ import annotations

import logging
import os
import sqlite3
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from filelock import FileLock

from sparring.platform.config import Tracking
from sparring.platform.config.credentials import without_credentials
from sparring.platform.runs.places import home
from sparring.platform.runs.storage import write_atomically
from sparring.platform.tracking.job import ID_TAG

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


def artifact_root(uri: str) -> str | None:
    """A server keeps artifacts itself. Those of a bare database go beside it."""
    if uri.startswith(("http", "databricks")):
        return None
    file = sqlite_file(uri)
    return ((file.parent if file else home()) / "mlartifacts").as_uri()


def configure_mlflow() -> None:
    """Before it is imported."""
    for name, value in (QUIET | IMPATIENT).items():
        os.environ.setdefault(name, value)


def connect(uri: str) -> MlflowClient:
    configure_mlflow()
    from mlflow import MlflowClient

    if (file := sqlite_file(uri)) and not file.exists():
        _create_database(file)
    return MlflowClient(uri)


def _create_database(file: Path) -> None:
    """MLflow's own creation fails in two processes at once, and a kill leaves it half done."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from sqlalchemy import Engine, event

    def skip_syncs(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA synchronous = OFF")  # the migrations would wait seconds for the disk

    logging.getLogger("mlflow.store.db").setLevel(logging.WARNING)
    with FileLock(f"{file}.lock"), tempfile.TemporaryDirectory() as scratch:
        if not file.exists():
            new = Path(scratch, "mlflow.db")
            event.listen(Engine, "connect", skip_syncs)
            try:
                SqlAlchemyStore(_sqlite_uri(new), artifact_root(_sqlite_uri(file))).engine.dispose()
            finally:
                event.remove(Engine, "connect", skip_syncs)
            write_atomically(file, new.read_bytes())


def _sqlite_uri(file: Path) -> str:
    return _SQLITE + "".join(quote(char) if char in "%?#" else char for char in str(file))


def explain(error: BaseException) -> str:
    """The root of a failure, in a line."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    reason = str(error).strip().partition("\n")[0][:200] or type(error).__name__
    return without_credentials(reason).rstrip(".") + "."


def open_run(client: MlflowClient, experiment: str, name: str, tags: dict[str, str], created: float) -> str:
    """The id of the run with these tags' identity, which is created if there is none."""
    from mlflow.exceptions import MlflowException

    if client.get_experiment_by_name(experiment) is None:
        with suppress(MlflowException):  # another run may have been quicker
            client.create_experiment(experiment, artifact_root(client.tracking_uri))
    found = client.get_experiment_by_name(experiment)
    if found is None:
        raise MlflowException(f"The experiment {experiment} cannot be created")
    if found.lifecycle_stage == "deleted":  # it keeps its name until it is purged
        client.restore_experiment(found.experiment_id)
    runs = client.search_runs([found.experiment_id], f"tags.`{ID_TAG}` = '{tags[ID_TAG]}'")
    run = runs[0] if runs else client.create_run(found.experiment_id, int(created * 1000), tags, name)
    return str(run.info.run_id)
