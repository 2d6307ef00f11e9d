"""On a simulated GPU."""

import logging

import numpy as np
import pytest
import torch

from sparring.policies.executors import Executor
from sparring.policies.executors.executor import SIGHTINGS
from tests.support.simulated_gpu import CUDA, simulated_gpu

CALLS = SIGHTINGS + 20


@pytest.fixture
def counts():
    with simulated_gpu() as counts:
        yield counts


def test_each_call_changes_the_state_once_and_keeps_its_own_result(counts):
    executor, total = Executor(True), torch.zeros(2, device=CUDA)

    def add(x):
        total.add_(x)
        return [2 * total]

    results = [executor.tensors(add, [np.float32([1, i])], CUDA)[0] for i in range(CALLS)]
    assert [each.tolist() for each in results] == [[2 * i + 2, i * (i + 1)] for i in range(CALLS)]
    assert (counts["captures"], counts["replays"]) == (1, CALLS - SIGHTINGS)


def test_a_graph_serves_a_few_rows_fewer(counts):
    executor = Executor(True)

    def square(x):
        return [x * x]

    for call in range(CALLS):
        x = np.arange(13 + call % 4, dtype=np.float32) + call
        assert executor.by_row(square, [x], CUDA)[0].tolist() == (x * x).tolist()
    assert counts["captures"] == 1


def test_a_graph_is_kept_though_fewer_rows_would_be_rounded_otherwise(counts):
    executor = Executor(True)

    def coarse_if_aligned(x):
        return [x.bfloat16().float() if len(x) % 8 == 0 else x.clone()]

    for _ in range(CALLS):
        executor.by_row(coarse_if_aligned, [np.full(13, 1 / 3, np.float32)], CUDA)
    assert counts["replays"] == CALLS - SIGHTINGS


def test_a_graph_that_differs_from_torch_is_dropped_before_it_is_used(counts, caplog):
    executor, total, factor = Executor(True), torch.zeros(1, device=CUDA), 0

    def add(x):
        total.add_(factor * x)
        return []

    for factor in range(CALLS):  # noqa: B007
        executor(add, [np.ones(1, np.float32)], CUDA)
    assert total.item() == sum(range(CALLS))
    assert counts["replays"] == 1
    assert "not from a CUDA graph: MismatchError" in caplog.text


@pytest.mark.parametrize(
    ("number", "reason"),
    [(lambda x: x.item(), "hands a value to Python"), (lambda x: x.tolist()[0], "stream is capturing")],
)
def test_a_function_that_cannot_be_captured_runs_eagerly(counts, caplog, number, reason):
    caplog.set_level(logging.INFO)
    executor, total = Executor(True), torch.zeros(1, device=CUDA)

    def add(x):
        total.add_(number(x))
        return []

    for call in range(CALLS):
        executor(add, [np.float32([call])], CUDA)
    assert total.item() == sum(range(CALLS))
    assert not counts["replays"]
    assert reason in caplog.text
