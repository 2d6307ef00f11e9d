"""`sparring ui` and `sparring sync`."""

from __future__ import annotations

import os
import socket
import sys
from typing import Annotated

import typer

from sparring.errors import InputError
from sparring.platform.cli.options import AsJson, Assignments, RunName
from sparring.platform.cli.output import Output, table
from sparring.platform.config.building import build_config
from sparring.platform.config.credentials import without_credentials
from sparring.platform.config.loader import override, read_source
from sparring.platform.loading import find_run
from sparring.platform.tracking import Tracker, store_of, store_uri
from sparring.platform.tracking.store import QUIET, artifact_root, connect
from sparring.platform.tracking.tracker import check_tracking

_HOST = "127.0.0.1"
_MOST_LINKS = 10
_SERVER = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",  # it logs an error for each picture that it shows
    "PYTHONWARNINGS": "ignore",
}


def ui(port: Annotated[int, typer.Option(min=1, max=65535, help=f"On {_HOST}.")] = 5000) -> None:
    """Show MLflow's pages for the default store."""
    uri = store_uri()
    artifacts = artifact_root(uri)
    if artifacts is None:
        print(f"MLFLOW_TRACKING_URI names a server, which has its own pages: {without_credentials(uri)}")
        return
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise InputError(f"Cannot use port {port}: {os.strerror(error.errno or 0)}. Try --port.") from None
    print(f"Showing {without_credentials(uri)} at http://{_HOST}:{port}", flush=True)
    print('Runs are under "Model training", at the top left. These lead straight to them:\n')
    experiments = connect(uri).search_experiments(max_results=_MOST_LINKS, order_by=["last_update_time DESC"])
    Output(False).result(
        {},
        table((each.name, f"http://{_HOST}:{port}/{_runs_page(each.experiment_id)}") for each in experiments),
    )
    stores = dict.fromkeys(["MLFLOW_BACKEND_STORE_URI", "MLFLOW_REGISTRY_STORE_URI"], uri)
    server = ["server", "--host", _HOST, "--port", str(port), "--workers", "1"]
    server += [
        "--default-artifact-root",
        artifacts,
        "--no-serve-artifacts",
        "--uvicorn-opts=--log-level=warning",
    ]
    os.execve(
        sys.executable, [sys.executable, "-m", "mlflow", *server], QUIET | _SERVER | os.environ | stores
    )


def _runs_page(experiment_id: str) -> str:
    """MLflow's own links open an experiment's traces, of which there are none."""
    return f"#/experiments/{experiment_id}/runs?workflowType=machine_learning"


def sync(run: RunName, assignments: Assignments = None, as_json: AsJson = False) -> None:
    """Send MLflow whatever it lacks of a run. tracking.uri=URI picks another store."""
    output = Output(as_json)
    folder = find_run(run)
    table_of_keys = read_source(folder.config)
    config = build_config(
        override(table_of_keys | {"tracking": table_of_keys["tracking"] or {}}, assignments or [])
    )
    check_tracking(config)
    if not config.tracking:
        raise InputError("There is nowhere to send the run with tracking=false.")
    with folder.lock():
        tracker = Tracker(config, folder)
        complete = tracker.catch_up()
        run_id = tracker.run_id
    if not complete:
        raise typer.Exit(1)
    store = without_credentials(store_of(config.tracking, folder))
    output.result(
        {"run": folder.path, "mlflow_run_id": run_id}, table([("mlflow", store), ("mlflow run", str(run_id))])
    )
