"""Between NumPy arrays and tensors. However many go to or from a GPU, they go in one transfer."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.policies.executors.device_rows import DeviceRows

ALIGNMENT = 256
"""Bytes. CUDA's libraries keep their fastest kernels for aligned addresses."""


def as_tensors(arrays: Sequence[Any], device: torch.device) -> list[Tensor]:
    """The host does not wait for a GPU to receive them."""
    if device.type == "cpu":
        # torch refuses to wrap read-only arrays, such as those from Ray's object store.
        return [torch.from_numpy(each if each.flags.writeable else each.copy()) for each in arrays]
    return Upload(arrays, device).tensors if arrays else []


def as_arrays(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    """The host waits for a GPU once."""
    if not tensors or tensors[0].is_cpu:
        return [each.numpy(force=True) for each in tensors]
    return Download(tensors).arrays()


def stacked(results: Sequence[Any]) -> np.ndarray:
    """Arrays or tensors of one shape, as one array."""
    return torch.stack([*results]).numpy(force=True) if isinstance(results[0], Tensor) else np.array(results)


def free_memory(device: torch.device) -> int:
    """Of a GPU, in bytes, with what torch has cached."""
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


class Packing:
    """Where some arrays lie in one run of bytes."""

    def __init__(self, layout: Iterable[tuple[tuple[int, ...], np.dtype]]) -> None:
        layout = list(layout)
        sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in layout]
        starts = [0, *accumulate(-(-size // ALIGNMENT) * ALIGNMENT for size in sizes)]
        self.bytes = starts[-1]
        self._parts = list(zip(layout, starts, sizes, strict=False))

    def arrays(self, packed: Tensor) -> list[np.ndarray]:
        buffer = packed.numpy()
        return [np.ndarray(shape, dtype, buffer, start) for (shape, dtype), start, _ in self._parts]

    def tensors(self, packed: Tensor) -> list[Tensor]:
        """With `data`, autograd does not take a change to one of them for a change to all."""
        return [
            packed[start : start + size].view(torch_dtype(dtype)).view(shape).data
            for (shape, dtype), start, size in self._parts
        ]


class Upload:
    """`tensors` on a GPU, which can be filled again in place, as a CUDA graph needs."""

    def __init__(self, arrays: Sequence[Any], device: torch.device) -> None:
        self._device, self._resident = device, _resident(arrays)
        self._packing = Packing((each.shape, each.dtype) for each in self._to_send(arrays))
        self._packed = torch.empty(self._packing.bytes, dtype=torch.uint8, device=device)
        self._received = self._packing.tensors(self._packed)
        self.tensors = list(self._received)
        for index in self._resident:
            rows = arrays[index]
            self.tensors[index] = torch.empty(rows.shape, dtype=torch_dtype(rows.dtype), device=device)
        self.fill(arrays)

    def fill(self, arrays: Sequence[Any], rows: int | None = None) -> None:
        """Arrays may have only so many `rows`. The others then repeat the first, which is a valid input."""
        if self._resident != _resident(arrays) or (rows and self._resident):
            for place, tensor in zip(self.tensors, as_tensors(arrays, self._device), strict=True):
                (place[:rows] if rows else place).copy_(tensor)
            return
        # torch's allocator does not reuse pinned memory until the copies from it have finished.
        pinned = torch.empty(self._packing.bytes, dtype=torch.uint8, pin_memory=self._device.type == "cuda")
        for target, array in zip(self._packing.arrays(pinned), self._to_send(arrays), strict=True):
            if rows and rows < len(target):
                target[:rows], target[rows:] = array, array[:1]
            else:
                target[...] = array
        self._packed.copy_(pinned, non_blocking=True)
        for index in self._resident:
            arrays[index].gather_on_device(self._received[index], self.tensors[index])

    def _to_send(self, arrays: Sequence[Any]) -> list[Any]:
        return [each.indices if index in self._resident else each for index, each in enumerate(arrays)]


def _resident(arrays: Sequence[Any]) -> list[int]:
    return [index for index, each in enumerate(arrays) if isinstance(each, DeviceRows) and each.is_resident]


class Download:
    """A copy of some tensors in one buffer on their GPU. A CUDA graph that made it fills it again."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._packing = Packing((tuple(each.shape), _numpy_dtype(each.dtype)) for each in tensors)
        self._packed = torch.empty(self._packing.bytes, dtype=torch.uint8, device=tensors[0].device)
        for place, tensor in zip(self._packing.tensors(self._packed), tensors, strict=True):
            place.copy_(tensor.detach())

    def arrays(self) -> list[np.ndarray]:
        return self._packing.arrays(self._packed.cpu())


@cache
def torch_dtype(dtype: np.dtype) -> torch.dtype:
    return getattr(torch, dtype.name)


@cache
def _numpy_dtype(dtype: torch.dtype) -> np.dtype:
    return np.dtype(str(dtype).removeprefix("torch."))
