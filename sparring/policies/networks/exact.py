"""Working a network out in float64, where float32's rounding would show in its answers.

A soft policy divides Q by a small temperature, so that its probabilities would change in the fourth
place from one library or batch size to the next, and a search among actions could end elsewhere.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from sparring.policies.algorithms.q_learning.continuous.network import ContinuousQNetwork
from sparring.policies.algorithms.q_learning.value_network import ValueNetwork
from sparring.policies.algorithms.tabular.network import Predictor
from sparring.policies.networks.base import Network


def needs_float64(network: Network) -> bool:
    """A user's own classes are left as they were written."""
    if isinstance(network, Predictor):
        return network.followed is not None and needs_float64(network.followed)
    if isinstance(network, ContinuousQNetwork) and network.sampler.draws == 1:
        return False
    return isinstance(network, ValueNetwork) and network.temperature > 0 and not network.spec.own_classes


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
