"""Stand-ins for the operations that ONNX lacks, or that onnxruntime has only in float32."""

import builtins
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


@contextmanager
def exportable() -> Iterator[None]:
    """`len` must give a plain int, so a network that asks for len(x) would fix its batch size."""
    plain = builtins.len
    with patch("builtins.len", lambda x: x.shape[0] if isinstance(x, Tensor) else plain(x)), _StandIns():
        yield


class _StandIns(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if function in _IN_FLOAT64 and args[0].dtype == torch.float64:
            function = _IN_FLOAT64[function]
        return _ALWAYS.get(function, function)(*args, **kwargs or {})


def _searchsorted(ordered: Tensor, values: Tensor) -> Tensor:
    return (ordered[..., None, :] < values[..., None]).sum(-1)


def _split(x: Tensor, size: Any, dim: int = 0) -> Any:
    """onnxscript cannot optimise a split by the batch size, as into steps of time."""
    is_batch = isinstance(size, torch.SymInt)
    return x.unflatten(dim, (-1, size)).unbind(dim) if is_batch else x.split(size, dim)


def _softplus(x: Tensor) -> Tensor:
    return x.relu() + (-x.abs()).exp().log1p()


def _conv2d(x: Tensor, weight: Tensor, bias: Tensor, stride: Any, padding: Any, *unused: Any) -> Tensor:
    """As one product with every patch."""
    x = functional.pad(x, (padding[1], padding[1], padding[0], padding[0]))
    entries = torch.arange(x.shape[1:].numel()).view(x.shape[1:])
    places = entries.unfold(1, weight.shape[2], stride[0]).unfold(2, weight.shape[3], stride[1])
    patches = x.flatten(1)[:, places.permute(1, 2, 0, 3, 4).flatten(2)]
    return functional.linear(patches, weight.flatten(1), bias).permute(0, 3, 1, 2)


def _avg_pool2d(x: Tensor, size: tuple[int, int]) -> Tensor:
    rows, columns = x.shape[2] // size[0], x.shape[3] // size[1]
    whole = x[..., : rows * size[0], : columns * size[1]]
    return whole.unflatten(3, (columns, -1)).unflatten(2, (rows, -1)).mean((3, 5))


_ALWAYS: dict[Any, Callable[..., Any]] = {torch.searchsorted: _searchsorted, Tensor.split: _split}
_IN_FLOAT64: dict[Any, Callable[..., Any]] = {
    functional.softplus: _softplus,
    torch.conv2d: _conv2d,
    functional.avg_pool2d: _avg_pool2d,
}
