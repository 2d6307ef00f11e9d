"""Turns work on tensors of any layout into instructions, whose kernels take only simple ones.

Nothing is computed here: a tensor only stands for a place, by its storage, offset and strides.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.policies.executors.tape.elementwise import Map
from sparring.policies.executors.tape.kernels import Kind
from sparring.policies.executors.tape.machine import LANES, ROWS, TILE

Operand = Tensor | float
SHORT = 8
"""A loop over fewer entries costs more to start than to run."""


class Instruction(NamedTuple):
    kind: Kind | Callable[..., None]
    """A function is called in Python, with the places of the tensors; a NumPy ufunc gets them as arrays."""
    written: Sequence[Tensor]
    read: Sequence[Tensor]
    numbers: Sequence[int] = ()


def storage_of(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


class Program:
    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self.own: dict[int, Tensor] = {}
        """By storage: what the program makes. All else is a parameter, a buffer or a constant."""

    def adopt(self, tensor: Tensor) -> Tensor:
        self.own[storage_of(tensor)] = tensor
        return tensor

    def new(self, *shape: int) -> Tensor:
        return self.adopt(torch.empty(shape))

    def emit(self, kind: Any, written: Sequence[Tensor], read: Sequence[Tensor], *numbers: int) -> None:
        if any(each.numel() for each in written):
            # Aliases, since torch may later change a tensor's shape in place.
            written, read = ([each.detach() for each in part] for part in (written, read))
            self.instructions.append(Instruction(kind, written, read, numbers))

    def copy(self, out: Tensor, source: Operand) -> Tensor:
        source = _as_tensor(source).expand(out.shape)
        axes = _joined_axes(out, source)
        if len(axes) > 3:
            outer = [
                axis for axis in _memory_order(out) if out.shape[axis] > 1 and out.stride(axis) >= axes[-2][1]
            ]
            shortest = min(outer, key=out.size)
            for parts in zip(out.unbind(shortest), source.unbind(shortest), strict=True):
                self.copy(*parts)
            return out
        transposes = (
            len(axes) > 1 and axes[-1][1] == axes[-2][2] == 1 and min(axes[-1][0], axes[-2][0]) >= TILE
        )
        if axes and axes[-1][0] < SHORT and not transposes:
            axes.sort()
        sizes, to_strides, from_strides = zip(*[(1, 1, 1)] * (3 - len(axes)), *axes, strict=True)
        self.emit(
            Kind.TRANSPOSE if transposes else Kind.COPY, [out], [source], *sizes, *to_strides, *from_strides
        )
        return out

    def dense(self, tensor: Tensor) -> Tensor:
        return tensor if tensor.is_contiguous() else self.copy(self.new(*tensor.shape), tensor)

    @contextmanager
    def writing(self, out: Tensor, apart_from: Sequence[Tensor] = ()) -> Iterator[Tensor]:
        """A dense place whose content ends up in `out`."""
        if out.is_contiguous() and storage_of(out) not in map(storage_of, apart_from):
            yield out
        else:
            yield (place := self.new(*out.shape))
            self.copy(out, place)

    def map(self, function: Map, *operands: Operand, out: Tensor | None = None) -> Tensor:
        tensors = [_as_tensor(each) for each in operands]
        if out is None:
            shape = np.broadcast_shapes(*(each.shape for each in tensors))
            model = next((each for each in tensors if each.shape == shape and 0 not in each.stride()), None)
            out = (
                self.new(*shape)
                if model is None
                else self.adopt(torch.empty_like(model, dtype=torch.float32))
            )
        order = _memory_order(out)
        flat = [self.dense(each.expand(out.shape).permute(order)) for each in tensors]
        with self.writing(out.permute(order), flat) as place:
            self.emit(Kind.MAP, [place], flat, function, out.numel())
        return out

    def reduce(self, kind: Kind, source: Tensor, axes: Sequence[int], out: Tensor | None = None) -> Tensor:
        """The result keeps the axes, with size 1. No axes means all, as in torch."""
        source = source if source.ndim else source[None]
        axes = [axis % source.ndim for axis in axes] or range(source.ndim)
        shape = [1 if axis in axes else size for axis, size in enumerate(source.shape)]
        order = _memory_order(source)
        first = min(map(order.index, axes))
        order = [
            *order[:first],
            *(a for a in order if a in axes),
            *(a for a in order[first:] if a not in axes),
        ]
        out = self.adopt(torch.empty_permuted(shape, order)) if out is None else out.view(shape)
        source, last = self.dense(source.permute(order)), first + len(axes)
        sizes = [
            math.prod(source.shape[part]) for part in (slice(first), slice(first, last), slice(last, None))
        ]
        with self.writing(out.permute(order)) as place:
            self.emit(kind, [place], [source], *sizes)
        return out

    def product(self, out: Tensor, left: Tensor, right: Tensor, start: Tensor | None = None) -> None:
        """out = start + left @ right, for matrices."""
        start = None if start is None else start.expand(out.shape)
        if _cost(out.T, right.T, left.T) < _cost(out, left, right):
            out, left, right, start = out.T, right.T, left.T, None if start is None else start.T
        (rows, columns), depth = out.shape, len(right)
        panels = -(-columns // LANES)
        place = out if _fills_lanes(out) else self.new(rows, panels * LANES)
        starts_inside = start is not None and _fills_lanes(start)
        first = start if start is not None and starts_inside else torch.zeros(panels * LANES).expand(rows, -1)
        right = self._panels(right)
        strides = place.stride(0), first.stride(0), *left.stride(), right.stride(1), right.stride(0)
        self.emit(Kind.PRODUCT, [place], [first, left, right], rows, columns, depth, *strides)
        if place is not out:
            self.copy(out, place[:, :columns])
        if start is not None and not starts_inside:
            self.map(Map.ADD, out, start, out=out)

    def _panels(self, matrix: Tensor) -> Tensor:
        """[panel, row, LANES]"""
        whole, rest = divmod(matrix.shape[1], LANES)
        parts = matrix[:, : whole * LANES].unflatten(1, (whole, LANES)).transpose(0, 1)
        if _fills_lanes(matrix):
            return parts
        packed = self.new(whole + bool(rest), len(matrix), LANES)
        self.copy(packed[:whole], parts)
        self.copy(packed[whole:, :, :rest], matrix[:, whole * LANES :])
        return packed

    def take(self, out: Tensor, source: Tensor, places: Tensor) -> None:
        """`places` count along the dense `source`, and have the shape of `out`."""
        with self.writing(out) as place:
            self.emit(Kind.TAKE, [place], [source, self.dense(places)], out.numel(), source.numel())

    def put(self, out: Tensor, values: Tensor, places: Tensor, adds: bool) -> None:
        self.emit(
            Kind.PUT, [out], [self.dense(values), self.dense(places)], places.numel(), out.numel(), adds
        )


def _as_tensor(operand: Operand) -> Tensor:
    return operand if isinstance(operand, Tensor) else torch.tensor(float(operand))


def _memory_order(tensor: Tensor) -> list[int]:
    return sorted(range(tensor.ndim), key=lambda axis: -tensor.stride()[axis])


def _joined_axes(out: Tensor, source: Tensor) -> list[tuple[int, int, int]]:
    """The size and both strides of as few axes as describe the two, outermost first."""
    axes: list[tuple[int, int, int]] = []
    for axis in _memory_order(out):
        size, to_stride, from_stride = out.shape[axis], out.stride(axis), source.stride(axis)
        if size != 1:
            joins = axes and axes[-1][1:] == (size * to_stride, size * from_stride)
            axes.append((size * axes.pop()[0] if joins else size, to_stride, from_stride))
    return axes


def _fills_lanes(matrix: Tensor) -> bool:
    return matrix.stride(1) == 1 and matrix.shape[1] % LANES == 0


def _cost(out: Tensor, left: Tensor, right: Tensor) -> float:
    """In multiplications. Moving an entry on its own takes about as long as LANES of them."""
    rows, columns = out.shape
    moved = sum(each.numel() for each in (out, right) if not _fills_lanes(each))
    return math.ceil(rows / ROWS) * ROWS * math.ceil(columns / LANES) * LANES * len(right) + LANES * moved
