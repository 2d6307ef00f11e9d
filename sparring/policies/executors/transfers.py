"""Between NumPy arrays and tensors. However many go to or from a GPU, they go in one transfer."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.policies.executors.device_rows import DeviceRows

ALIGNMENT = 256
"""Bytes. CUDA's libraries keep their fastest kernels for aligned addresses."""

Layout = list[tuple[tuple[int, ...], torch.dtype]]


def as_tensors(arrays: Sequence[Any], device: torch.device) -> list[Tensor]:
    """The host does not wait for a GPU to receive them."""
    if device.type == "cpu":
        # torch refuses to wrap read-only arrays, such as those from Ray's object store.
        return [torch.from_numpy(each if each.flags.writeable else each.copy()) for each in arrays]
    sent = _upload([each.to_send() if isinstance(each, DeviceRows) else each for each in arrays], device)
    return [
        each.on_device(tensor) if isinstance(each, DeviceRows) else tensor
        for each, tensor in zip(arrays, sent, strict=True)
    ]


def as_arrays(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    """The host waits for a GPU once."""
    if not tensors or tensors[0].is_cpu:
        return [each.numpy(force=True) for each in tensors]
    layout = [(tuple(each.shape), each.dtype) for each in tensors]
    packed = torch.empty(_offsets(layout)[-1], dtype=torch.uint8, device=tensors[0].device)
    for place, tensor in zip(_views(packed, layout), tensors, strict=True):
        place.copy_(tensor.detach())
    return [each.numpy() for each in _views(packed.cpu(), layout)]


def stacked(results: Sequence[Any]) -> np.ndarray:
    """Arrays of one shape, or such tensors on a GPU, as one array."""
    return torch.stack([*results]).numpy(force=True) if isinstance(results[0], Tensor) else np.array(results)


def _upload(arrays: Sequence[np.ndarray], device: torch.device) -> list[Tensor]:
    if not arrays:
        return []
    layout = [(each.shape, torch_dtype(each.dtype)) for each in arrays]
    # torch's allocator does not reuse pinned memory until the copies from it have finished.
    packed = torch.empty(_offsets(layout)[-1], dtype=torch.uint8, pin_memory=device.type == "cuda")
    for place, array in zip(_views(packed, layout), arrays, strict=True):
        place.numpy()[...] = array
    return _views(packed.to(device, non_blocking=True), layout)


def _offsets(layout: Layout) -> list[int]:
    sizes = (-(-math.prod(shape) * dtype.itemsize // ALIGNMENT) * ALIGNMENT for shape, dtype in layout)
    return [0, *accumulate(sizes)]


def _views(packed: Tensor, layout: Layout) -> list[Tensor]:
    """With `data`, autograd does not take a change to one of them for a change to all."""
    return [
        packed[start : start + math.prod(shape) * dtype.itemsize].view(dtype).view(shape).data
        for start, (shape, dtype) in zip(_offsets(layout), layout, strict=False)
    ]


@cache
def torch_dtype(dtype: np.dtype) -> torch.dtype:
    return torch.from_numpy(np.empty(0, dtype)).dtype
