import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import pytest
from mlflow import MlflowClient

from sparring import train
from sparring.platform.runs import RunFolder

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(600)]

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


@pytest.fixture(scope="module")
def swept(sparring_command, wait_until, tmp_path_factory, private_home):
    """A sweep that was interrupted and then finished, by a user who has never started Ray."""
    folder = tmp_path_factory.mktemp("swept")
    shutil.copy(private_home / "ray_bootstrap_config.yaml", folder)
    with chdir(folder), patch.dict(os.environ, HOME=str(folder)):
        write({"seeds": 2, "variants": {"poor": {"env_args.amount": 1}, "rich/er": {"env_args.amount": 5}}})
        Path("slowly").touch()
        command = [sys.executable, "-m", "sparring", "sweep", "sweep.json", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                wait_until(
                    lambda: process.poll() or any(f.stat().st_size for f in folder.rglob("metrics.jsonl"))
                )
            finally:
                process.send_signal(signal.SIGTERM)
            out, err = process.communicate()
        assert process.returncode == 143, err
        begun = next(RunFolder.open(run["run"]) for run in json.loads(out)["runs"] if run["steps"])
        before = begun.history()
        assert next(begun.checkpoints.whole()).steps == before[-1]["steps"] < 400

        Path("slowly").unlink()
        done = sparring_command("sweep", "sweep.json", "--json")
    assert begun.history()[: len(before)] == before
    return folder, json.loads(done.stdout), err + done.stderr


def test_a_sweep_prints_only_its_own_progress(swept):
    ours = r"sweep: |mlflow: |4 runs, of which|\[\d/4\] |Some runs did not finish"
    assert [line for line in swept[2].splitlines() if not re.match(ours, line)] == []


def test_an_interrupted_sweep_goes_on_and_reports_across_seeds(swept):
    folder, summary, _ = swept
    with open(summary["csv"]) as file:
        rich, poor = csv.DictReader(file)
    finals = [RunFolder.open(run["run"]).history()[-1]["return"]["agent"] for run in summary["runs"]]
    assert (rich["variant"], rich["seeds"], float(rich["mean"])) == ("rich/er", "2", fmean(finals[2:]))
    assert float(poor["high"]) - float(poor["low"]) == pytest.approx(
        12.706 * abs(finals[0] - finals[1]), 1e-3
    )
    assert finals == pytest.approx([1.05, 1.05, 5.05, 5.05], abs=0.02)
    assert Path(summary["plot"]).read_bytes().startswith(b"\x89PNG")

    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    parent = client.get_run(summary["mlflow_run_id"])
    runs = client.search_runs([parent.info.experiment_id])
    assert (
        [run.data.tags.get("mlflow.parentRunId") for run in runs].count(parent.info.run_id)
        == len(runs) - 1
        == 4
    )
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert "results.png" in [file.path for file in client.list_artifacts(parent.info.run_id)]


def test_mlflows_pages_show_a_self_play_run_and_a_sweep(browsing, free_port, serving, swept, capfd):
    folder, summary, _ = swept
    with chdir(folder):
        keys = {
            "stop": {"steps": 1},
            "evaluation": {"episodes": 10, "against": "random"},
            "algorithm.compile": False,
        }
        game = train("tic-tac-toe", **keys).summary["mlflow_run_id"]
    port = free_port()
    with serving(["sparring", "ui"], port, folder), browsing(port) as page:
        printed = "".join(capfd.readouterr())
        links = dict(re.findall(r"^(\S+) +(http\S+)$", printed, re.MULTILINE))

        page.goto(links["tic-tac-toe"])
        page.get_by_role("link", name="tic-tac-toe-soft-q-").click()
        page.get_by_role("tab", name="Model metrics").click()
        page.locator(".js-plotly-plot").first.wait_for()
        sections = dict(re.findall(r"^([\w/]+)\s*\((\d+)\)$", page.inner_text("body"), re.MULTILINE))
        assert {"return", "evaluation/score", "learning", "progress"} <= sections.keys()
        assert sections.pop("time") == "5"
        assert sum(map(int, sections.values())) <= 20
        page.goto(f"{page.url.partition(game)[0]}{game}/artifacts/pictures/episode.gif")
        page.wait_for_function("[...document.images].some(image => image.naturalWidth == 360)")

        page.goto(links["sweep"])
        page.locator(".ag-row").get_by_role("link", name="sweep", exact=True).click()
        best = page.get_by_role("row").filter(has_text="rich/er").first
        assert f"{summary['results'][0]['mean']:.3g}" in best.inner_text()
        page.goto(links["sweep"])
        page.locator(".ag-row button[data-component-id*=runnamecellrenderer]").click()  # the +
        page.get_by_role("link", name="poor/seed-1").wait_for()
        page.locator(".ag-header input[type=checkbox]").first.click()
        page.get_by_role("button", name="Compare", exact=True).click()
        amounts = page.get_by_role("row").filter(has_text="env_args.amount").inner_text()
        assert sorted(re.findall(r"\d", amounts)) == ["1", "1", "5", "5"]
    assert capfd.readouterr() == ("", "")


def test_a_search_stops_the_hopeless_and_outlasts_a_failure_and_a_kill(sparring_command):
    points = [{"amount": 9, "breaks": True}, {"amount": 10}, {"amount": 1, "wait": 0.02}]
    search = {"samples": 1, "early_stopping": True, "space": {"env_args": {"grid": points}}}
    write({"seeds": 1, "parallel": 1, "search": search}, tracking=False, output="out")
    Path("die").touch()
    done = sparring_command("sweep", "sweep.json", status=1)
    assert not Path("die").exists()
    assert "the user's own bug" in done.stderr
    with open("out/runs.csv") as file:
        runs = list(csv.DictReader(file))
    assert [run["state"] for run in runs] == ["failed", "finished", "stopped early"]
    assert int(runs[2]["steps"]) < 400
    assert '{"amount":10}' in done.stdout.splitlines()[1]
