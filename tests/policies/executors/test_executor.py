import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from sparring.policies.executors import Executor
from sparring.policies.executors.executor import SIGHTINGS

CPU = torch.device("cpu")


class Scaler:
    def __init__(self):
        self.gain, self.total, self.calls = torch.ones(2), torch.zeros(2), 0

    def scale(self, x):
        self.calls += 1
        return [x * self.gain]

    def add_up(self, x):
        self.total += x
        return []


def test_a_tape_serves_a_few_rows_fewer_and_follows_the_weights():
    scaler, executor = Scaler(), Executor(True)
    for gain in range(3 * SIGHTINGS):
        scaler.gain.fill_(gain)
        rows = np.random.default_rng(gain).random((13 + gain % 4, 2), np.float32)
        np.testing.assert_array_equal(executor.by_row(scaler.scale, [rows], CPU)[0], rows * gain)
    assert scaler.calls == SIGHTINGS + len([1, 4, 16])  # the checks


def test_a_change_in_place_is_made_once_by_each_call():
    scaler, executor = Scaler(), Executor(True)
    for _ in range(2 * SIGHTINGS):
        executor(scaler.add_up, [np.float32([1, 2])], CPU)
    assert scaler.total.tolist() == [2 * SIGHTINGS, 4 * SIGHTINGS]


def test_a_copy_does_not_write_to_the_original():
    scaler, executor = Scaler(), Executor(True)
    for _ in range(SIGHTINGS):
        executor(scaler.add_up, [np.float32([1, 1])], CPU)
    other, other_tapes = copy.deepcopy((scaler, executor))
    other_tapes(other.add_up, [np.float32([1, 1])], CPU)
    assert (scaler.total[0], other.total[0]) == (SIGHTINGS, SIGHTINGS + 1)


def test_threads_do_not_see_each_others_rows():
    scaler, executor = Scaler(), Executor(True)

    def always_right(number):
        rows = np.full((2000, 2), number, np.float32)
        return all(
            (executor.by_row(scaler.scale, [rows], CPU)[0] == number).all() for _ in range(10 * SIGHTINGS)
        )

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(always_right, range(3)))
