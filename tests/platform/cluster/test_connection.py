import os
import signal
import socket

import psutil
import pytest
import ray
from ray._private import ray_constants

from sparring import InputError
from sparring.platform.cluster import connected


@pytest.mark.cluster
def test_a_private_ray_stays_on_loopback_without_the_tests_own_settings(monkeypatch, tmp_path):
    (long := tmp_path / ("long" * 25)).mkdir()  # more than a socket's path can hold
    monkeypatch.setenv("TMPDIR", str(long))
    monkeypatch.delenv("RAY_TMPDIR", raising=False)
    monkeypatch.delenv(ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR)
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    others, handler, environment = (
        psutil.Process().children(),
        signal.getsignal(signal.SIGTERM),
        dict(os.environ),
    )
    with connected():
        with connected():
            settings = ray.get(ray.remote(lambda: dict(os.environ)).remote())
        assert ray.is_initialized()
        started = [child for child in psutil.Process().children() if child not in others]
        processes = [
            psutil.Process(),
            *started,
            *(p for child in started for p in child.children(recursive=True)),
        ]
        listening = {s.laddr.ip for p in processes for s in p.net_connections() if s.status == "LISTEN"}
        assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
        # The one process that would report usage and ask the cloud metadata services.
        assert not any("dashboard/dashboard.py" in " ".join(child.cmdline()) for child in started)
    assert settings[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR] == settings["RAY_USAGE_STATS_ENABLED"] == "0"
    assert not ray.is_initialized()
    assert list(long.glob("ray/session_2*/logs/raylet.out"))
    assert (signal.getsignal(signal.SIGTERM), dict(os.environ)) == (handler, environment)


def test_an_address_that_nobody_answers_is_refused_at_once(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(InputError, match="No Ray cluster answers"), connected():
            pass


@pytest.mark.parametrize("address", ["head", "ray://head:10001", "http://head:8265"])
def test_an_address_of_another_kind_is_explained(address):
    with pytest.raises(InputError, match="host:port"), connected(address):
        pass
