"""Torch's operations in terms of a program's. Each takes the program, its result, and torch's arguments.

One that returns NotImplemented, like any that is not listed, is left to torch.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.policies.executors.tape.elementwise import Map
from sparring.policies.executors.tape.kernels import Kind
from sparring.policies.executors.tape.program import Operand, Program

LARGEST_PRODUCT, WORTH_SHARING = 2**25, 3 * 10**6
"""Multiplications. Beyond these, torch's blocking, and its threads, matter more than its overhead."""
MOST_UNROLLED = 16

Lowering = Callable[..., Any]


def _mapped(function: Map) -> Lowering:
    return lambda p, out, *operands: p.map(function, *operands, out=out)


def _constant(p: Program, out: Tensor, *_: Any, **__: Any) -> None:
    is_uniform = out.numel() and bool((out == out.flatten()[0]).all())
    p.copy(out, out.flatten()[0].item() if is_uniform else out.clone())


def _convert(p: Program, out: Tensor, source: Tensor, *_: Any, **__: Any) -> None:
    if out.dtype == torch.bool and source.dtype != torch.bool:
        p.map(Map.WHERE, source, 1, 0, out=out)
    elif source.is_floating_point() and not out.is_floating_point():
        p.map(Map.TRUNCATE, source, out=out)
    else:
        p.copy(out, source)


def _add(function: Map, p: Program, out: Tensor, a: Operand, b: Operand, alpha: float = 1) -> None:
    function = Map.MAXIMUM if out.dtype == torch.bool else function
    p.map(function, a, b if alpha == 1 else p.map(Map.MULTIPLY, b, alpha), out=out)


def _clamp(p: Program, out: Tensor, x: Tensor, min: Any = None, max: Any = None) -> None:
    if min is not None:
        x = p.map(Map.MAXIMUM, x, min, out=out if max is None else None)
    if max is not None:
        p.map(Map.MINIMUM, x, max, out=out)


def _power(p: Program, out: Tensor, x: Tensor, exponent: Any) -> Any:
    if isinstance(exponent, Tensor) or exponent not in (1, 2):
        return NotImplemented
    return p.copy(out, x) if exponent == 1 else p.map(Map.MULTIPLY, x, x, out=out)


def _sigmoid(p: Program, out: Tensor | None, x: Tensor) -> Tensor:
    return p.map(Map.DIVIDE, 1, p.map(Map.ADD, p.map(Map.EXP, p.map(Map.MULTIPLY, x, -1)), 1), out=out)


def _softplus(p: Program, out: Tensor, x: Tensor, *options: float) -> Any:
    if options:
        return NotImplemented
    tail = p.map(Map.LOG1P, p.map(Map.EXP, p.map(Map.MULTIPLY, p.map(Map.ABS, x), -1)))
    return p.map(Map.ADD, p.map(Map.RELU, x), tail, out=out)


def _axes(dim: int | Sequence[int] | None) -> Sequence[int]:
    return [dim] if isinstance(dim, int) else dim or ()


def _reduced(kind: Kind) -> Lowering:
    return lambda p, out, x, dim=None, *_, **__: p.reduce(kind, x, _axes(dim), out)


def _mean(p: Program, out: Tensor | None, x: Tensor, dim: Any = None, *_: Any, **__: Any) -> Tensor:
    sums = p.reduce(Kind.SUM, x, _axes(dim))
    return p.map(
        Map.DIVIDE, sums, x.numel() / sums.numel(), out=None if out is None else out.view(sums.shape)
    )


def _smallest(p: Program, out: Tensor, x: Tensor, dim: Any = None, *_: Any) -> None:
    largest = p.reduce(Kind.LARGEST, p.map(Map.MULTIPLY, x, -1), _axes(dim))
    p.map(Map.MULTIPLY, largest, -1, out=out.view(largest.shape))


def _of_all(lowering: Lowering) -> Lowering:
    """For `min` and `max`, whose other forms return places too."""
    return lambda p, out, x, *rest: NotImplemented if rest else lowering(p, out, x)


def _norm(p: Program, out: Tensor, x: Tensor, order: float = 2, dim: Any = None, *_: Any) -> Any:
    if order != 2:
        return NotImplemented
    sums = p.reduce(Kind.SUM, p.map(Map.MULTIPLY, x, x), _axes(dim))
    return p.map(Map.SQRT, sums, out=out.view(sums.shape))


def _scan(function: Map, p: Program, out: Tensor, x: Tensor, dim: int) -> Any:
    if x.shape[dim] > MOST_UNROLLED:
        return NotImplemented
    places, parts = out.unbind(dim), x.unbind(dim)
    so_far = p.copy(places[0], parts[0])
    for place, part in zip(places[1:], parts[1:], strict=True):
        so_far = p.map(function, so_far, part, out=place)
    return out


def _softmax(is_log: bool, p: Program, out: Tensor, x: Tensor, dim: int, *_: Any) -> None:
    shifted = p.map(Map.SUBTRACT, x, p.reduce(Kind.LARGEST, x, [dim]))
    weights = p.map(Map.EXP, shifted)
    total = p.reduce(Kind.SUM, weights, [dim])
    if is_log:
        p.map(Map.SUBTRACT, shifted, p.map(Map.LOG, total), out=out)
    else:
        p.map(Map.DIVIDE, weights, total, out=out)


def _log_softmax_backward(p: Program, out: Tensor, slope: Tensor, y: Tensor, dim: int, *_: Any) -> None:
    shared = p.map(Map.MULTIPLY, p.map(Map.EXP, y), p.reduce(Kind.SUM, slope, [dim]))
    p.map(Map.SUBTRACT, slope, shared, out=out)


def _layer_norm(p: Program, outs: Any, x: Tensor, shape: Any, weight: Any, bias: Any, epsilon: float) -> None:
    (out, mean, gain), axes = outs, range(-len(shape), 0)
    centred = p.map(Map.SUBTRACT, x, _mean(p, mean, x, axes))
    variance = _mean(p, None, p.map(Map.MULTIPLY, centred, centred), axes)
    p.map(Map.DIVIDE, 1, p.map(Map.SQRT, p.map(Map.ADD, variance, epsilon)), out=gain)
    normal = p.map(Map.MULTIPLY, centred, gain, out=out if weight is None else None)
    if weight is not None:
        p.map(Map.MULTIPLY_ADD, normal, weight, 0 if bias is None else bias, out=out)


def _layer_norm_backward(
    p: Program,
    outs: Any,
    slope: Tensor,
    x: Tensor,
    shape: Any,
    mean: Tensor,
    gain: Tensor,
    weight: Any,
    *_: Any,
) -> None:
    axes, gain = range(-len(shape), 0), p.dense(gain.expand_as(x))
    normal = p.map(Map.MULTIPLY, p.map(Map.SUBTRACT, x, mean), gain)
    for out, terms in zip(outs[1:], (p.map(Map.MULTIPLY, slope, normal), slope), strict=True):
        if out is not None:
            p.reduce(Kind.SUM, terms, range(x.ndim - len(shape)), out)
    slope = slope if weight is None else p.map(Map.MULTIPLY, slope, weight)
    along = _mean(p, None, p.map(Map.MULTIPLY, slope, normal), axes)
    explained = p.map(Map.MULTIPLY_ADD, normal, along, _mean(p, None, slope, axes))
    p.map(Map.MULTIPLY, p.map(Map.SUBTRACT, slope, explained), gain, out=outs[0])


def _product(p: Program, out: Tensor, start: Any, left: Tensor, right: Tensor, **factors: float) -> Any:
    if factors or (out.ndim == 3 and len(out) > MOST_UNROLLED):
        return NotImplemented
    if out.ndim == 3:
        for index in range(len(out)):
            _product(
                p,
                out[index],
                None if start is None else start.expand_as(out)[index],
                left[index],
                right[index],
            )
    elif out.numel() * len(right) <= (LARGEST_PRODUCT if torch.get_num_threads() == 1 else WORTH_SHARING):
        p.product(out, left, right, start)
    else:
        function, given = (torch.mm, [left, right]) if start is None else (torch.addmm, [start, left, right])
        p.emit(lambda written, read: function(*read, out=written[0]), [out], given)
    return out


def _join(p: Program, out: Tensor, tensors: Sequence[Tensor], dim: int = 0) -> None:
    tensors = [each for each in tensors if each.numel()]
    for place, part in zip(out.split([each.shape[dim] for each in tensors], dim), tensors, strict=True):
        p.copy(place, part)


def _repeat(p: Program, out: Tensor, x: Tensor, times: Sequence[int]) -> None:
    sizes = [*[1] * (len(times) - x.ndim), *x.shape]
    tiles = out.view([size for pair in zip(times, sizes, strict=True) for size in pair])
    p.copy(tiles, x.view([each for size in sizes for each in (1, size)]))


def _into_zeros(view: Callable[..., Tensor], p: Program, out: Tensor, part: Tensor, _: Any, *at: int) -> None:
    p.copy(view(p.copy(out, 0), *at), part)


def _places(p: Program, shape: Sequence[int], dim: int, index: Tensor) -> Tensor:
    """Along a dense tensor of this shape, the entries that `gather` or `scatter` means."""
    entries = torch.arange(math.prod(shape), dtype=torch.float32).view(shape)
    corner = entries.narrow(dim, 0, 1)[tuple(map(slice, index.shape))]
    return p.map(Map.MULTIPLY_ADD, index, entries.stride(dim), corner.expand_as(index).contiguous())


def _gather(p: Program, out: Tensor, x: Tensor, dim: int, index: Tensor) -> None:
    p.take(out, p.dense(x), _places(p, x.shape, dim, index))


def _scatter(adds: bool, p: Program, out: Tensor, x: Tensor, dim: int, index: Tensor, values: Any) -> None:
    values = (
        values[tuple(map(slice, index.shape))]
        if isinstance(values, Tensor)
        else torch.full(index.shape, values)
    )
    with p.writing(out, [x]) as place:
        p.put(p.copy(place, x), values, _places(p, x.shape, dim, index), adds)


def _index(p: Program, out: Tensor, x: Tensor, indices: Sequence[Tensor | None]) -> Any:
    *skipped, index = indices
    if index is None or any(each is not None for each in skipped):
        return NotImplemented
    dim = len(skipped)
    index = p.map(Map.MULTIPLY_ADD, p.map(Map.LESS, index, 0), x.shape[dim], index)  # counts from the end
    shape = [*x.shape[:dim], index.numel(), *x.shape[dim + 1 :]]
    spread = p.dense(index).view(-1, *[1] * (x.ndim - dim - 1)).expand(shape)
    with p.writing(out) as place:
        return _gather(p, place.view(shape), x, dim, spread)


def _take_rows(p: Program, out: Tensor, x: Tensor, dim: int, index: Tensor) -> Any:
    if dim or x.ndim != 2:
        return NotImplemented
    with p.writing(out) as place:
        return p.emit(Kind.TAKE_ROWS, [place], [p.dense(x), p.dense(index)], len(index), *x.shape)


def _add_rows(
    p: Program, out: Tensor, x: Tensor, dim: int, index: Tensor, rows: Tensor, **scale: float
) -> Any:
    if dim or x.ndim != 2 or scale:
        return NotImplemented
    with p.writing(out, [x]) as place:
        return p.emit(
            Kind.ADD_ROWS, [p.copy(place, x)], [p.dense(rows), p.dense(index)], len(index), *x.shape
        )


def _adam(p: Program, _: None, *tensors: list[Tensor], lr: Any, grad_scale: Tensor, **options: Any) -> None:
    """For the one flat buffer that `Optimiser` keeps."""
    (weights,), (gradient,), (mean,), (square,), _unused, (step,) = tensors
    numbers = step, lr, grad_scale, 1 - options["beta1"], 1 - options["beta2"], options["eps"]
    settings = p.new(len(numbers))
    for place, number in zip(settings, numbers, strict=True):
        p.copy(place, number)
    p.emit(Kind.ADAM, [weights, mean, square], [gradient, settings], len(weights))


def _subtract_exactly(p: Program, out: Tensor, a: Operand, b: Operand, alpha: float = 1) -> Any:
    if alpha != 1 or not (isinstance(a, Tensor) and isinstance(b, Tensor)):
        return NotImplemented
    return p.emit(np.subtract, [out], [a, b])


FLOAT64_LOWERINGS: dict[str, Lowering] = {
    "sub": _subtract_exactly,
    "_to_copy": lambda p, out, source, **_: p.emit(np.positive, [out], [source]),
    "copy": lambda p, out, _, source, *__: p.emit(np.positive, [out], [source]),
}
"""What float64 observations go through until they are centred. NumPy starts sooner than torch."""
ON_TRUTHS_ONLY = {"all", "bitwise_and", "bitwise_not", "bitwise_or", "logical_and"}
CONSTANTS = (
    "arange empty empty_like full full_like linspace new_empty new_full new_ones new_zeros ones ones_like"
)

LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys([*CONSTANTS.split(), "scalar_tensor", "zero", "zeros", "zeros_like"], _constant),
    **dict.fromkeys(["clone", "_to_copy"], _convert),
    "copy": lambda p, out, _, source, *__: _convert(p, out, source),
    "fill": lambda p, out, _, value: p.copy(out, value),
    "add": partial(_add, Map.ADD),
    "sub": partial(_add, Map.SUBTRACT),
    "rsub": lambda p, out, a, b: p.map(Map.SUBTRACT, b, a, out=out),
    **dict.fromkeys(["mul", "logical_and", "bitwise_and"], _mapped(Map.MULTIPLY)),
    "div": lambda p, out, a, b, **rounding: NotImplemented if rounding else p.map(Map.DIVIDE, a, b, out=out),
    "reciprocal": lambda p, out, x: p.map(Map.DIVIDE, 1, x, out=out),
    "neg": lambda p, out, x: p.map(Map.MULTIPLY, x, -1, out=out),
    "addcmul": lambda p, out, c, a, b: p.map(Map.MULTIPLY_ADD, a, b, c, out=out),
    "pow": _power,
    **dict.fromkeys(["maximum", "bitwise_or"], _mapped(Map.MAXIMUM)),
    "bitwise_not": lambda p, out, x: p.map(Map.EQUAL, x, 0, out=out),
    "minimum": _mapped(Map.MINIMUM),
    "clamp": _clamp,
    "lt": _mapped(Map.LESS),
    "le": _mapped(Map.AT_MOST),
    "eq": _mapped(Map.EQUAL),
    "gt": lambda p, out, a, b: p.map(Map.LESS, b, a, out=out),
    "ge": lambda p, out, a, b: p.map(Map.AT_MOST, b, a, out=out),
    "where": _mapped(Map.WHERE),
    "masked_fill": lambda p, out, x, mask, value: p.map(Map.WHERE, mask, value, x, out=out),
    **{name: _mapped(Map[name.upper()]) for name in ("relu", "tanh", "exp", "expm1", "log", "sqrt", "abs")},
    "threshold_backward": lambda p, out, a, b, at: (
        NotImplemented if at else p.map(Map.RELU_BACKWARD, a, b, out=out)
    ),
    "tanh_backward": _mapped(Map.TANH_BACKWARD),
    "sigmoid": _sigmoid,
    "sigmoid_backward": lambda p, out, slope, y: p.map(
        Map.MULTIPLY, p.map(Map.MULTIPLY, slope, y), p.map(Map.SUBTRACT, 1, y), out=out
    ),
    "softplus": _softplus,
    "sgn": lambda p, out, x: p.map(Map.SUBTRACT, p.map(Map.LESS, 0, x), p.map(Map.LESS, x, 0), out=out),
    "softplus_backward": lambda p, out, slope, x, beta, _: p.map(
        Map.MULTIPLY, slope, _sigmoid(p, None, p.map(Map.MULTIPLY, x, beta)), out=out
    ),
    "sum": _reduced(Kind.SUM),
    "mean": _mean,
    "amax": _reduced(Kind.LARGEST),
    "max": _of_all(_reduced(Kind.LARGEST)),
    "argmax": _reduced(Kind.PLACE_OF_LARGEST),
    **dict.fromkeys(["amin", "all"], _smallest),
    "min": _of_all(_smallest),
    "linalg_vector_norm": _norm,
    "cumsum": partial(_scan, Map.ADD),
    "cumprod": partial(_scan, Map.MULTIPLY),
    "_softmax": partial(_softmax, False),
    "_log_softmax": partial(_softmax, True),
    "_log_softmax_backward_data": _log_softmax_backward,
    "native_layer_norm": _layer_norm,
    "native_layer_norm_backward": _layer_norm_backward,
    **dict.fromkeys(["addmm", "baddbmm"], _product),
    **dict.fromkeys(["mm", "bmm"], lambda p, out, a, b: _product(p, out, None, a, b)),
    "dot": lambda p, out, a, b: p.reduce(Kind.SUM, p.map(Map.MULTIPLY, a, b), [0], out),
    "mv": lambda p, out, a, b: p.reduce(Kind.SUM, p.map(Map.MULTIPLY, a, b), [1], out),
    "cat": _join,
    "stack": lambda p, out, tensors, dim=0: _join(p, out, [each.unsqueeze(dim) for each in tensors], dim),
    "repeat": _repeat,
    "select_backward": partial(_into_zeros, torch.select),
    "slice_backward": partial(_into_zeros, torch.ops.aten.slice),
    "gather": _gather,
    "scatter": partial(_scatter, False),
    "scatter_add": partial(_scatter, True),
    "index": _index,
    "index_select": _take_rows,
    "index_add": _add_rows,
    "_fused_adam": _adam,
}
