"""Steps a second, by the wall clock, with sampling and learning in one process."""

from __future__ import annotations

import time
from typing import NamedTuple

import torch

from benchmarks.gpu.training import Case, Training
from sparring.platform.process.threads import choose_threads
from sparring.policies.executors.executor import SIGHTINGS
from sparring.policies.executors.precision import fastest_precision

WARM_ROUNDS = SIGHTINGS + 5
"""A function that is called once in a round has then been recorded, and checked twice."""


class Speed(NamedTuple):
    steps_per_second: float
    move_ms: float
    """A step of all copies, with the environment's time."""
    update_ms: float
    """With its share of the round's other work, such as targets and transfers."""


def on_cpu(case: Case, seconds: float) -> Speed:
    """With the threads and the executor that a run would choose, and `model.precision=auto`."""
    training = Training(case, "cpu", "auto", fastest_precision("cpu"))
    torch.set_num_threads(choose_threads([training.network], runners=0))
    return _time(training, seconds)


def on_gpu(case: Case, seconds: float, records: bool, precision: str) -> Speed:
    return _time(Training(case, "cuda", records, precision), seconds)


def _time(training: Training, seconds: float) -> Speed:
    """Each round ends by reading its reports, so the host's clock sees the GPU's time."""
    training.learn(training.sample())
    began = time.perf_counter()
    for _ in range(WARM_ROUNDS if training.network.is_recorded else 1):
        if training.network.device.type == "cuda" or time.perf_counter() - began < 2 * seconds:
            training.learn(training.sample())
    steps, updates, rounds, sampling = training.steps, training.trainer.updates, 0, 0.0
    began = now = time.perf_counter()
    while now - began < seconds:
        rollout = training.sample()
        sampling += time.perf_counter() - now
        training.learn(rollout)
        rounds, now = rounds + 1, time.perf_counter()
    return Speed(
        (training.steps - steps) / (now - began),
        1000 * sampling / (rounds * training.case.moves),
        1000 * (now - began - sampling) / (training.trainer.updates - updates),
    )
