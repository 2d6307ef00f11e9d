"""Runs a function for real, and writes down each operation that reaches torch's dispatcher."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from sparring.policies.executors.tape.lowering import FLOAT64_LOWERINGS, LOWERINGS, ON_TRUTHS_ONLY
from sparring.policies.executors.tape.program import Program, storage_of

CONVERTED = {torch.bool, torch.uint8, torch.int8, torch.int32, torch.int64}
AS_FLOAT32 = {torch.float32, *CONVERTED}
"""A tape holds all of these as float32. Its whole numbers are places and counts, below MOST_ENTRIES."""
MOST_ENTRIES = 2**24
"""Of one tensor, so that float32 can count them."""
MOST_BYTES = 2**28
"""Recording keeps every result alive. Work this large has no overhead to speak of."""
UNREPEATABLE = {
    torch.Tag.data_dependent_output,
    torch.Tag.dynamic_output_shape,
    torch.Tag.nondeterministic_seeded,
}


class Interceptor(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # else torch imports its compiler, which takes seconds


class UnrepeatableError(Exception):
    """The function does something that a tape or a CUDA graph cannot repeat."""


class Recorder(Interceptor):
    def __init__(self, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self.program = Program()
        self.failure: Exception | None = None
        """It is kept, and not raised, so that the function runs to its end."""
        self._bytes = 0
        for tensor in inputs:
            self.program.adopt(tensor)

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operation is torch.ops.aten.view.dtype:
            operation = torch.ops.aten.view_copy.dtype
        result = operation(*args, **kwargs or {})
        if self.failure is None:
            try:
                self._note(operation, args, kwargs or {}, result)
            except Exception as error:
                self.failure, self.program = error, Program()
        return result

    def _note(self, operation: Any, args: Any, kwargs: Any, result: Any) -> None:
        program, given, results = self.program, tensors_in((args, kwargs)), tensors_in(result)
        known = set(map(storage_of, given))
        fresh = [each for each in results if storage_of(each) not in known]
        self._bytes += sum(program.adopt(each).nbytes for each in fresh)
        if self._bytes > MOST_BYTES or any(each.numel() > MOST_ENTRIES for each in given + results):
            raise UnrepeatableError("it is too large to gain from one")
        require_repeatable(operation, given)
        writes = operation._schema.is_mutable and torch.Tag.inplace_view not in operation.tags
        if (not writes and not fresh) or (results and not any(each.numel() for each in results)):
            return
        if any(each.dtype in CONVERTED and storage_of(each) not in program.own for each in results):
            raise UnrepeatableError(f"{operation} changes a buffer of whole numbers or truths")
        name = operation.overloadpacket.__name__.removesuffix("_")
        lower, kinds = LOWERINGS.get(name), {each.dtype for each in given + results}
        fits = kinds <= ({torch.bool} if name in ON_TRUTHS_ONLY else AS_FLOAT32)
        if kinds - {torch.float32} == {torch.float64}:
            lower, fits = FLOAT64_LOWERINGS.get(name), True
        if lower and fits and lower(program, result, *args, **kwargs) is not NotImplemented:
            return
        if not results:
            raise UnrepeatableError(f"{operation} does not return what it changes")
        _leave_to_torch(program, operation, args, kwargs, results)


def tensors_in(tree: Any) -> list[Tensor]:
    return [each for each in tree_leaves(tree) if isinstance(each, Tensor)]


def require_repeatable(operation: Any, given: list[Tensor]) -> None:
    if not _is_repeatable(operation, given):
        raise UnrepeatableError(f"{operation} draws at random, or hands a value to Python")


def _is_repeatable(operation: Any, given: list[Tensor]) -> bool:
    if operation is torch.ops.aten.index.Tensor:
        return all(index.dtype == torch.int64 for index in given[1:])  # its shape varies only with a mask
    return UNREPEATABLE.isdisjoint(operation.tags)


def _leave_to_torch(program: Program, operation: Any, args: Any, kwargs: Any, results: list[Tensor]) -> None:
    leaves, tree = tree_flatten((args, kwargs))
    places = [index for index, each in enumerate(leaves) if isinstance(each, Tensor)]
    given = [leaves[index] for index in places]
    kinds, plain = [each.dtype for each in given], [None if isinstance(x, Tensor) else x for x in leaves]

    def call(written: list[Tensor], read: list[Tensor]) -> None:
        filled = list(plain)
        for index, tensor, kind in zip(places, read, kinds, strict=True):
            filled[index] = tensor.to(kind)
        args, kwargs = tree_unflatten(filled, tree)
        for place, value in zip(written, tensors_in(operation(*args, **kwargs)), strict=True):
            place.copy_(value)

    program.emit(call, results, given)
