"""Seconds that a user waits, from the command on. Each is a whole run, on a seed of its own."""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence

SPARRING = [sys.executable, "-m", "sparring", "train"]


def _seconds(command: Sequence[str], until: str | None = None) -> float:
    """Until it ends, or until it prints a line that holds this text."""
    began, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=subprocess.STDOUT, text=True) as process:
        for line in process.stdout:
            if until and until in line:
                elapsed = time.perf_counter() - began
                process.communicate()
                return elapsed
    if process.returncode or until:
        raise RuntimeError(f"{command} failed: {line}")
    return time.perf_counter() - began


def _ours(*keys: str, until: str | None = None) -> float:
    with tempfile.TemporaryDirectory() as folder:
        places = f"output={folder}/run", f"tracking.uri=sqlite:///{folder}/mlflow.db"
        return _seconds([*SPARRING, *keys, f"seed={random.randrange(10**6)}", *places], until)


def _peer(module: str, call: str, until: str | None = None) -> float:
    return _seconds([sys.executable, "-uc", f"from benchmarks.speed import {module}; {module}.{call}"], until)


def ours_to_target(env: str, algorithm: str, target: float, seconds: float) -> float:
    """On default settings, with saving and a new MLflow store."""
    return _ours(f"env={env}", f"algorithm={algorithm}", f"stop.return={target}")


def sb3_to_target(env: str, target: float, seconds: float) -> float:
    return _peer("sb3", f"to_target({env!r}, {target})")


def ours_to_first(seconds: float) -> float:
    return _ours(
        "env=CartPole-v1", "algorithm=ppo", "algorithm.batch=2048", "stop.steps=2048", until="steps/s"
    )


def rllib_to_first(seconds: float) -> float:
    return _peer("rllib", "first_iteration()", until="steps/s")
