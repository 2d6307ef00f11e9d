"""Hangs, exits and crashes of an environment, and signals to the command."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.programs import PROGRAMS

TIMED_OUT = "did not return within 1 seconds (resources.env_timeout)"

pytestmark = pytest.mark.processes


class Outcome(NamedTuple):
    status: int
    output: str
    folder: Path

    @property
    def run_status(self):
        about = self.folder / "run" / "run.json"
        return json.loads(about.read_text())["status"] if about.exists() else None


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    done = subprocess.run(
        [sys.executable, "-m", "tests.support.programs"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])},
        stdout=subprocess.PIPE,
        check=True,
    )
    return {
        name: Outcome(status, (folder / name / "out.txt").read_text(), folder / name)
        for name, status in json.loads(done.stdout).items()
    }


@pytest.mark.parametrize(
    ("name", "causes", "run_status"),
    [
        ("sys.exit", ["called sys.exit(0)", "in step"], "FAILED"),
        ("os._exit", ["status 0, by os._exit"], "FAILED"),
        ("segfault", ["SIGSEGV", "in step"], "FAILED"),
        ("deadlock", [TIMED_OUT, "pthread_mutex_lock"], "FAILED"),
        ("deadlock with the GIL", [TIMED_OUT, "pthread_mutex_lock"], "FAILED"),
        ("abort in the constructor", ["SIGABRT", "in __init__"], None),
        ("exit on import", ["Importing mine called sys.exit(0)"], None),
        ("evaluate", [TIMED_OUT], "FINISHED"),
        ("record", [f"Troubled.render {TIMED_OUT}"], "FINISHED"),
    ],
)
def test_a_command_whose_environment_dies_ends_with_1_and_the_cause(outcomes, name, causes, run_status):
    outcome = outcomes[f"command: {name}"]
    assert (outcome.status, outcome.run_status) == (1, run_status), outcome.output
    assert all(cause in outcome.output for cause in causes), outcome.output
    assert ("by os._exit" in outcome.output) == (name == "os._exit")


def test_mlflow_hears_of_a_crash(outcomes):
    outcome = outcomes["command: tracked"]
    assert (outcome.status, outcome.run_status) == (1, "FAILED")
    with closing(sqlite3.connect(outcome.folder / "mlflow.db")) as store:
        assert store.execute("select status from runs").fetchall() == [("FAILED",)]


@pytest.mark.parametrize(
    ("name", "status", "run_status"),
    [
        ("killed", -9, "RUNNING"),
        ("terminated", 143, "KILLED"),
        ("interrupted", 130, "KILLED"),
        ("suspended", 0, "FINISHED"),
        ("stopped", 0, "FINISHED"),
    ],
)
def test_a_signal_to_the_command_reaches_the_training(outcomes, name, status, run_status):
    """Each program ends only once all of the command's processes have."""
    outcome = outcomes[f"command: {name}"]
    assert (outcome.status, outcome.run_status) == (0, run_status), outcome.output
    assert outcome.output.endswith(f"status {status}\n")


def test_a_command_reads_its_standard_input(outcomes):
    assert outcomes["command: stdin"].output.startswith("typed\n")


@pytest.mark.parametrize(
    "name", [*(name for name in PROGRAMS if name.startswith(("main", "thread"))), "python: compiled method"]
)
def test_a_program_outlives_a_call_that_can_be_interrupted_or_abandoned(outcomes, name):
    outcome = outcomes[name]
    assert outcome.status == 0, outcome.output
    assert outcome.output.startswith("survived: The environment")
    assert TIMED_OUT in outcome.output
    assert outcome.run_status != "RUNNING"


def test_a_call_that_never_lets_go_of_the_gil_ends_the_program(outcomes):
    outcome = outcomes["python: deadlock with the GIL"]
    assert outcome.status == 1
    assert f"step {TIMED_OUT}" in outcome.output


def test_a_crash_in_a_program_shows_where_it_was(outcomes):
    assert "in _strike" in outcomes["python: segfault"].output


@pytest.mark.parametrize("name", ["long update", "debugged"])
def test_only_the_environments_time_counts(outcomes, name):
    assert outcomes[f"python: {name}"].output.endswith("steps 128\n")
