import copy
import time
from functools import cache
from types import SimpleNamespace

import pytest

from sparring.platform.config import restoring, saving, text
from sparring.platform.runs import folder, locks, remote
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


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.processes)])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def quick_runs(no_pictures, monkeypatch):
    """Hundreds of short runs would spend half their time on writing and parsing the same few configs."""
    written, read = {}, cache(text.from_yaml)

    def to_yaml(data):
        if repr(data) not in written:
            written[repr(data)] = text.to_yaml(data)
        return written[repr(data)]

    monkeypatch.setattr(saving, "to_yaml", to_yaml)
    for module in (folder, restoring):
        monkeypatch.setattr(module, "from_yaml", lambda *given: copy.deepcopy(read(*given)))
