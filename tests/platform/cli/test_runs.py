"""Real runs, through the commands and through `import sparring`."""

import json
import os
import resource
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import gymnasium
import mlflow
import numpy as np
import pandas as pd
import pytest

import sparring as api
from sparring.platform.cli import main
from sparring.platform.runs import RunFolder, locks

pytestmark = pytest.mark.processes

SPARRING = [sys.executable, "-m", "sparring"]
NOISY_ENV = """
import atexit
import os

import gymnasium

print("imported")
atexit.register(print, "exiting")


class Failing(gymnasium.Wrapper):
    def step(self, action):
        self.steps = getattr(self, "steps", 0) + 1
        if self.steps > 300:
            raise ZeroDivisionError("the user's own bug, with " + self.password)
        return super().step(action)


def make(fail=False, password=""):
    os.write(1, b"from native code\\n")
    env = gymnasium.make("CartPole-v1")
    Failing.password = password
    return Failing(env) if fail else env
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "noisy.py").write_text(NOISY_ENV)
    return folder


@pytest.fixture(scope="module")
def trained(sparring_command, project):
    done = sparring_command(
        "train", "env=noisy:make", "stop.steps=3000", "evaluation.episodes=7", "--json", cwd=project
    )
    return json.loads(done.stdout), done.stderr


@pytest.fixture
def client(project, trained, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{project}/mlflow.db")
    return mlflow.MlflowClient()


def test_train_prints_one_object_and_only_its_own_progress(project, trained):
    summary, stderr = trained
    assert {"episodes", "updates", "seconds", "steps_per_second"} <= summary.keys()
    assert (summary["steps"] >= 3000, summary["return"]["agent"] > 8) == (True, True)
    assert Path(summary["run"]).parent == project / "runs"
    ours = [line for line in stderr.splitlines() if line not in ("imported", "from native code", "exiting")]
    assert ours[:2] == [f"run: {summary['run']}", f"mlflow: sqlite:///{project}/mlflow.db"]
    assert all(" steps " in line for line in ours[2:])


def test_mlflow_has_the_runs_curve(trained, client):
    summary, _ = trained
    history = RunFolder.open(summary["run"]).history()
    logged = client.get_metric_history(summary["mlflow_run_id"], "return/agent")
    assert {p.step: p.value for p in logged} == {
        r["steps"]: r["return"]["agent"] for r in history if r["return"]
    }
    assert client.get_run(summary["mlflow_run_id"]).info.status == "FINISHED"


def test_the_registry_takes_the_policy_and_it_acts_as_the_original(trained, client):
    run_id = trained[0]["mlflow_run_id"]
    version = mlflow.register_model(f"runs:/{run_id}/policy", "pole").version
    model = mlflow.pyfunc.load_model(f"models:/pole/{version}")
    observations = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
    policy = api.load(f"runs:/{run_id}")
    expected = [policy.act(observation, greedy=True) for observation in observations]
    assert set(expected) == {0, 1}
    for batch in (observations, pd.DataFrame(observations)):
        assert model.predict(batch, params={"greedy": True}).tolist() == expected


def test_load_needs_no_ray_mlflow_or_environment(trained):
    script = (
        "import sys, sparring; sparring.load(sys.argv[1]).act([0, 0, 0, 0])\n"
        "assert not {'ray', 'mlflow', 'gymnasium', 'noisy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, trained[0]["run"]], check=True)


def test_evaluate_takes_the_runs_defaults_and_another_environment(sparring_command, trained):
    another = ["env=CartPole-v1", "env_args.max_episode_steps=5"]
    result = json.loads(sparring_command("evaluate", trained[0]["run"], *another, "--json").stdout)
    assert (result["episodes"], result["return"], result["interval"]) == (7, {"agent": 5}, {"agent": [5, 5]})


def test_a_users_exception_keeps_its_traceback_but_no_secret(sparring_command, project, client):
    keys = ["env_args.fail=true", "env_args.password=hunter2", "resources.envs_per_runner=1", "output=failed"]
    done = sparring_command("train", "env=noisy:make", *keys, "--json", cwd=project, status=1)
    assert (done.stdout, "noisy.py" in done.stderr, "the user's own bug" in done.stderr) == ("", True, True)
    assert ("with <secret>" in done.stderr, "hunter2" in done.stderr) == (True, False)
    (logged,) = client.search_runs(["1"], "run_name = 'failed'")
    assert logged.info.status == "FAILED"


def test_a_run_goes_on_in_one_mlflow_run_after_a_kill_and_a_sigterm(
    capfd, wait_until, project, trained, tmp_path
):
    client, folder = mlflow.MlflowClient(f"sqlite:///{project}/mlflow.db"), tmp_path / "game"

    def stop_when_running(arguments, cwd, signal_number):
        with subprocess.Popen([*SPARRING, *arguments], cwd=cwd, stdout=subprocess.PIPE, text=True) as process:
            try:
                wait_until(
                    lambda: (folder / "mlflow.json").exists() and list(folder.glob("*/*/manifest.json"))
                )
                run_id = json.loads((folder / "mlflow.json").read_text())["run_id"]
                wait_until(lambda: client.get_run(run_id).info.status == "RUNNING")
            finally:
                process.send_signal(signal_number)
            out = process.communicate()[0]
        ending = "KILLED" if signal_number == signal.SIGTERM else "FAILED"
        wait_until(lambda: client.get_run(run_id).info.status == ending)
        return process.returncode, out, run_id

    keys = ["env=tic-tac-toe", "stop.seconds=600", "checkpoint.every_seconds=0.2", "algorithm.compile=false"]
    _, _, run_id = stop_when_running(["train", *keys, f"output={folder}"], project, signal.SIGKILL)
    status, out, _ = stop_when_running(["resume", "game"], tmp_path, signal.SIGTERM)
    assert (status, run_id in out, os.listdir(tmp_path)) == (143, True, ["game"])
    capfd.readouterr()
    with pytest.raises(SystemExit, match="0"):
        main(["evaluate", str(folder), "--against", "random", "--episodes", "10", "--greedy"])
    scored = capfd.readouterr().out
    assert all(word in scored for word in ("against random", "wins", "95% interval"))


def test_a_full_disk_is_a_plain_line(capsys):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(SystemExit, match="1"):
            main(["train", "env=CartPole-v1", "model.hidden=[512,512]", "stop.steps=1", "tracking=false"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert capsys.readouterr().err.splitlines()[-1].startswith("Cannot write: File too large.")


def test_a_run_made_from_a_lambda_acts_and_asks_for_its_environment_again(monkeypatch):
    monkeypatch.setattr(locks, "RENEW_SECONDS", 0.2)
    keys = {"env": lambda: gymnasium.make("CartPole-v1")}
    run = api.train(stop={"steps": 500}, tracking=False, output=f"memory://{uuid.uuid4()}", **keys)
    assert api.load(run.path).act(np.zeros(4)) in (0, 1)
    with pytest.raises(api.InputError, match="env was a Python object"):
        api.resume(run.path)
    longer = api.resume(run.path, stop={"steps": run.summary["steps"] + 1}, **keys)
    assert longer.history[:-1] == run.history
