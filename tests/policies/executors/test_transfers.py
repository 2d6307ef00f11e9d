"""On a simulated GPU."""

import numpy as np
import pytest
import torch

from sparring.policies.executors import DeviceColumn, as_arrays, as_tensors
from tests.support.simulated_gpu import CUDA, simulated_gpu


def test_the_simulation_refuses_and_counts_what_cuda_would():
    with simulated_gpu() as counts:
        x = torch.ones(3, device=CUDA)
        with pytest.raises(RuntimeError, match="same device"):
            x + torch.ones(3)
        with pytest.raises(TypeError, match="numpy"):
            x.numpy()
        assert not counts.total()
        x.sum().item(), x[x > 0], x[torch.arange(2)], x.copy_(torch.ones(3)), torch.tensor([1], device=CUDA)
        assert (counts["transfers"], counts["synchronisations"]) == (4, 5)


def test_arrays_of_any_kind_go_there_and_back_in_one_transfer_each_way():
    arrays = [np.array([True, False, True]), np.arange(6.0).reshape(2, 3).T, np.zeros((4, 0), np.float32)]
    arrays += [np.array(7), np.broadcast_to(np.uint8(3), (2, 5))]
    with simulated_gpu() as counts:
        tensors = as_tensors(arrays, CUDA)
        assert all(each.is_cuda for each in tensors)
        assert (counts["transfers"], counts["synchronisations"]) == (1, 0)
        back = as_arrays(tensors)
        assert (counts["transfers"], counts["synchronisations"]) == (2, 1)
    for found, sent in zip(back, arrays, strict=True):
        np.testing.assert_array_equal(found, sent, strict=True)


def test_only_indices_are_sent_unless_numpy_has_touched_the_rows():
    column, rows = np.arange(16_000, dtype=np.float32).reshape(8, 2, 1000), np.array([5, 0, 5, 7])
    expected = column[rows].reshape(2, 4, 1000)
    with simulated_gpu() as counts:
        copy = DeviceColumn.if_it_pays(column, CUDA, minibatch=64)
        copy.send(np.arange(8))
        counts.clear()
        taken = copy.take(rows).reshape(2, 4, 1000)
        np.testing.assert_array_equal(as_arrays(as_tensors([*taken], CUDA)), expected)
        assert counts["bytes uploaded"] < column[0].nbytes
        taken.reshape(8, 1000)[::2] = 0
        taken += 1
        expected[:, ::2] = 0
        np.testing.assert_array_equal(as_arrays(as_tensors([*taken], CUDA)), expected + 1)
