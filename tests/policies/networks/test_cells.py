"""The numbers of a table's states: numba's for training, and torch's for export."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from sparring.envs.adapters.rows import describe_space
from sparring.policies.networks.cells import Cells
from sparring.policies.networks.preprocessor import ObservationPreprocessor
from sparring.policies.settings import ModelSettings

NUMBERS, BYTES = spaces.Box(-2, 2, (2,)), spaces.Box(0, 255, (2,), np.uint8)
SPACES = {
    "floats": (NUMBERS, [[-1, 1], [0, 3]]),
    "float64": (spaces.Box(1.7e9 - 2, 1.7e9 + 2, (2,), np.float64), [[1.7e9 - 1, 1.7e9 + 1]] * 2),
    "bytes": (BYTES, [[0, 255], [50, 100]]),
    "choices": (spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary(2)]), []),
    "bytes before floats": (
        spaces.Tuple([BYTES, spaces.MultiDiscrete([2, 3]), NUMBERS]),
        [[0, 255], [50, 100], [-1, 1], [0, 3]],
    ),
}


def in_both_forms(space, bounds, observations, seat, seats):
    model = ModelSettings([], [], bins=[4, 3, 2, 5][: len(bounds)], bounds=bounds)
    described = describe_space(space, "")
    cells, preprocessor = Cells(described, model, seats), ObservationPreprocessor(described, model)
    rows = cells.layout.pack_many(list(observations))
    in_torch = cells.of_tensors(*preprocessor.split(torch.tensor(rows)), torch.tensor(seat))
    return cells.count, cells(rows, seat).tolist(), in_torch.tolist()


def test_the_seat_and_each_entrys_bin_are_the_digits_of_the_number():
    observations = np.float32([[-1, 0], [-0.5, 1], [0.9, 2.5], [-2, -2], [2, 3]])
    count, compiled, in_torch = in_both_forms(*SPACES["floats"], observations, np.array([0, 0, 0, 1, 1]), 2)
    assert count == 2 * 4 * 3
    assert compiled == in_torch == [0, 1 * 3 + 1, 3 * 3 + 2, 12, 12 + 3 * 3 + 2]


@pytest.mark.parametrize("seats", [1, 3])
@pytest.mark.parametrize("name", SPACES)
def test_torch_numbers_states_as_numba_does(name, seats):
    space, bounds = SPACES[name]
    space.seed(0)
    observations, seat = [space.sample() for _ in range(200)], np.arange(200) % 3
    count, compiled, in_torch = in_both_forms(space, bounds, observations, seat, seats)
    assert in_torch == compiled
    assert len(set(compiled)) >= 8
    assert 0 <= min(compiled) <= max(compiled) < count
