"""A GPU's copy of the observations of a rollout or of replay, from which it gathers its own minibatches."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import torch

from sparring.policies.executors.device_rows import DeviceRows, Selection
from sparring.policies.executors.transfers import as_tensors, free_memory, torch_dtype

MEMORY_SHARE = 0.5
"""Of what is free. The rest is left for activations, and for other policies."""
LEAST_BYTES = 2**16
"""Of a minibatch's observations. Fewer are sent along with its other fields for next to nothing."""
TRANSFER_BYTES = 2**28
"""More is sent in parts, because torch keeps the pinned memory that it has once used."""


class DeviceColumn:
    """Of an array [row, member, width], which stays on the host too, for checkpoints and for NumPy."""

    def __init__(self, column: np.ndarray, device: torch.device) -> None:
        self.host = column
        self._copy = torch.empty(column.shape, dtype=torch_dtype(column.dtype), device=device)

    @staticmethod
    def if_it_pays(column: np.ndarray, device: torch.device, minibatch: int) -> DeviceColumn | None:
        """For minibatches of so many rows, and if it fits. It holds no rows until they are sent."""
        if device.type != "cuda" or not column.size or minibatch * column[0].nbytes < LEAST_BYTES:
            return None
        if column.nbytes > MEMORY_SHARE * free_memory(device):
            warnings.warn(
                "Observations do not fit on the GPU, so each minibatch is sent to it.", stacklevel=1
            )
            return None
        return DeviceColumn(column, device)

    def send(self, rows: np.ndarray) -> None:
        """Bring these rows up to date with the host's."""
        for part in self._parts(len(rows)):
            self._copy.index_copy_(0, *as_tensors([rows[part], self.host[rows[part]]], self._copy.device))

    def send_first(self, count: int) -> None:
        for part in self._parts(count):
            self._copy[part].copy_(as_tensors([self.host[part]], self._copy.device)[0])

    def _parts(self, count: int) -> list[slice]:
        at_once = max(TRANSFER_BYTES // self.host[0].nbytes, 1)
        return [slice(first, min(first + at_once, count)) for first in range(0, count, at_once)]

    def take(self, rows: np.ndarray) -> Any:
        """Like `column.take(rows, 0)`. Rows [row, frame] give each member's frames side by side."""
        (_, members, width), stacks = self.host.shape, rows[:, None] if rows.ndim == 1 else rows
        indices = (members * stacks[:, None] + np.arange(members)[:, None]).reshape(-1, stacks.shape[1])
        selection = Selection(self.host.reshape(-1, width), self._copy.view(-1, width), indices)
        return DeviceRows(selection, (len(rows), members))
