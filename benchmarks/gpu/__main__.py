"""Checks and times learning on a GPU: python -m benchmarks.gpu [checks] [learning] [learners] [speed]

It needs only torch, NumPy and numba, and ends with status 1 if a check fails.
"""

from __future__ import annotations

import argparse
import os
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import torch

from benchmarks.gpu import checks, learners, learning, speed
from benchmarks.gpu.cases import FAMILIES, WORKLOADS
from sparring.policies.executors.precision import fastest_precision

PARTS = ("checks", "learning", "learners", "speed")


def report(name: str, outcome: Future[Any], judge: Callable[[Any], tuple[str, list[str]]]) -> bool:
    try:
        line, failures = judge(outcome.result())
    except Exception:
        line, failures = "", [traceback.format_exc()]
    print(f"{name:42}{line}", *(f"\n  FAILED: {each}" for each in failures), flush=True)
    return not failures


def judge_family(result: checks.Result) -> tuple[str, list[str]]:
    return "{:10.0e}{:10.0e}{:10.3f}{:10.2f}{:10.2f}{:10}".format(*result[:-1]), result.failures


def judge_score(result: tuple[float, list[str]]) -> tuple[str, list[str]]:
    score, complaints = result
    return f"{score:10.3f}", complaints + ([] if score >= learning.LEAST_SCORE else ["it has not learned"])


def run_checks(parts: list[str], only: str, jobs: int) -> bool:
    """Each has a process of its own, since an error can leave CUDA unusable."""
    with ProcessPoolExecutor(jobs, get_context("spawn"), max_tasks_per_child=1) as pool:
        families = {
            name: pool.submit(checks.check, case, "cuda")
            for name, case in FAMILIES.items()
            if "checks" in parts and only in name
        }
        runs = {
            f"{name}, {precision}": pool.submit(learning.learn, task, "cuda", precision)
            for name, task in learning.TASKS.items()
            for precision in precisions()
            if "learning" in parts and only in name
        }
        groups = {
            name: pool.submit(learners.check, devices)
            for name, devices in learners.groups(torch.cuda.device_count()).items()
            if "learners" in parts and only in name
        }
        if families:
            columns = "gradient", "graphs", "moves", "replays", "transfers", "waits"
            print(" " * 42 + "".join(f"{column:>10}" for column in columns))
        passed = [report(name, outcome, judge_family) for name, outcome in families.items()]
        passed += [report(name, outcome, judge_score) for name, outcome in runs.items()]
        passed += [report(name, outcome, tuple) for name, outcome in groups.items()]
    return all(passed)


def precisions() -> list[str]:
    return list(dict.fromkeys(["float32", fastest_precision("cuda")]))


def time_workloads(only: str, seconds: float) -> None:
    threads = torch.get_num_threads()
    print(f"{'':42}{'steps/s':>12}{'ms a move':>12}{'ms an update':>14}")
    for name, case in WORKLOADS.items():
        if only not in name:
            continue
        torch.set_num_threads(threads)
        found = {"CPU": speed.on_cpu(case, seconds)}
        found[f"CPU, {fastest_precision('cpu')}, {torch.get_num_threads()} threads"] = found.pop("CPU")
        found["GPU, float32, eager"] = speed.on_gpu(case, seconds, False, "float32")
        for precision in precisions():
            found[f"GPU, {precision}, graphs"] = speed.on_gpu(case, seconds, True, precision)
        print(name)
        for way, result in found.items():
            print("  {:40}{:12,.0f}{:12.2f}{:14.2f}".format(way, *result), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="all of them by default")
    parser.add_argument("--only", default="", help="cases whose name holds this")
    parser.add_argument("--seconds", type=float, default=2, help="of each timing")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, 4), help="checks at once")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit(f"torch {torch.__version__} finds no GPU.")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {os.cpu_count()} cores")
    parts = arguments.parts or list(PARTS)
    passed = run_checks(parts, arguments.only, arguments.jobs)
    if "speed" in parts:
        time_workloads(arguments.only, arguments.seconds)
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
