"""Heads: what is learned of a return, in reward units whatever their size.

A head's layer works in its range, mapped to [-1, 1]. When the range changes, the layer is
adjusted so that its predictions stay as they were (van Hasselt et al. 2016).
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from sparring.policies.networks.torso import dense
from sparring.policies.rules.softmax import log_softmax, softmax
from sparring.policies.rules.values import dueling, project


class Head(nn.Module, ABC):
    """Outputs are [decision, action, atom]. A distribution is values and their weights."""

    centre: Tensor
    radius: Tensor

    def __init__(self, features: int, actions: int, atoms: int, dueling: bool = False) -> None:
        super().__init__()
        self.atoms, self.dueling = atoms, dueling
        self.layer = dense(features, (actions + dueling) * atoms, 0.05)
        self.register_buffer("centre", torch.zeros(()))
        self.register_buffer("radius", torch.ones(()))

    def forward(self, features: Tensor, legal: Tensor | None = None) -> Tensor:
        outputs = self.layer(features).float().view(len(features), -1, self.atoms)
        return dueling(outputs[:, :1], outputs[:, 1:], legal) if self.dueling else outputs

    @torch.no_grad()
    def move_range(self, centre: float, radius: float, keep_predictions: bool) -> None:
        if keep_predictions:
            old_centre, old_radius = self.centre.item(), self.radius.item()
            weight = self.layer.weight.view(-1, self.atoms, self.layer.in_features)
            bias = self.layer.bias.view(-1, self.atoms)
            self._adjust(weight, bias, (centre - old_centre) / old_radius, radius / old_radius)
        self.centre.fill_(centre)
        self.radius.fill_(radius)

    @abstractmethod
    def _adjust(self, weight: Tensor, bias: Tensor, shift: float, stretch: float) -> None:
        """Adapt the layer in place to a range in which x stands for what shift + stretch x did."""

    @abstractmethod
    def predict(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """Q [decision, action], and the prediction [decision, action, atom] behind it."""

    @abstractmethod
    def distribution(self, prediction: Tensor) -> tuple[Tensor, Tensor]:
        """Of one action: [..., atom] -> values and weights, each [..., atom]."""

    def mixture(self, prediction: Tensor, policy: Tensor) -> tuple[Tensor, Tensor]:
        """The distribution when the action is drawn from `policy`: each [decision, points]."""
        return self.distribution((prediction * policy[..., None]).sum(1))

    @abstractmethod
    def target(self, values: Tensor, weights: Tensor) -> Tensor:
        """A distribution in the form that `loss` takes: [decision, atom]."""

    @abstractmethod
    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """[decision, atom] of the action taken -> [decision]"""


class ScalarHead(Head):
    """The mean alone."""

    def __init__(self, features: int, actions: int = 1, atoms: int = 1, dueling: bool = False) -> None:
        super().__init__(features, actions, 1, dueling)

    def _adjust(self, weight: Tensor, bias: Tensor, shift: float, stretch: float) -> None:
        bias -= shift
        bias /= stretch
        weight /= stretch

    def mean(self, outputs: Tensor) -> Tensor:
        return torch.addcmul(self.centre, outputs, self.radius)

    def predict(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        q = self.mean(outputs)
        return q[..., 0], q

    def distribution(self, prediction: Tensor) -> tuple[Tensor, Tensor]:
        return prediction, torch.ones_like(prediction)

    def target(self, values: Tensor, weights: Tensor) -> Tensor:
        return (values * weights).sum(-1, keepdim=True)

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        # Squared, not Huber: that would learn something between the mean and the median.
        return (outputs - (target - self.centre) / self.radius).square()[:, 0]


class CategoricalHead(Head):
    """Probabilities of evenly spaced returns (Bellemare et al. 2017)."""

    grid: Tensor
    UNSEEN = -8.0
    """The logit that a new atom gets, beside that of the old range's nearest end."""

    def __init__(self, features: int, actions: int, atoms: int, dueling: bool = False) -> None:
        super().__init__(features, actions, atoms, dueling)
        self.register_buffer("grid", torch.linspace(-1, 1, atoms), persistent=False)

    @property
    def support(self) -> Tensor:
        return torch.addcmul(self.centre, self.grid, self.radius)

    def _adjust(self, weight: Tensor, bias: Tensor, shift: float, stretch: float) -> None:
        old = (shift + stretch * self.grid)[:, None]
        interpolate = project(old, torch.ones_like(old), self.grid)
        spacings_outside = (old[:, 0].abs() - 1).clamp(min=0) / (2 * stretch / (self.atoms - 1))
        weight.copy_(interpolate @ weight)
        bias.copy_(bias @ interpolate.T + self.UNSEEN * spacings_outside.clamp(max=1).square())

    def predict(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        probabilities = softmax(outputs)
        return (self.support @ probabilities.movedim(-1, 0).flatten(1)).view(
            outputs.shape[:-1]
        ), probabilities

    def distribution(self, prediction: Tensor) -> tuple[Tensor, Tensor]:
        return self.support.expand_as(prediction), prediction

    def target(self, values: Tensor, weights: Tensor) -> Tensor:
        return project(values, weights, self.support)

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        return -(target * log_softmax(outputs)).sum(-1)


HEADS: dict[str, type[Head]] = {"scalar": ScalarHead, "categorical": CategoricalHead}
