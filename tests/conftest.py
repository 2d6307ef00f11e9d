"""Keeps every test, and every process that one starts, on 127.0.0.1 and out of the real home folder."""

import gc
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

# Read when Ray and MLflow are imported. An empty address stops the one report that `ray start`
# sends even with usage statistics off.
os.environ.update(
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="",
    RAY_worker_niceness="0",  # else a busy test starves the actors of the one beside it
    # Idle threads would spin, on cores that the other tests need.
    OMP_WAIT_POLICY="PASSIVE",
    OPENBLAS_NUM_THREADS="1",
    AWS_EC2_METADATA_DISABLED="true",
    MLFLOW_DISABLE_TELEMETRY="true",
)
for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
    os.environ.pop(name, None)

gc.set_threshold(100_000)  # numba and torch.export make objects by the million, in a heap that is large

import pytest  # noqa: E402
import torch  # noqa: E402
from safetensors.numpy import load_file  # noqa: E402

import sparring  # noqa: E402
from sparring.platform.cli import main  # noqa: E402
from sparring.platform.config import load_config  # noqa: E402
from sparring.platform.planning.planner import make_plan  # noqa: E402
from sparring.platform.planning.sampler import TrainingSampler  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    # A Ray head that finds this file does not ask the cloud metadata services where it runs.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with patch.dict(os.environ, HOME=str(home)), pytest.MonkeyPatch.context() as session:
        session.chdir(tmp_path_factory.mktemp("session"))
        yield home


@pytest.fixture(autouse=True)
def own_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def own_environment():
    """`mlflow.set_tracking_uri`, for one, writes to it."""
    with patch.dict(os.environ):
        yield


@pytest.fixture(autouse=True)
def one_torch_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="module")
def local_ray():
    """One private Ray for all of a module's runs."""
    from sparring.platform.cluster import connected

    with connected():
        yield


@pytest.fixture(scope="session")
def without_pictures():
    """A context in which runs draw none. That takes longer than a short run itself."""
    return partial(patch.dict, "sparring.platform.reports.pictures.PICTURES", clear=True)


@pytest.fixture
def no_pictures(without_pictures):
    with without_pictures():
        yield


@pytest.fixture(scope="session")
def trained(without_pictures):
    """The policy after a real run, saved and loaded again."""

    def trained(env, algorithm, steps=4000, **config):
        quiet = {"tracking": False, "evaluation": {"episodes": 0}}
        with without_pictures():
            run = sparring.train(env=env, algorithm=algorithm, stop={"steps": steps}, **quiet | config)
        return sparring.load(run.path, trust=True).fork(seed=0)

    return trained


@pytest.fixture(scope="session")
def rollouts():
    """A plan, and `count` rollouts of its untrained policy."""

    def rollouts(env, moves, count, copies=2, **config):
        config = {"algorithm": "ppo", "model": {"hidden": [2]}, "policies": {"all": {"agents": "*"}}} | config
        sizes = {"resources.envs_per_runner": copies, "algorithm.batch": copies * moves}
        plan = make_plan(load_config({"env": env, **config}, sizes))
        sampler = TrainingSampler(plan, plan.networks(), 0)
        return plan, [sampler.sample() for _ in range(count)]

    return rollouts


@pytest.fixture(scope="session")
def checkpoints():
    def checkpoints(run_path):
        return sorted(Path(run_path, "checkpoints").glob("0*"))

    return checkpoints


@pytest.fixture(scope="session")
def arrays_in():
    """All of a checkpoint's arrays, by file and name."""

    def arrays_in(checkpoint):
        files = Path(checkpoint).glob("*.safetensors")
        return {f"{file.stem}:{name}": array for file in files for name, array in load_file(file).items()}

    return arrays_in


@pytest.fixture(scope="session")
def sparring_command():
    """The `sparring` command as users run it: in a process of its own."""

    def sparring_command(*arguments, cwd=None, status=0):
        done = subprocess.run(
            [sys.executable, "-m", "sparring", *map(str, arguments)],
            cwd=cwd,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == status, done.stderr
        return done

    return sparring_command


@pytest.fixture
def sparring_json(capfd):
    """What a command prints with --json. It runs in this process, which saves seconds of imports."""

    def sparring_json(*arguments):
        capfd.readouterr()
        with open(os.dup(1), "wb") as stdout:
            try:
                with pytest.raises(SystemExit) as ended:
                    main([*map(str, arguments), "--json"])
            finally:
                os.dup2(stdout.fileno(), 1)  # the command sends it to stderr for good
        printed = capfd.readouterr()
        assert ended.value.code == 0, printed.err
        return json.loads(printed.out)

    return sparring_json


MARKS_OF_FIXTURES = {
    "local_ray": "cluster",
    "cluster": "cluster",
    "browsing": "browser",
    "serving": "processes",
}


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        for name in MARKS_OF_FIXTURES.keys() & item.fixturenames:
            item.add_marker(MARKS_OF_FIXTURES[name])
    # Files that take minutes go first, so that no worker is left with one at the end.
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/test_docs", "tests/platform")))


def pytest_sessionfinish():
    """Commands that ran in this process froze its objects, which ale-py would report as leaks."""
    gc.unfreeze()
