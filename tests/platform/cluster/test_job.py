"""`ray job submit` against a real head."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import sparring
from benchmarks.nodes import wait_for
from tests.platform import toys

BIN = Path(sys.executable).parent


@pytest.fixture(scope="module")
def ray_job(tmp_path_factory):
    """Runs `ray job …` in a folder that holds the user's environment."""
    project = tmp_path_factory.mktemp("project")
    (project / "my_envs.py").write_text(Path(toys.__file__).read_text())
    with ExitStack() as stack:
        ports = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(4)
        ]
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    environment["RAY_API_SERVER_ADDRESS"] = f"http://127.0.0.1:{ports[1]}"

    def ray(*arguments):
        return subprocess.run(
            [BIN / "ray", *arguments], env=environment, cwd=project, capture_output=True, text=True
        )

    ray("get-auth-token", "--generate").check_returncode()
    kinds = ("port", "dashboard-port", "ray-client-server-port", "dashboard-agent-listen-port")
    options = [f"--{kind}={port}" for kind, port in zip(kinds, ports, strict=True)]
    options += ["--num-cpus=1", "--min-worker-port=0", "--max-worker-port=0"]
    head = subprocess.Popen(
        [BIN / "ray", "start", "--head", "--block", *options],
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        wait_for(lambda: ray("job", "list").returncode == 0, head)
        yield lambda *arguments: ray("job", *arguments)
    finally:
        head.terminate()
        head.communicate()


def test_a_job_saves_when_stopped_and_goes_on_when_submitted_again(ray_job, private_home):
    run = private_home / "sparring" / "job"
    train = [
        "--working-dir",
        ".",
        "--",
        "sparring",
        "train",
        "env=my_envs:Cue",
        "resources.runners=1",
        "output=job",
    ]

    def steps():
        lines = (
            (run / "metrics.jsonl").read_text().split("\n")[:-1] if (run / "metrics.jsonl").exists() else []
        )
        return [json.loads(line)["steps"] for line in lines]

    ray_job("submit", "--no-wait", "--submission-id=first", *train, "stop.steps=1e9").check_returncode()
    wait_for(steps)
    ray_job("stop", "first").check_returncode()
    stopped = steps()
    assert int(toys.checkpoints(run)[-1].name[:12]) == stopped[-1]

    again = ray_job("submit", *train, f"stop.steps={stopped[-1] + 1}")
    assert again.returncode == 0, again.stdout
    assert str(run) in again.stdout
    assert steps()[:-1] == stopped
    assert (private_home / "sparring" / "mlflow.db").exists()
    assert sparring.load(run).act([1.0, 0.0]) in (0, 1)


def test_a_job_fails_when_its_run_does(ray_job):
    failed = ray_job("submit", "--working-dir", ".", "--", "sparring", "train", "env=my_envs:Cue", "sead=1")
    assert failed.returncode == 1
    assert 'Did you mean "seed"?' in failed.stdout
