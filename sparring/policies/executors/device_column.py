"""A GPU's copy of the observations of a rollout or of replay, from which it gathers its own minibatches."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np
import torch

from sparring.policies.executors.device_rows import DeviceRows, Selection
from sparring.policies.executors.transfers import as_tensors, torch_dtype

logger = logging.getLogger(__name__)

MEMORY_SHARE = 0.5
"""Of what is free. The rest is left for activations, and for other policies."""
TRANSFER_BYTES = 2**28
"""More is sent in parts, because torch keeps the pinned memory that it has once used."""


class DeviceColumn:
    """Of an array [row, member, width], which stays on the host too, for checkpoints and for NumPy."""

    def __init__(self, column: np.ndarray, device: torch.device) -> None:
        self._host = column
        self._copy = torch.empty(column.shape, dtype=torch_dtype(column.dtype), device=device)

    @staticmethod
    def if_it_fits(column: np.ndarray, device: torch.device) -> DeviceColumn | None:
        """It holds no rows until they are sent."""
        if device.type != "cuda" or not column.size:
            return None
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        if column.nbytes > MEMORY_SHARE * (torch.cuda.mem_get_info(device)[0] + cached):
            logger.info("%.1f GiB of observations stay on the host, for lack of room.", column.nbytes / 2**30)
            return None
        return DeviceColumn(column, device)

    def send(self, rows: np.ndarray) -> None:
        """Bring these rows up to date with the host's."""
        at_once = max(TRANSFER_BYTES // self._host[0].nbytes, 1)
        for first in range(0, len(rows), at_once):
            part = rows[first : first + at_once]
            self._copy.index_copy_(0, *as_tensors([part, self._host[part]], self._copy.device))

    def take(self, rows: np.ndarray) -> Any:
        """Like `column.take(rows, 0)`. Rows [row, frame] give each member's frames side by side."""
        (_, members, width), stacks = self._host.shape, rows[:, None] if rows.ndim == 1 else rows
        indices = (members * stacks[:, None] + np.arange(members)[:, None]).reshape(-1, stacks.shape[1])
        selection = Selection(self._host.reshape(-1, width), self._copy.view(-1, width), indices)
        return DeviceRows(selection, (len(rows), members))
