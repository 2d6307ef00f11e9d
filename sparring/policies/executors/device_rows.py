"""Rows of a table that is both on the host and on a GPU, so that only their indices need to be sent."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.lib.mixins import NDArrayOperatorsMixin
from torch import Tensor


@dataclass
class Selection:
    on_host: np.ndarray
    on_device: Tensor
    """The same table, [entry, width]."""
    indices: np.ndarray
    """[row, frame]: the entries that make up each row, side by side."""
    gathered: np.ndarray | None = None
    """The rows, once NumPy has asked for them. It may have changed them, so they are sent in full."""


class DeviceRows(NDArrayOperatorsMixin):
    """Stands in for an array [..., width]. Its leading axes can be reshaped and iterated over for nothing.

    Any other use gathers the rows on the host, so code that augments a batch in NumPy works unchanged.
    """

    def __init__(self, selection: Selection, lead: tuple[int, ...], start: int = 0) -> None:
        self._selection, self._rows = selection, slice(start, start + math.prod(lead))
        self.shape = (*lead, selection.indices.shape[1] * selection.on_host.shape[1])
        self.dtype, self.ndim = selection.on_host.dtype, len(self.shape)

    @property
    def is_resident(self) -> bool:
        """The GPU's copy still holds what NumPy would see."""
        return self._selection.gathered is None

    @property
    def indices(self) -> np.ndarray:
        return self._selection.indices[self._rows].ravel()

    def gather_on_device(self, indices: Tensor, out: Tensor) -> None:
        table = self._selection.on_device
        torch.index_select(table, 0, indices, out=out.view(-1, table.shape[1]))

    def reshape(self, *shape: Any) -> Any:
        shape = tuple(shape[0]) if len(shape) == 1 and isinstance(shape[0], tuple | list) else shape
        if shape[-1] == self.shape[-1] and math.prod(shape) == math.prod(self.shape):
            return DeviceRows(self._selection, shape[:-1], self._rows.start)
        return self.__array__().reshape(*shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        if len(self.shape) <= 2:
            return iter(self.__array__())
        lead, start = self.shape[1:-1], self._rows.start
        return (DeviceRows(self._selection, lead, start + i * math.prod(lead)) for i in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        selection = self._selection
        if selection.gathered is None:
            selection.gathered = selection.on_host.take(selection.indices, 0).reshape(-1, self.shape[-1])
        return np.array(selection.gathered[self._rows].reshape(self.shape), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if "out" in options:
            options["out"] = _gathered(options["out"])
        return getattr(ufunc, method)(*_gathered(inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.__array__(), name)

    def __getitem__(self, key: Any) -> Any:
        return self.__array__()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.__array__()[key] = value


def _gathered(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(np.asarray(each) if isinstance(each, DeviceRows) else each for each in operands)
