"""Seconds that a user waits, from the command on. Each is a whole run, on a seed of its own."""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

SPARRING = [sys.executable, "-m", "sparring", "train"]


def _seconds(command: Sequence[str | Path], until: Path | None = None) -> float:
    """Until it ends, or until this file has something in it."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (until and until.exists() and until.stat().st_size):
            time.sleep(0.01)
        elapsed = time.perf_counter() - began
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return elapsed


def _ours(*keys: str, to_first: bool = False) -> float:
    with tempfile.TemporaryDirectory() as folder:
        places = f"output={folder}/run", f"tracking.uri=sqlite:///{folder}/mlflow.db"
        command = [*SPARRING, *keys, f"seed={random.randrange(10**6)}", *places]
        return _seconds(command, Path(folder, "run", "metrics.jsonl") if to_first else None)


def _peer(module: str, call: str, until: Path | None = None) -> float:
    return _seconds([sys.executable, "-c", f"from benchmarks.speed import {module}; {module}.{call}"], until)


def ours_to_target(env: str, algorithm: str, target: float, seconds: float) -> float:
    """On default settings, with saving and a new MLflow store."""
    return _ours(f"env={env}", f"algorithm={algorithm}", f"stop.return={target}")


def sb3_to_target(env: str, target: float, seconds: float) -> float:
    return _peer("sb3", f"to_target({env!r}, {target})")


def ours_to_first(seconds: float) -> float:
    return _ours("env=CartPole-v1", "algorithm=ppo", "algorithm.batch=2048", "stop.steps=2048", to_first=True)


def rllib_to_first(seconds: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result")
        return _peer("rllib", f"first_iteration({str(result)!r})", result)
