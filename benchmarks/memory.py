"""Resident memory of the driver, the runners and the object store, once the replay has filled."""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.nodes import SPARRING, actors, wait_for
from sparring.platform.runs.metrics import whole_records

REPLAY = 200_000
BAR = 0.03
WINDOW = 10
"""Each figure is the median of this many readings, a second apart."""


def resident(command: psutil.Process) -> dict[str, float]:
    (driver,) = command.children()  # the command itself only supervises
    parts = {
        "driver": [driver],
        "runners": actors("runner", driver),
        "object store": [child for child in driver.children() if child.name() == "raylet"],
    }
    readings = []
    for _ in range(WINDOW):
        readings.append({name: sum(p.memory_info().rss for p in part) for name, part in parts.items()})
        time.sleep(1)
    return {name: statistics.median(reading[name] for reading in readings) / 2**20 for name in parts}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.memory", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    minutes = parser.parse_args().minutes
    settings = ["env=CartPole-v1", "algorithm=dqn", f"algorithm.replay={REPLAY}", "resources.runners=2"]
    with tempfile.TemporaryDirectory() as folder:
        metrics = Path(folder, "run", "metrics.jsonl")

        def steps() -> int:
            history = whole_records(metrics.read_bytes()) if metrics.exists() else []
            return history[-1]["steps"] if history else 0

        command = [*SPARRING, "train", *settings, "stop.steps=1e9", "output=run"]
        driver = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        try:
            wait_for(lambda: time.sleep(1) or steps() >= REPLAY, driver, seconds=900)
            first, filled = resident(psutil.Process(driver.pid)), steps()
            end = time.monotonic() + 60 * minutes
            wait_for(lambda: time.sleep(1) or time.monotonic() > end, driver, seconds=60 * minutes + 60)
            last = resident(psutil.Process(driver.pid))
            print(f"From step {filled:,} to step {steps():,}:")
        finally:
            driver.terminate()
            driver.wait()
    growth = {name: last[name] / first[name] - 1 for name in first}
    for name, share in growth.items():
        print(f"  {name:<14}{first[name]:7.1f} MiB to {last[name]:7.1f} MiB ({share:+.1%})")
    raise SystemExit(0 if max(growth.values()) < BAR else 1)


if __name__ == "__main__":
    main()
