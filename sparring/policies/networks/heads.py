"""Heads: what is learned of a return, in reward units whatever their size.

A head's layer works in its range, mapped to [-1, 1]. When the range changes, the layer is
adjusted so that its predictions stay as they were: PopArt (van Hasselt et al. 2016).
"""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from sparring.imports import import_subclass
from sparring.policies.executors import as_tensors
from sparring.policies.losses.quantiles import equal_parts, quantile_loss
from sparring.policies.losses.softmax import log_softmax, softmax
from sparring.policies.losses.values import dueling, project
from sparring.policies.networks.board import SpatialHead
from sparring.policies.networks.torso import dense


class Head(nn.Module, ABC):
    """Outputs are [decision, action, atom]. A distribution is values and their weights."""

    centre: Tensor
    radius: Tensor

    def __init__(self, features: int, actions: int, atoms: int, dueling: bool = False) -> None:
        super().__init__()
        self.atoms, self.dueling = atoms, dueling
        self.layer = dense(features, (actions + dueling) * atoms, 0.05)
        self.spatial: SpatialHead | None = None
        self.register_buffer("centre", torch.zeros(()))
        self.register_buffer("radius", torch.ones(()))

    def forward(self, features: Tensor, legal: Tensor | None = None, cells: Tensor | None = None) -> Tensor:
        outputs = self._linear(features).float().view(len(features), -1, self.atoms)
        if self.spatial is not None:
            by_action = outputs[:, self.dueling :] + self.spatial(cells)
            return dueling(outputs[:, :1], by_action, legal) if self.dueling else by_action
        return dueling(outputs[:, :1], outputs[:, 1:], legal) if self.dueling else outputs

    def _linear(self, features: Tensor) -> Tensor:
        return self.layer(features)

    @property
    def is_fitted(self) -> bool:
        """Whether its range was ever set."""
        return (self.centre.item(), self.radius.item()) != (0, 1)

    @property
    def loss_terms(self) -> int:
        """The numbers that its loss works out for one decision."""
        return self.atoms

    def redraw(self, rng: np.random.Generator) -> None:
        """Called after each update, for a head that resamples something, as IQN does its quantile levels."""

    @torch.no_grad()
    def move_range(self, centre: float, radius: float, keep_predictions: bool) -> None:
        if keep_predictions:
            old_centre, old_radius = self.centre.item(), self.radius.item()
            self._adjust((centre - old_centre) / old_radius, radius / old_radius)
        self.centre.fill_(centre)
        self.radius.fill_(radius)

    @abstractmethod
    def _adjust(self, shift: float, stretch: float) -> None:
        """Adapt the layer in place to a range in which x stands for what shift + stretch x did."""

    @abstractmethod
    def predict(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """Q [decision, action], and the prediction [decision, action, atom] behind it."""

    @abstractmethod
    def distribution(self, prediction: Tensor) -> tuple[Tensor, Tensor]:
        """Of one action: [..., atom] -> values and weights, each [..., atom]."""

    def select(self, prediction: Tensor, policy: Tensor) -> tuple[Tensor, Tensor]:
        """The distribution of the one action that `policy` takes: each [decision, atom]."""
        return self.distribution((prediction * policy[..., None]).sum(1))

    def mixture(self, prediction: Tensor, policy: Tensor) -> tuple[Tensor, Tensor]:
        """The same when the action is drawn from `policy`. Means and probabilities just average."""
        return self.select(prediction, policy)

    @abstractmethod
    def target(self, values: Tensor, weights: Tensor) -> Tensor:
        """A distribution in the form that `loss` takes: [decision, atom]."""

    @abstractmethod
    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """[decision, atom] of the action taken -> [decision]"""


class PointsHead(Head):
    """Its outputs are returns, all equally likely."""

    def _adjust(self, shift: float, stretch: float) -> None:
        self.layer.bias.sub_(shift).div_(stretch)
        self.layer.weight.div_(stretch)
        for parameter in self.spatial.parameters() if self.spatial else ():
            parameter.div_(stretch)

    def mean(self, outputs: Tensor) -> Tensor:
        return torch.addcmul(self.centre, outputs, self.radius)

    def distribution(self, prediction: Tensor) -> tuple[Tensor, Tensor]:
        return prediction, torch.full_like(prediction, 1 / self.atoms)


class ScalarHead(PointsHead):
    """The mean alone."""

    def __init__(self, features: int, actions: int = 1, atoms: int = 1, dueling: bool = False) -> None:
        super().__init__(features, actions, 1, dueling)

    def predict(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        q = self.mean(outputs)
        return q[..., 0], q

    def target(self, values: Tensor, weights: Tensor) -> Tensor:
        return (values * weights).sum(-1, keepdim=True)

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        # Squared, not Huber: that would learn something between the mean and the median.
        return (outputs - (target - self.centre) / self.radius).square()[:, 0]


class CategoricalHead(Head):
    """Probabilities of evenly spaced returns (Bellemare et al. 2017)."""

    grid: Tensor
    UNSEEN = -6.0
    """The logit that a new atom gets, beside that of the old range's nearest end."""

    def __init__(self, features: int, actions: int, atoms: int, dueling: bool = False) -> None:
        super().__init__(features, actions, atoms, dueling)
        self.register_buffer("grid", torch.linspace(-1, 1, atoms), persistent=False)

    @property
    def support(self) -> Tensor:
        return torch.addcmul(self.centre, self.grid, self.radius)

    def _adjust(self, shift: float, stretch: float) -> None:
        weight = self.layer.weight.view(-1, self.atoms, self.layer.in_features)
        bias = self.layer.bias.view(-1, self.atoms)
        old = (shift + stretch * self.grid)[:, None]
        interpolate = project(old, torch.ones_like(old), self.grid)
        spacings_outside = (old[:, 0].abs() - 1).clamp(min=0) / (2 * stretch / (self.atoms - 1))
        weight.copy_(interpolate @ weight)
        for parameter in self.spatial.parameters() if self.spatial else ():
            by_atom = parameter.view(len(parameter) // self.atoms, self.atoms, -1)
            by_atom.copy_(interpolate @ by_atom)
        lowered = bias @ interpolate.T + self.UNSEEN * spacings_outside.clamp(max=1).square()
        # Atoms that sank lower with each widening would take ever longer to be learned.
        bias.copy_(lowered.maximum(lowered.amax(1, keepdim=True) + self.UNSEEN))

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


class QuantileHead(PointsHead):
    """The returns at evenly spaced levels of probability (Dabney et al. 2018a)."""

    levels: Tensor
    SMOOTHING = 0.01
    """The loss is quadratic within this share of the range's radius."""

    def __init__(self, features: int, actions: int, atoms: int, dueling: bool = False) -> None:
        super().__init__(features, actions, atoms, dueling)
        self.register_buffer("levels", (torch.arange(atoms) + 0.5) / atoms, persistent=False)

    @property
    def learned_levels(self) -> Tensor:
        return self.levels

    @property
    def loss_terms(self) -> int:
        return self.atoms**2

    def predict(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        quantiles = self.mean(outputs)
        return quantiles.mean(-1), quantiles

    def mixture(self, prediction: Tensor, policy: Tensor) -> tuple[Tensor, Tensor]:
        weights = (policy / self.atoms).repeat_interleave(self.atoms, 1)
        return self.distribution(equal_parts(prediction.flatten(1), weights, self.atoms))

    def target(self, values: Tensor, weights: Tensor) -> Tensor:
        is_own_kind = values.shape[1] == self.atoms
        return values if is_own_kind else equal_parts(values, weights, self.atoms)

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        return quantile_loss(
            outputs, self.learned_levels, (target - self.centre) / self.radius, self.SMOOTHING
        )


class ImplicitHead(QuantileHead):
    """The return as a function of the level, whose cosines gate the features (Dabney et al. 2018b).

    It learns at levels that are drawn anew for each update, one from each of `atoms` equal spans,
    and acts on the middles of those spans.
    """

    drawn_levels: Tensor
    frequencies: Tensor
    COSINES = 64

    def __init__(self, features: int, actions: int, atoms: int, dueling: bool = False) -> None:
        super().__init__(features, actions, atoms, dueling)
        # Small gates on ordinary weights: the other way round, the levels are slow to part.
        self.layer = dense(features, actions + dueling, 1.0)
        self.embedding = dense(self.COSINES, features, 0.08)
        self.register_buffer("frequencies", math.pi * torch.arange(self.COSINES), persistent=False)
        self.register_buffer("drawn_levels", self.levels.clone())

    @property
    def learned_levels(self) -> Tensor:
        return self.drawn_levels

    def redraw(self, rng: np.random.Generator) -> None:
        levels = (np.arange(self.atoms) + rng.random(self.atoms)) / self.atoms
        self.drawn_levels.copy_(as_tensors([levels], self.drawn_levels.device)[0])

    def _linear(self, features: Tensor) -> Tensor:
        levels = self.drawn_levels if torch.is_grad_enabled() else self.levels
        gates = self.embedding((levels[:, None] * self.frequencies).cos())
        # A minibatch shares its levels, so gating the weights does what gating each decision would.
        weight = (self.layer.weight[:, None] * gates).flatten(0, 1)
        return nn.functional.linear(features, weight, self.layer.bias.repeat_interleave(self.atoms))


HEADS: dict[str, type[Head]] = {
    "scalar": ScalarHead,
    "categorical": CategoricalHead,
    "quantile": QuantileHead,
    "implicit": ImplicitHead,
}


def head_class(name: str) -> type[Head]:
    return HEADS.get(name) or import_subclass(name, Head, "algorithm.head")  # type: ignore[type-abstract]
