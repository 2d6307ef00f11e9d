"""A Ray cluster of several nodes on this machine, and the processes of a run on it."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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
