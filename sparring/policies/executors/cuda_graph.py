"""A function's kernels, captured once as a CUDA graph and then launched together.

It follows https://docs.pytorch.org/docs/stable/notes/cuda.html#cuda-graphs
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.imports import without_collecting
from sparring.policies.executors.tape.program import storage_of
from sparring.policies.executors.tape.recording import (
    Interceptor,
    UnrepeatableError,
    require_repeatable,
    tensors_in,
)
from sparring.policies.executors.transfers import Download, Upload, as_arrays, as_tensors, free_memory

MEMORY_SHARE = 0.1
"""Of what is free, for all intermediate results: a graph keeps its memory to itself."""
_capturing = threading.Lock()
"""torch allows one capture at a time in a process."""


class WarmUp(Interceptor):
    """Watches the eager call that must come before a capture."""

    def __init__(self, inputs: Sequence[Tensor], room: float) -> None:
        super().__init__()
        self.state: dict[tuple[Any, ...], Tensor] = {}
        """The parameters and buffers that the function changes in place."""
        self.failure: Exception | None = None
        """It is kept, and not raised, so that the function runs to its end."""
        self._own, self._room = set(map(storage_of, inputs)), room

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **kwargs or {})
        if self.failure is None:
            try:
                self._note(operation, args, kwargs or {}, result)
            except Exception as error:
                self.failure = error
        return result

    def _note(self, operation: Any, args: Any, kwargs: Any, result: Any) -> None:
        given, results = tensors_in((args, kwargs)), tensors_in(result)
        require_repeatable(operation, given)
        if len({each.device for each in given + results if each.ndim}) > 1:
            raise UnrepeatableError(f"{operation} moves data between the CPU and the GPU")
        known = set(map(storage_of, given))
        fresh = [each for each in results if storage_of(each) not in known]
        self._own.update(map(storage_of, fresh))
        self._room -= sum(each.nbytes for each in fresh)
        if self._room < 0:
            raise UnrepeatableError("it would keep too much of the GPU's memory")
        for index, argument in enumerate(operation._schema.arguments):
            if argument.alias_info and argument.alias_info.is_write:
                for each in tensors_in(args[index] if index < len(args) else kwargs.get(argument.name)):
                    if storage_of(each) not in self._own:
                        self.state[each.data_ptr(), each.shape, each.stride()] = each.detach()


class CudaGraph:
    """It is called and checked as a tape is."""

    bytes = 0
    """Of the host's memory."""

    def __init__(
        self, function: Callable[..., Sequence[Tensor]], arrays: Sequence[np.ndarray], device: torch.device
    ) -> None:
        """Calls the function once, for `first_outputs`. `capture` must follow."""
        self._function, self._inputs, self._device = function, Upload(arrays, device), device
        self._stream, current = torch.cuda.Stream(), torch.cuda.current_stream()
        self._stream.wait_stream(current)
        warm_up = WarmUp(self._inputs.tensors, MEMORY_SHARE * free_memory(device))
        with torch.cuda.stream(self._stream), warm_up:
            outputs = function(*self._inputs.tensors)
        current.wait_stream(self._stream)
        self._failure, self._state = warm_up.failure, [*warm_up.state.values()]
        self.first_outputs = as_arrays(outputs)

    def capture(self) -> None:
        """Nothing is computed. If this raises, the function can still run eagerly."""
        if self._failure:
            raise self._failure
        self._graph = torch.cuda.CUDAGraph()
        # After a failed capture torch.cuda.graph stays on its stream, which the outer context leaves.
        # Other threads, such as NCCL's watchdog, may use CUDA meanwhile.
        with (
            _capturing,
            without_collecting(),  # CUDA abandons a capture in which an older graph is destroyed
            torch.cuda.stream(self._stream),
            torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"),
        ):
            self._outputs = [each.detach() for each in self._function(*self._inputs.tensors)]
            self._download = Download(self._outputs) if self._outputs else None

    def __call__(self, arrays: Sequence[np.ndarray], rows: int | None = None) -> list[np.ndarray]:
        """With `rows`, only that many of each input and output count."""
        self._replay(arrays, rows)
        return [each[:rows] if rows else each for each in self._download.arrays()] if self._download else []

    def tensors(self, arrays: Sequence[np.ndarray]) -> list[Tensor]:
        """The same with results on the device, so that the host does not wait."""
        self._replay(arrays, None)
        return [each.clone() for each in self._outputs]

    def _replay(self, arrays: Sequence[np.ndarray], rows: int | None) -> None:
        if arrays:
            self._inputs.fill(arrays, rows)
        self._graph.replay()

    def save(self) -> list[np.ndarray]:
        return [each.ravel() for each in as_arrays(self._state)]

    def restore(self, saved: Sequence[np.ndarray]) -> None:
        for place, value in zip(self._state, as_tensors(saved, self._device), strict=True):
            place.copy_(value.view_as(place))
