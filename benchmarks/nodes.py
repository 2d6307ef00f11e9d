"""A Ray cluster of several nodes on this machine, and the processes of a run on it."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from ray.cluster_utils import Cluster

from sparring.platform.cluster import kept_private

SPARRING = [sys.executable, "-c", "from sparring.platform.cli import main; main()"]
TITLES = {"runner": "ray::ColumnarEnvRunner", "learner": "ray::SparringLearner"}


@contextmanager
def cluster_of(*workers: dict[str, Any]) -> Iterator[Cluster]:
    """A head with no CPUs to give, and a node for each of `workers`."""
    with kept_private():
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
        try:
            for worker in workers:
                cluster.add_node(**worker)
            yield cluster
        finally:
            cluster.shutdown()


def private_environment(programs: Path, home: Path) -> dict[str, str]:
    """Variables under which Ray and MLflow stay on 127.0.0.1, and `programs` come first on the path."""
    # A Ray head that finds this file does not ask the cloud metadata services where it runs.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "MLFLOW_"))
    }
    return inherited | {
        "HOME": str(home),
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }


@contextmanager
def ray_head(programs: Path, project: Path, environment: dict[str, str]) -> Iterator[Callable[..., Any]]:
    """A head as users start it. Yields a function that runs `ray job …` in the project's folder."""
    with ExitStack() as stack:
        ports = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(4)
        ]
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    environment = environment | {
        # A job joins the cluster that its temporary folder last heard of, which must be this one.
        "RAY_TMPDIR": scratch.name,
        "RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{ports[1]}",
        # For a busy machine.
        "RAY_raylet_start_wait_time_s": "180",
        "RAY_worker_niceness": "0",
    }

    def ray(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [programs / "ray", *arguments], env=environment, cwd=project, capture_output=True, text=True
        )

    ray("get-auth-token", "--generate").check_returncode()
    kinds = ("port", "dashboard-port", "ray-client-server-port", "dashboard-agent-listen-port")
    options = [f"--{kind}={port}" for kind, port in zip(kinds, ports, strict=True)]
    options += ["--num-cpus=1", "--min-worker-port=0", "--max-worker-port=0"]
    head = subprocess.Popen(
        [programs / "ray", "start", "--head", "--block", *options],
        env=environment,
        cwd=environment["HOME"],
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        wait_for(lambda: ray("job", "list").returncode == 0, head)
        yield lambda *arguments: ray("job", *arguments)
    finally:
        head.terminate()
        head.communicate()
        scratch.cleanup()


def actors(role: str, under: psutil.Process | None = None) -> list[psutil.Process]:
    """The runners or learners among the descendants of a process, by default this one."""
    found = []
    for process in (under or psutil.Process()).children(recursive=True):
        with suppress(psutil.Error):
            if "".join(process.cmdline()).startswith(TITLES[role]):
                found.append(process)
    return found


def wait_for(
    condition: Callable[[], Any], driver: subprocess.Popen | None = None, seconds: float = 180
) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if driver and driver.poll() is not None:
            raise RuntimeError(f"The run ended, with exit status {driver.returncode}.")
        if time.monotonic() > deadline:
            raise TimeoutError(f"Nothing happened for {seconds} seconds.")
        time.sleep(0.002)
