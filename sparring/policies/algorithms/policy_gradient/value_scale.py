"""PopArt (van Hasselt et al. 2016) for a critic that is not ours, and must keep its values in reward units.

Our heads learn in the range of the returns, and scale their outputs. Here the range stays folded into the
critic's last layer. Adam then learns the same if that layer's steps are multiplied by the range's radius.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn


class ValueScale(nn.Module):
    radius: Tensor
    is_fitted: Tensor

    def __init__(self, module: nn.Module, values: Callable[[], Tensor]) -> None:
        """`values` calls the module's critic on a few rows."""
        super().__init__()
        self.register_buffer("radius", torch.ones(()))
        self.register_buffer("is_fitted", torch.zeros(()))
        self._place = _output_unit(module, values)

    def last_layer(self, module: nn.Module) -> list[Tensor]:
        """Views of the weights and the bias that give the values. Empty if no linear layer gives them."""
        if self._place is None:
            return []
        name, unit = self._place
        layer = module.get_submodule(name)
        return [layer.get_parameter(part).detach()[unit] for part in ("weight", "bias")]

    def fit(self, module: nn.Module, mean: float, deviation: float, shift: float) -> None:
        """At first, outputs near 0 come to stand for returns near the mean. Later they rise by `shift`."""
        if layer := self.last_layer(module):
            weight, bias = layer
            if not self.is_fitted:
                weight.mul_(deviation)
                bias.mul_(deviation)
            bias.add_(shift if self.is_fitted else mean)
        self.radius.fill_(deviation)
        self.is_fitted.fill_(1)


@torch.enable_grad()
def _output_unit(module: nn.Module, values: Callable[[], Tensor]) -> tuple[str, int] | None:
    """The linear layer and the unit of it whose bias, and no other of that layer, is added to every value."""
    biases = {
        name: layer.bias
        for name, layer in module.named_modules()
        if type(layer) is nn.Linear
        and all(isinstance(each, nn.Parameter) and each.requires_grad for each in (layer.weight, layer.bias))
    }
    if not biases or not (found := values()).requires_grad:
        return None
    slopes = torch.autograd.grad(found.sum(), list(biases.values()), materialize_grads=True)
    for name, slope in zip(biases, slopes, strict=True):
        if slope.count_nonzero() == 1 and slope.max() == len(found):
            return name, int(slope.argmax())
    return None
