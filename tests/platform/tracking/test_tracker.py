import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from mlflow import MlflowClient

from sparring.errors import InputError
from sparring.platform.config import load_config
from sparring.platform.loading import find_policy, find_run
from sparring.platform.loading.mlflow_runs import download_policy
from sparring.platform.runs import RunFolder
from sparring.platform.tracking import Tracker, head_start, store_uri
from sparring.platform.tracking.tracker import link_of

pytestmark = pytest.mark.processes

STATUSES = ["FINISHED", "FINISHED", "FAILED", "KILLED"]


def begin(**keys):
    config = load_config({"env": "CartPole-v1"}, keys)
    run = RunFolder.create(config)
    tracker = Tracker(config, run)
    tracker.start()
    return run, tracker


def log(run, *all_steps):
    for steps in all_steps:
        run.append_metrics({"steps": steps, "seconds": steps / 10, "return": {"agent": 2.0 * steps}})


def policy_of(run):
    with run.checkpoint(1, keep=1) as folder:
        (folder / "policy.json").write_text(run.path)
        (folder / "replay.safetensors").write_text("large")
    return run.newest_checkpoint()


def curve(client, run_id):
    return sorted((point.step, point.value) for point in client.get_metric_history(run_id, "return/agent"))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A new default store, in an awkward folder, on which four runs start at once."""
    folder = tmp_path_factory.mktemp("store") / "my 100% é"
    folder.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        started = [begin(seed=seed, tracking={"tags": {"team": "red"}}) for seed in range(4)]
        for run, _ in started:
            log(run, 1, 2, 3)
        with ThreadPoolExecutor(4) as pool:
            for (run, tracker), status in zip(started, STATUSES, strict=True):
                pool.submit(tracker.finish, status, policy_of(run))
        return folder, store_uri(), started


def test_four_runs_on_a_new_store_are_all_logged(store):
    folder, uri, started = store
    assert {name for name in os.listdir(folder) if ".lock" not in name} == {
        "mlflow.db",
        "mlartifacts",
        "runs",
    }
    client = MlflowClient(uri)
    for seed, (run, tracker) in enumerate(started):
        logged = client.get_run(tracker.run_id)
        assert (logged.info.status, logged.info.run_name) == (STATUSES[seed], Path(run.path).name)
        assert client.get_experiment(logged.info.experiment_id).name == "CartPole-v1"
        assert (logged.data.params["seed"], logged.data.tags["team"]) == (str(seed), "red")
        assert curve(client, tracker.run_id) == [(1, 2), (2, 4), (3, 6)]
        assert [file.path for file in client.list_artifacts(tracker.run_id)] == ["config.yaml"]
        [output] = logged.outputs.model_outputs
        assert (client.get_logged_model(output.model_id).name, output.step) == ("policy", 1)


def test_a_resumed_run_is_the_same_run(store):
    _, uri, started = store
    run, first = started[3]
    run_id = first.run_id
    Path(run.path, "mlflow.json").unlink()  # as after a kill between creating the run and noting its id
    run.rewind_metrics(2)
    again = Tracker(load_config(run.config, {"stop.steps": 9, "tracking.uri": uri}), run)
    again.start()
    log(run, 3, 4)
    again.finish("FINISHED", None)
    client = MlflowClient(uri)
    logged = client.get_run(run_id)
    assert (again.run_id, logged.info.status) == (run_id, "FINISHED")
    assert curve(client, run_id) == [(1, 2), (2, 4), (3, 6), (4, 8)]
    assert (logged.data.params["stop.steps"], logged.data.tags["resumed.stop.steps"]) == ("1000000", "9")


def test_an_mlflow_id_means_the_folder_or_else_the_logged_policy(store, monkeypatch):
    _, uri, started = store
    run, tracker = started[1]
    name = f"runs:/{tracker.run_id}"
    with pytest.raises(InputError, match="no such file"):
        find_run(name)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with pytest.raises(InputError, match="not found"):
        find_run("runs:/123")
    assert find_policy(name)[1] == run.newest_checkpoint()

    shutil.rmtree(run.path)
    RunFolder.create(load_config({"env": "tag", "output": run.path}))
    config, folder = find_policy(name)
    assert (config.env, config.seed) == ("CartPole-v1", 1)
    assert sorted(os.listdir(folder)) == ["config.yaml", "policy.json"]
    with pytest.raises(InputError, match="is gone"):
        find_run(name)


def test_nothing_is_lost_to_an_outage(free_port, serving, wait_until, store, tmp_path, caplog):
    port = free_port()
    uri = f"http://ann:hunter2@127.0.0.1:{port}"
    ended, ended_tracker = begin(tracking={"uri": uri, "experiment": "served"})
    going, going_tracker = begin(tracking={"uri": uri, "experiment": "served"})
    log(ended, 1, 2)
    log(going, 1, 2)
    policy_of(ended)
    ended_tracker.finish("FAILED", None)
    wait_until(lambda: caplog.text.count("Connection refused") == 2)
    assert ended_tracker.run_id is None
    assert f"sparring sync {ended.path}" in caplog.text

    shutil.copy(store[0] / "mlflow.db", "server.db")
    server = ["mlflow", "server", "--workers", "1", "--backend-store-uri", "sqlite:///server.db"]
    with serving(server, port, tmp_path):
        client = MlflowClient(uri)
        wait_until(lambda: going_tracker.run_id and curve(client, going_tracker.run_id) == [(1, 2), (2, 4)])
        assert client.get_run(going_tracker.run_id).info.status == "RUNNING"
        log(going, 3)
        going_tracker.finish("FINISHED", policy_of(going))
        assert curve(client, going_tracker.run_id) == [(1, 2), (2, 4), (3, 6)]

        assert ended_tracker.catch_up()
        assert client.get_run(ended_tracker.run_id).info.status == "FAILED"
        assert curve(client, ended_tracker.run_id) == [(1, 2), (2, 4)]
        os.environ["MLFLOW_TRACKING_URI"] = uri
        assert (download_policy(ended_tracker.run_id) / "policy.json").read_text() == ended.path
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"hunter2" not in written + caplog.text.encode()


def test_a_sender_that_starts_early_serves_the_run_or_ends_unused(store):
    def senders():
        return [each for each in psutil.Process().children() if "tracking.sender" in " ".join(each.cmdline())]

    config = load_config({"env": "bandit"})
    with head_start(config):
        [unused] = senders()
    assert not unused.is_running()
    with head_start(config):
        early = senders()
        run, tracker = begin(tracking={"uri": store[1]})
        assert senders() == early
    log(run, 1)
    tracker.finish("FINISHED", None)
    assert curve(MlflowClient(store[1]), tracker.run_id) == [(1, 2)]


def test_ctrl_c_ends_the_wait_for_a_server_that_never_answers(monkeypatch, caplog):
    def interrupt():
        held.append(server.accept()[0])
        os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "600")
    held, received = [], []
    previous = signal.signal(signal.SIGINT, lambda number, _: received.append(number))  # as training's does
    with socket.create_server(("127.0.0.1", 0)) as server:
        _, tracker = begin(tracking={"uri": f"http://127.0.0.1:{server.getsockname()[1]}"})
        threading.Thread(target=interrupt).start()
        try:
            tracker.finish("FINISHED", None)
        finally:
            signal.signal(signal.SIGINT, previous)
        with held[0]:
            assert tracker._sender._process.poll() is None  # it is still waiting for its answer
    assert (received, "sparring sync" in caplog.text) == ([signal.SIGINT], True)


def test_a_trainer_that_crashes_leaves_a_failed_run(wait_until, store):
    script = (
        "import ctypes, sys\n"
        "from sparring.platform.config import load_config\n"
        "from sparring.platform.runs import RunFolder\n"
        "from sparring.platform.tracking import Tracker\n"
        "config = load_config({'env': 'bandit', 'output': 'crashed', 'tracking.uri': sys.argv[1]})\n"
        "run = RunFolder.create(config)\n"
        "with run.lock():\n"
        "    tracker = Tracker(config, run)\n"
        "    tracker.start()\n"
        "    ctypes.string_at(0)"
    )
    assert subprocess.run([sys.executable, "-c", script, store[1]], check=False).returncode == -signal.SIGSEGV
    run, client = RunFolder.open("crashed"), MlflowClient(store[1])
    run_id = wait_until(lambda: link_of(run)).run_id
    wait_until(lambda: client.get_run(run_id).info.status != "RUNNING")
    assert (client.get_run(run_id).info.status, run.about["status"]) == ("FAILED", "FAILED")


def test_tracking_off_leaves_no_trace():
    run, tracker = begin(tracking=False)
    tracker.finish("FINISHED", None)
    assert (tracker.run_id, os.listdir(), run.about["status"]) == (None, ["runs"], "FINISHED")
