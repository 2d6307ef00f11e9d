"""A program with its memory laid out, ready to be replayed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, groupby

import numpy as np
import torch
from torch import Tensor

from sparring.policies.executors.tape.kernels import ADDRESSES, NUMBERS, Kind, run
from sparring.policies.executors.tape.program import Instruction, Program, storage_of
from sparring.policies.executors.tape.recording import AS_FLOAT32


class Tape:
    def __init__(self, program: Program, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        instructions = _needed(program, outputs)
        self._homes = _lay_out(program, instructions, [*inputs, *outputs])
        """By storage. They also keep alive all that the instructions point to."""
        read = {storage_of(tensor) for tensor in chain(outputs, *(each.read for each in instructions))}
        used = [
            (index, each) for index, each in enumerate(inputs) if each.numel() and storage_of(each) in read
        ]
        self._inputs = [(index, self._place(each).numpy()) for index, each in used]
        self._outputs = [(self._place(each).numpy(), each.numpy(force=True).dtype) for each in outputs]
        written = {storage_of(tensor) for each in instructions for tensor in each.written if tensor.numel()}
        self.state = [self._homes[storage].numpy() for storage in written - program.own.keys()]
        """The parameters and buffers that it changes in place, each flat."""
        self.bytes = sum({id(home): home.nbytes for home in self._homes.values()}.values())
        self.calls_to_torch = sum(not isinstance(each.kind, Kind | np.ufunc) for each in instructions)
        self._steps: list[Callable[[], None]] = []
        for is_own, group in groupby(instructions, lambda each: isinstance(each.kind, Kind)):
            if is_own:
                self._steps.append(partial(run, np.array(list(map(self._encoded, group)), np.int64)))
            else:
                self._steps += map(self._called, group)

    def __call__(self, arrays: Sequence[np.ndarray], rows: int | None = None) -> list[np.ndarray]:
        """With `rows`, only that many of each input and output count."""
        for index, place in self._inputs:
            place[:rows] = arrays[index]
        for step in self._steps:
            step()
        return [place[:rows].astype(kind, "C") for place, kind in self._outputs]

    def save(self) -> list[np.ndarray]:
        return [each.copy() for each in self.state]

    def restore(self, saved: Sequence[np.ndarray]) -> None:
        for place, value in zip(self.state, saved, strict=True):
            place[:] = value

    def _place(self, tensor: Tensor) -> Tensor:
        if not tensor.numel():
            return tensor.detach()
        return self._homes[storage_of(tensor)].as_strided(
            tensor.shape, tensor.stride(), tensor.storage_offset()
        )

    def _encoded(self, instruction: Instruction) -> list[int]:
        kind, written, read, numbers = instruction
        assert isinstance(kind, Kind)
        addresses = [self._place(each).data_ptr() for each in (*written, *read)]
        return [
            kind,
            *addresses,
            *[0] * (ADDRESSES - len(addresses)),
            *numbers,
            *[0] * (NUMBERS - len(numbers)),
        ]

    def _called(self, instruction: Instruction) -> Callable[[], None]:
        assert callable(instruction.kind)
        if isinstance(instruction.kind, np.ufunc):
            operands = (*instruction.read, *instruction.written)
            return partial(instruction.kind, *(self._place(each).numpy() for each in operands))
        return partial(instruction.kind, *(list(map(self._place, part)) for part in instruction[1:3]))


def _needed(program: Program, outputs: Sequence[Tensor]) -> list[Instruction]:
    """The instructions that lead to an output, or change something that outlasts the call."""
    wanted, kept = set(map(storage_of, outputs)), []
    for instruction in reversed(program.instructions):
        if any(each in wanted or each not in program.own for each in map(storage_of, instruction.written)):
            wanted.update(map(storage_of, instruction.read))
            kept.append(instruction)
    return kept[::-1]


def _lay_out(program: Program, instructions: list[Instruction], lasting: list[Tensor]) -> dict[int, Tensor]:
    """A home for each storage. One that is done with is used again at once, while it is in the cache."""
    uses = [lasting, *([*each.written, *each.read] for each in instructions), lasting]
    last_use = {storage_of(tensor): time for time, tensors in enumerate(uses) for tensor in tensors}
    homes: dict[int, Tensor] = {}
    vacant: dict[int, list[Tensor]] = defaultdict(list)
    for time, tensors in enumerate(uses):
        borrowed = []
        for storage, tensor in {storage_of(each): each for each in tensors if each.numel()}.items():
            is_shared = storage in program.own and tensor.dtype in AS_FLOAT32
            if storage not in homes:
                whole = tensor.new_empty(0).set_(tensor.untyped_storage())
                size = 1 << (len(whole) - 1).bit_length()
                if is_shared:
                    homes[storage] = vacant[size].pop() if vacant[size] else torch.zeros(size)
                else:
                    homes[storage] = whole.float() if tensor.dtype in AS_FLOAT32 else whole
            if is_shared and last_use[storage] == time:
                borrowed.append(homes[storage])
        for home in borrowed:
            vacant[len(home)].append(home)
    return homes
