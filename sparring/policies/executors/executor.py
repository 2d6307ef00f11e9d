"""Calls torch functions on NumPy arrays: in torch at first, then from a tape, or on a GPU a CUDA graph."""

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from threading import get_ident
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.policies.executors.transfers import as_arrays, as_tensors

logger = logging.getLogger(__name__)

SIGHTINGS = 20
"""Recording costs about as much as this many calls in torch."""
MOST_TAPES, MOST_BYTES = 16, 2**27
CHECK_SPACING, LONGEST_UNCHECKED = 4, 2**14
"""A tape is checked against torch on its calls 1, 4, 16 and so on, and in the end at even intervals."""

Function = Callable[..., Sequence[Tensor]]


@dataclass(slots=True)
class Recorded:
    tape: Any
    """Or a CUDA graph."""
    calls: int = 0
    next_check: int = 1


class Executor:
    """Each thread gets tapes of its own. A function must depend only on its arguments, on floating-point
    parameters and buffers that change in place, and on things that never change.
    """

    def __init__(self, records: bool) -> None:
        self.records = records
        self._seen: Counter[Hashable] = Counter()
        self._tapes: dict[Hashable, Recorded | None] = {}

    def __reduce__(self) -> tuple[type, tuple[bool]]:
        return Executor, (self.records,)  # a copy of a tape would point into the original's memory

    def __call__(
        self, function: Function, arrays: Sequence[np.ndarray], device: torch.device, *options: Hashable
    ) -> list[np.ndarray]:
        """function(*options, *tensors), with gradients off unless it turns them on."""
        key = function, get_ident(), options, *[array.shape for array in arrays]
        return self._call(key, function, arrays, device, options, None)

    def tensors(
        self, function: Function, arrays: Sequence[np.ndarray], device: torch.device, *options: Hashable
    ) -> Sequence[Tensor]:
        """The same, for results that are to stay on the device. The host does not wait for a GPU."""
        key = function, get_ident(), options, *[array.shape for array in arrays]
        outputs = self._call(key, function, arrays, device, options, None, stays=device.type != "cpu")
        return outputs if outputs and isinstance(outputs[0], Tensor) else as_tensors(outputs, device)

    def by_row(
        self, function: Function, arrays: Sequence[np.ndarray], device: torch.device, *options: Hashable
    ) -> list[np.ndarray]:
        """For a function that treats each row on its own, so that a tape also serves a few rows fewer."""
        room = round_up(len(arrays[0]), digits=2)
        key = function, get_ident(), options, room, *[array.shape[1:] for array in arrays]
        return self._call(key, function, arrays, device, options, room)

    def _has_room(self) -> bool:
        executor = list(self._tapes.values())
        return len(executor) < MOST_TAPES and sum(each.tape.bytes for each in executor if each) < MOST_BYTES

    def _call(
        self,
        key: Hashable,
        function: Function,
        arrays: Sequence[np.ndarray],
        device: torch.device,
        options: tuple[Hashable, ...],
        room: int | None,
        stays: bool = False,
    ) -> list[Any]:
        """With `stays` the results are tensors, except in a call that records or checks."""
        rows = len(arrays[0]) if room else None
        if recorded := self._tapes.get(key):
            recorded.calls += 1
            if recorded.calls < recorded.next_check:
                return recorded.tape.tensors(arrays) if stays else recorded.tape(arrays, rows)
            return self._check(recorded, partial(function, *options), arrays, device, room)
        bound = partial(function, *options)
        if self.records and device.type in ("cpu", "cuda") and self._has_room():
            self._seen[key] += 1
            if self._seen[key] == SIGHTINGS:
                padded = _padded(arrays, room) if room else arrays
                tape, outputs = (
                    record(bound, padded) if device.type == "cpu" else capture(bound, padded, device)
                )
                self._tapes[key] = tape and Recorded(tape)
                return [each[:rows] for each in outputs] if room else outputs
        return (_eagerly if stays else _in_torch)(bound, arrays, device)

    def _check(
        self,
        recorded: Recorded,
        function: Function,
        arrays: Sequence[np.ndarray],
        device: torch.device,
        room: int | None,
    ) -> list[np.ndarray]:
        from sparring.policies.executors.tape.checking import checked

        recorded.next_check = min(CHECK_SPACING * recorded.calls, recorded.calls + LONGEST_UNCHECKED)
        rows = len(arrays[0]) if room else None

        def in_torch() -> list[np.ndarray]:
            if device.type == "cpu" or not room:
                return _in_torch(function, arrays, device)
            # For fewer rows than the graph's, cuDNN may take another kernel, and only some round to TF32.
            return [each[:rows] for each in _in_torch(function, _padded(arrays, room), device)]

        try:
            return checked(recorded.tape, in_torch, arrays, rows)
        except Exception as error:
            outputs = in_torch()  # it raises again if the fault is not the tape's
            _report(function, error, "tape" if device.type == "cpu" else "CUDA graph")
            # The tapes of other shapes and functions ran through the same code.
            self.records, self._tapes = False, {}
            return outputs


EAGER = Executor(records=False)


def round_up(count: int, digits: int) -> int:
    """To this many binary digits. A tape serves one shape, so sizes that vary should take few values."""
    step = 1 << max((count - 1).bit_length() - digits, 0)
    return -(-count // step) * step


def _padded(arrays: Sequence[np.ndarray], rows: int) -> list[np.ndarray]:
    return [np.resize(each, (rows, *each.shape[1:])) for each in arrays]


def _eagerly(function: Function, arrays: Sequence[np.ndarray], device: torch.device) -> list[Any]:
    with torch.no_grad():
        return [*function(*as_tensors(arrays, device))]


def _in_torch(function: Function, arrays: Sequence[np.ndarray], device: torch.device) -> list[Any]:
    return as_arrays(_eagerly(function, arrays, device))


def record(function: Function, arrays: Sequence[np.ndarray]) -> tuple[Any, list[np.ndarray]]:
    """A tape, or None if the function cannot have one, and the results of this call."""
    from sparring.policies.executors.tape.recording import Recorder
    from sparring.policies.executors.tape.tape import Tape

    tape = None
    with torch.inference_mode(False), torch.no_grad():
        inputs = [torch.tensor(each.copy()) for each in arrays]
        with Recorder(inputs) as recorder:
            outputs = function(*inputs)
        try:
            if recorder.failure:
                raise recorder.failure
            tape = Tape(recorder.program, inputs, outputs)
        except Exception as error:
            _report(function, error, "tape")
    return tape, [each.numpy(force=True).copy() for each in outputs]


def capture(
    function: Function, arrays: Sequence[np.ndarray], device: torch.device
) -> tuple[Any, list[np.ndarray]]:
    """A CUDA graph, or None if the function cannot have one, and the results of this call."""
    from sparring.policies.executors.cuda_graph import CudaGraph

    with torch.inference_mode(False), torch.no_grad():
        graph = CudaGraph(function, arrays, device)
        try:
            graph.capture()
        except Exception as error:
            _report(function, error, "CUDA graph")
            return None, graph.first_outputs
    return graph, graph.first_outputs


def _report(function: Function, reason: Exception, kind: str) -> None:
    from sparring.policies.executors.tape.recording import UnrepeatableError

    level = logging.INFO if isinstance(reason, UnrepeatableError) else logging.WARNING
    name = getattr(getattr(function, "func", function), "__qualname__", function)
    logger.log(level, "%s runs in torch, which is slower, and not from a %s: %r", name, kind, reason)
