import time
from types import SimpleNamespace

import pytest

from sparring.platform.runs import locks, remote
from tests.support.stores import S3, Disk

# Made-up credentials, so that the client looks for no others.
AWS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"}


@pytest.fixture(scope="module")
def s3_server():
    server = S3()
    yield server
    server.stop()


@pytest.fixture
def s3(s3_server, monkeypatch):
    """With leases that are free at once and never renewed, so that a run always makes the same requests."""
    for name, value in AWS.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(locks, "RENEW_SECONDS", 3600)
    monkeypatch.setattr(locks, "MISSED_RENEWALS", 0)
    clock = SimpleNamespace(sleep=lambda _: None, monotonic=time.monotonic, monotonic_ns=time.monotonic_ns)
    monkeypatch.setattr(locks, "time", clock)
    monkeypatch.setattr(remote, "FIRST_PAUSE_SECONDS", 0.001)
    s3_server.clear()
    return s3_server


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path / "run")


@pytest.fixture(params=["disk", "s3"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr("sparring.platform.training.session.draw_pictures", lambda subject: None)
