"""One update: gradients, their average over the learners, then Adam on one flat buffer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sparring.policies.networks.base import to_numpy
from sparring.policies.settings import DeepSettings
from sparring.policies.trainers.gradient import Gradient
from sparring.policies.trainers.peers import Peers


def as_one_buffer(parameters: Sequence[nn.Parameter]) -> Tensor:
    """A flat tensor, of which the parameters are views from now on."""
    weights = torch.cat([parameter.detach().flatten() for parameter in parameters])
    views = weights.split([parameter.numel() for parameter in parameters])
    for parameter, view in zip(parameters, views, strict=True):
        parameter.data = view.view_as(parameter)
    return weights


class Optimiser:
    """It makes the network's parameters views of one buffer, so move the network to its device first."""

    def __init__(
        self, gradient: Gradient, parameters: Sequence[nn.Parameter], settings: DeepSettings, peers: Peers
    ) -> None:
        self.gradient, self.settings, self.peers = gradient, settings, peers
        self.weights = as_one_buffer(parameters)
        self.moments = {
            "mean": torch.zeros_like(self.weights),
            "square": torch.zeros_like(self.weights),
            "steps": self.weights.new_zeros(()),
        }

    def step(self, batch: list[Tensor] | None, lr: float) -> Tensor | None:
        """Returns the objective's report. A learner with no batch still takes the others' step."""
        gradient, report = self.gradient(batch) if batch else (torch.zeros_like(self.weights), None)
        if self.peers.size > 1:
            counted = torch.cat([gradient, gradient.new_full((1,), bool(batch))])
            self.peers.sum(counted)
            gradient = counted[:-1] / counted[-1].clamp(min=1)
        too_long_by = (torch.linalg.vector_norm(gradient) / self.settings.max_grad_norm).clamp_(min=1)
        mean, square, steps = self.moments.values()
        steps += 1
        # What torch.optim.Adam(fused=True) calls, without its 50 microseconds of bookkeeping.
        torch._fused_adam_(
            [self.weights], [gradient], [mean], [square], [], [steps], grad_scale=too_long_by,
            lr=lr, beta1=self.settings.momentum, beta2=0.99, eps=1e-6,
            weight_decay=0.0, amsgrad=False, maximize=False,
        )  # fmt: skip
        return report

    def state(self) -> dict[str, np.ndarray]:
        return {f"adam.{name}": to_numpy(tensor).copy() for name, tensor in self.moments.items()}

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        for name, tensor in self.moments.items():
            tensor.copy_(torch.tensor(state[f"adam.{name}"]).view_as(tensor))
