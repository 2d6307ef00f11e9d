"""`ray job submit` against a real head."""

import json
import sys
from pathlib import Path

import pytest

import sparring
from benchmarks.nodes import private_environment, ray_head, wait_for
from tests.support import toys

BIN = Path(sys.executable).parent

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def ray_job(tmp_path_factory, private_home):
    """Runs `ray job …` in a folder that holds the user's environment."""
    project = tmp_path_factory.mktemp("project")
    (project / "my_envs.py").write_text(Path(toys.__file__).read_text())
    with ray_head(BIN, project, private_environment(BIN, private_home)) as job:
        yield job


def test_a_job_saves_when_stopped_and_goes_on_when_submitted_again(checkpoints, ray_job, private_home):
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
    assert int(checkpoints(run)[-1].name[:12]) == stopped[-1]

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
