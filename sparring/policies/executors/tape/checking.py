"""Compares a tape, or a CUDA graph, with torch, on the inputs of a real call."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from sparring.policies.executors.tape.kernels import NEGLIGIBLE
from sparring.policies.executors.tape.recording import Interceptor

TOLERANCE = 1e-4
"""Of a result, or of the change in a tensor that is updated in place."""
ROUNDING = {torch.float32: 2e-6, torch.bfloat16: 2**-7}
"""The relative error of a sum of products, which depends on the order of its terms."""
PRODUCTS = {"addcmul", "addmm", "baddbmm", "bmm", "convolution", "dot", "mm", "mv"}
LOGARITHMS = {"_log_softmax", "log", "softplus"}
PERTURBED = {*PRODUCTS, *LOGARITHMS, "_softmax", "exp", "mean", "sigmoid", "sum", "tanh"}
MOST_PERTURBATIONS, MARGIN = 24, 4


class Replayable(Protocol):
    def __call__(self, arrays: Sequence[np.ndarray], rows: int | None = None) -> list[np.ndarray]: ...

    def save(self) -> list[np.ndarray]:
        """A flat copy of each parameter and buffer that a call changes in place."""

    def restore(self, saved: Sequence[np.ndarray]) -> None: ...


class MismatchError(Exception):
    """A tape gave another result than torch."""


def checked(
    tape: Replayable, in_torch: Callable[[], list[np.ndarray]], arrays: Sequence[np.ndarray], rows: int | None
) -> list[np.ndarray]:
    """Does just what `tape(arrays, rows)` does. If it raises, the tensors that it updates are as before."""
    before = tape.save()

    def outcome(call: Callable[[], list[np.ndarray]], mode: Any) -> list[np.ndarray]:
        try:
            with mode:
                results = [each.copy() for each in call()]
            return results + tape.save()
        finally:
            tape.restore(before)

    taped, plain = outcome(lambda: tape(arrays, rows), nullcontext()), outcome(in_torch, nullcontext())
    if [each.shape for each in taped] != [each.shape for each in plain]:
        raise MismatchError("its results have other shapes than torch's")
    outputs = len(taped) - len(before)
    errors = list(map(_excess, taped, plain, [None] * outputs + before))
    # A near tie in an argmax, a kink or a cancellation can magnify rounding without limit. So a larger error
    # counts only if noise the size of rounding never moves torch's own result as far (Parker 1997).
    for seed in range(MOST_PERTURBATIONS):
        if not any(each.any() for each in errors):
            break
        for error, moved, exact in zip(errors, outcome(in_torch, Perturbing(seed)), plain, strict=True):
            error[error <= MARGIN * _distance(moved, exact)] = 0
    if worst := max(each.max(initial=0) for each in errors or [np.zeros(0)]):
        raise MismatchError(f"its result is {worst:.3g} from torch's")
    tape.restore(taped[outputs:])
    return taped[:outputs]


@np.errstate(invalid="ignore")
def _distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Flat. It is infinite where only one is NaN."""
    a, b = a.astype(np.float64).ravel(), b.astype(np.float64).ravel()
    distance = np.abs(a - b)
    distance[np.isnan(distance)] = np.inf
    distance[(a == b) | (np.isnan(a) & np.isnan(b))] = 0
    return distance


def _excess(taped: np.ndarray, plain: np.ndarray, before: np.ndarray | None) -> np.ndarray:
    """Each entry's error, or 0 where that is within the tolerance. A result has no `before`."""
    if np.array_equal(taped, plain):
        return np.zeros(plain.size, np.float32)
    error = _distance(taped, plain)
    if plain.dtype.kind == "f" and plain.size:
        finite = np.where(np.isfinite(plain), plain, 0).astype(np.float64).ravel()
        change = np.abs(finite if before is None else finite - before)
        # The mean is capped because the logits of illegal actions are huge.
        allowed = TOLERANCE * (change + min(change.mean(), 1)) + ROUNDING[torch.float32] * np.abs(finite)
        error[error <= allowed + NEGLIGIBLE] = 0
        # Adam magnifies the rounding of a gradient's smallest entries, so an update is judged as a whole.
        # Not by np.linalg.norm, whose threads would go on spinning beside the training.
        if before is not None and np.square(error).sum() <= TOLERANCE**2 * np.square(change).sum():
            error[:] = 0
    return error


class Perturbing(Interceptor):
    """Adds noise the size of rounding to what a tape rounds in its own way: Monte Carlo arithmetic."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Tensor:
        result = operation(*args, **kwargs or {})
        name = operation.overloadpacket.__name__.removesuffix("_")
        if name in PERTURBED and result.dtype in ROUNDING:
            # A product whose terms cancel keeps their error, and a logarithm near 0 has that of 1.
            size = result.abs() + (result.abs().mean() if name in PRODUCTS else float(name in LOGARITHMS))
            noise = torch.randn(result.shape, generator=self._generator).to(result.device)
            result += ROUNDING[result.dtype] * size * noise
        return result
