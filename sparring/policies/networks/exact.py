"""Working a network out in float64, where float32's rounding would show in its answers.

A soft policy divides Q by a small temperature, so that its probabilities would change in the fourth
place from one library or batch size to the next, and a search among actions could end elsewhere.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


class InFloat64(TorchFunctionMode):
    """Within it, every operation takes and gives float64 in place of float32."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if function.__name__ == "__get__":  # as of `shape`, for which no weights need be converted
            return function(*args, **kwargs or {})
        options = {name: _widened(value) for name, value in (kwargs or {}).items()}
        return _widened((Tensor.double if function is Tensor.float else function)(*_widened(args), **options))


def _widened(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_widened, value))
    return value.double() if isinstance(value, Tensor) and value.dtype == torch.float32 else value
