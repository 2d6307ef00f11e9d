"""The size of a network, counted as it is built but before its weights take any memory."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from sparring.envs.spaces import Space
from sparring.policies.networks import Network, build_network
from sparring.policies.networks.board import BoardEncoder
from sparring.policies.networks.encoders import Convolutions, pooled
from sparring.policies.networks.heads import Head
from sparring.policies.networks.preprocessor import image_of
from sparring.policies.spec import PolicySpec

_ALLOCATORS = (torch.empty, torch.randn)


class NetworkSize(NamedTuple):
    weights: int
    units: int
    """The numbers that it computes for one decision in training."""


class _TooLargeError(BaseException):
    """It must pass the handlers that report errors in the user's code."""


class _Unfilled(TorchFunctionMode):
    """Leaves new weights unwritten, so that the system gives them no pages."""

    def __init__(self, most: float, fills: bool) -> None:
        super().__init__()
        self.most, self.fills, self.count = most, fills, 0

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(function, "__module__", None) == "torch.nn.init" and not self.fills:
            return kwargs["tensor"]
        if function in _ALLOCATORS and args:
            self.count += math.prod(args[0] if isinstance(args[0], tuple | list) else args)
            if self.count > self.most:
                raise _TooLargeError
        return function(*args, **kwargs)


def image_side(observation: Space) -> int:
    """The shorter side of its largest image, as convolutions meet it; 0 if it has none."""
    images = [image for _, leaf in observation.leaves if (image := image_of(leaf))]
    return max((min(i.height // pooled(i)[0], i.width // pooled(i)[1]) for i in images), default=0)


def size_of(spec: PolicySpec, most_weights: float) -> NetworkSize:
    """It stops counting once there are more than `most_weights`."""
    # The user's code is tried out as it is built, and unwritten weights may be NaN.
    with suppress(_TooLargeError), _Unfilled(most_weights, fills=bool(spec.own_classes)) as mode:
        network = build_network(spec)
        return NetworkSize(sum(each.numel() for each in network.parameters()), _units(network))
    return NetworkSize(mode.count, 0)


def _units(network: Network) -> int:
    """Every unit has a bias, which a convolution uses at each position."""
    units = sum(each.numel() for name, each in network.named_parameters() if "bias" in name)
    units *= network.passes_per_decision
    for part in network.modules():
        if isinstance(part, Convolutions | BoardEncoder):
            layers: Any = part.layers
            units += sum(
                each.out_channels * count for each, count in zip(layers, part.positions, strict=True)
            )
        elif isinstance(part, Head):
            units += part.loss_terms
    return units
