"""Calls torch functions on NumPy arrays: in torch at first, and from a tape once that pays."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from threading import get_ident
from typing import Any

import numpy as np
import torch
from torch import Tensor

SIGHTINGS = 20
"""Recording costs about as much as this many calls in torch."""
MOST_TAPES, MOST_BYTES = 16, 2**27

Function = Callable[..., Sequence[Tensor]]


class Tapes:
    """Each thread gets tapes of its own. A function must depend only on its arguments, on float32
    parameters and buffers that change in place, and on things that never change.
    """

    def __init__(self, records: bool) -> None:
        self.records = records
        self._seen: Counter[Hashable] = Counter()
        self._tapes: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[type, tuple[bool]]:
        return Tapes, (self.records,)  # a copy of a tape would point into the original's memory

    def __call__(
        self, function: Function, arrays: Sequence[np.ndarray], device: torch.device, *options: Hashable
    ) -> list[np.ndarray]:
        """function(*options, *tensors), with gradients off unless it turns them on."""
        key = function, get_ident(), options, *[array.shape for array in arrays]
        if tape := self._tapes.get(key):
            return tape(arrays)
        return self._in_torch(key, function, arrays, device, options, None)

    def tensors(
        self, function: Function, arrays: Sequence[np.ndarray], device: torch.device
    ) -> Sequence[Tensor]:
        """The same, for results that are to stay on the device."""
        if device.type == "cpu":
            return as_tensors(self(function, arrays, device), device)
        with torch.no_grad():
            return function(*as_tensors(arrays, device))

    def by_row(
        self, function: Function, arrays: Sequence[np.ndarray], device: torch.device, *options: Hashable
    ) -> list[np.ndarray]:
        """For a function that treats each row on its own, so that a tape also serves a few rows fewer."""
        rows = len(arrays[0])
        room = round_up(rows, digits=2)
        key = function, get_ident(), options, room, *[array.shape[1:] for array in arrays]
        if tape := self._tapes.get(key):
            return tape(arrays, rows)
        return self._in_torch(key, function, arrays, device, options, room)

    def _has_room(self) -> bool:
        tapes = list(self._tapes.values())
        return len(tapes) < MOST_TAPES and sum(tape.bytes for tape in tapes if tape) < MOST_BYTES

    def _in_torch(
        self,
        key: Hashable,
        function: Function,
        arrays: Sequence[np.ndarray],
        device: torch.device,
        options: tuple[Hashable, ...],
        room: int | None,
    ) -> list[np.ndarray]:
        if self.records and device.type == "cpu" and self._has_room():
            self._seen[key] += 1
            if self._seen[key] == SIGHTINGS:
                padded = [
                    np.resize(each, (room, *each.shape[1:])) if room else each.copy() for each in arrays
                ]
                self._tapes[key], outputs = record(lambda *tensors: function(*options, *tensors), padded)
                return [each[: len(arrays[0])] for each in outputs] if room else outputs
        with torch.no_grad():
            return [each.numpy(force=True) for each in function(*options, *as_tensors(arrays, device))]


NO_TAPES = Tapes(records=False)


def round_up(count: int, digits: int) -> int:
    """To this many binary digits. A tape serves one shape, so sizes that vary should take few values."""
    step = 1 << max((count - 1).bit_length() - digits, 0)
    return -(-count // step) * step


def as_tensors(arrays: Sequence[np.ndarray], device: torch.device) -> list[Tensor]:
    # torch refuses to wrap read-only arrays, such as those from Ray's object store.
    wrapped = [torch.from_numpy(each if each.flags.writeable else each.copy()) for each in arrays]
    return wrapped if device.type == "cpu" else [tensor.to(device) for tensor in wrapped]


def record(function: Function, arrays: Sequence[np.ndarray]) -> tuple[Any, list[np.ndarray]]:
    """A tape, or None if the function cannot have one, and the results of this call."""
    from sparring.policies.tape.recording import Recorder
    from sparring.policies.tape.tape import Tape

    with torch.inference_mode(False), torch.no_grad():
        inputs = [torch.tensor(each) for each in arrays]
        with Recorder(inputs) as recorder:
            outputs = function(*inputs)
        tape = Tape(recorder.program, inputs, outputs) if recorder.program else None
    return tape, [each.numpy(force=True).copy() for each in outputs]
