"""A convolution and its ReLU, by the quicker of two ways."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

THIN_PATCH = 64


def convolve(layer: Any, x: Tensor, offset: Tensor | None = None) -> Tensor:
    """On a board of few channels, one product with every patch is over twice as fast as the Conv2d.

    `offset` is a further bias for each row: [row, channel].
    """
    (side, _), (stride, _) = layer.kernel_size, layer.stride
    if (
        layer.in_channels * side**2 > THIN_PATCH
        or side == 1
        or any(layer.padding)
        or torch.is_autocast_enabled("cpu")
    ):
        return (layer(x) if offset is None else layer(x) + offset[:, :, None, None]).relu_()
    patches = x.unfold(2, side, stride).unfold(3, side, stride).permute(0, 2, 3, 4, 5, 1)
    weight = layer.weight.permute(0, 2, 3, 1).flatten(1)
    y = functional.linear(patches.reshape(-1, weight.shape[1]), weight, layer.bias)
    if offset is not None:
        y = y.view(len(offset), -1, len(weight)) + offset[:, None]
    return y.relu().view(-1, *patches.shape[1:3], len(weight)).permute(0, 3, 1, 2)
