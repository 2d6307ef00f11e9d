import csv
import json
import signal
import subprocess
from pathlib import Path
from statistics import fmean

import pytest
from mlflow import MlflowClient

from sparring.platform.runs import RunFolder
from tests.platform.cli.commands import SPARRING, sparring, sparring_json
from tests.platform.tracking.servers import wait_until

PAYS = """
import os
import time

import gymnasium


class Pays(gymnasium.Env):
    '''Every episode is one step that pays `amount`, and a little by chance.'''

    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, amount, breaks=False, wait=0):
        self.amount, self.breaks, self.wait, self.steps = amount, breaks, wait, 0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.steps += 1
        assert not (self.breaks and self.steps > 200), "the user's own bug"
        if self.steps > 300 and os.path.exists("die"):
            os.remove("die")
            os.kill(os.getpid(), 9)
        time.sleep(0.02 if os.path.exists("slowly") else self.wait)
        return 0, self.amount + self.np_random.uniform(0, 0.1), True, False, {}
"""
BASE = {
    "env": "pays:Pays",
    "algorithm": {"name": "a2c", "batch": 20},
    "model": {"hidden": [4]},
    "resources": {"envs_per_runner": 1},
    "evaluation": {"episodes": 0},
    "stop": {"steps": 400},
}


def write(sweep, **keys):
    Path("pays.py").write_text(PAYS)
    Path("sweep.json").write_text(json.dumps(BASE | keys | {"sweep": sweep}))


def test_an_interrupted_sweep_goes_on_and_reports_across_seeds(tmp_path):
    variants = {"poor": {"env_args.amount": 1}, "rich/er": {"env_args.amount": 5}}
    write({"seeds": 2, "variants": variants})
    Path("slowly").touch()
    with subprocess.Popen([*SPARRING, "sweep", "sweep.json", "--json"], stdout=subprocess.PIPE) as process:
        try:
            wait_until(lambda: any(file.stat().st_size for file in tmp_path.rglob("metrics.jsonl")))
        finally:
            process.send_signal(signal.SIGTERM)
        interrupted = json.loads(process.communicate()[0])
    assert process.returncode == 143
    begun = next(RunFolder.open(run["run"]) for run in interrupted["runs"] if run["steps"])
    before = begun.history()
    assert next(begun.checkpoints.whole()).steps == before[-1]["steps"] < 400

    Path("slowly").unlink()
    summary = sparring_json("sweep", "sweep.json")
    assert begun.history()[: len(before)] == before
    with open(summary["csv"]) as file:
        rich, poor = csv.DictReader(file)
    finals = [RunFolder.open(run["run"]).history()[-1]["return"]["agent"] for run in summary["runs"]]
    assert (rich["variant"], rich["seeds"], float(rich["mean"])) == ("rich/er", "2", fmean(finals[2:]))
    assert float(poor["high"]) - float(poor["low"]) == pytest.approx(
        12.706 * abs(finals[0] - finals[1]), 1e-3
    )
    assert finals == pytest.approx([1.05, 1.05, 5.05, 5.05], abs=0.02)
    assert Path(summary["plot"]).read_bytes().startswith(b"\x89PNG")

    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    parent = client.get_run(summary["mlflow_run_id"])
    runs = client.search_runs([parent.info.experiment_id])
    assert (
        [run.data.tags.get("mlflow.parentRunId") for run in runs].count(parent.info.run_id)
        == len(runs) - 1
        == 4
    )
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert "results.png" in [file.path for file in client.list_artifacts(parent.info.run_id)]


def test_a_search_stops_the_hopeless_and_outlasts_a_failure_and_a_kill():
    points = [{"amount": 9, "breaks": True}, {"amount": 10}, {"amount": 1, "wait": 0.02}]
    search = {"samples": 1, "early_stopping": True, "space": {"env_args": {"grid": points}}}
    write({"seeds": 1, "parallel": 1, "search": search}, tracking=False, output="out")
    Path("die").touch()
    done = sparring("sweep", "sweep.json", status=1)
    assert not Path("die").exists()
    assert "the user's own bug" in done.stderr
    with open("out/runs.csv") as file:
        runs = list(csv.DictReader(file))
    assert [run["state"] for run in runs] == ["failed", "finished", "stopped early"]
    assert int(runs[2]["steps"]) < 400
    assert '{"amount":10}' in done.stdout.splitlines()[1]
