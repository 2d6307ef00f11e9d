"""Keeps every test, and every process that one starts, on 127.0.0.1 and out of the real home folder."""

import gc
import os
from unittest.mock import patch

# Read when Ray and MLflow are imported. An empty address stops the one report that `ray start`
# sends even with usage statistics off.
os.environ.update(
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="",
    RAY_worker_niceness="0",  # else a busy test starves the actors of the one beside it
    AWS_EC2_METADATA_DISABLED="true",
    MLFLOW_DISABLE_TELEMETRY="true",
)
for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
    os.environ.pop(name, None)

gc.set_threshold(100_000)  # numba and torch.export make objects by the million, in a heap that is large

import pytest  # noqa: E402
import torch  # noqa: E402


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


def pytest_collection_modifyitems(items):
    """Files that take minutes go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/test_docs", "tests/platform")))


def pytest_sessionfinish():
    """Commands that ran in this process froze its objects, which ale-py would report as leaks."""
    gc.unfreeze()
