"""Networks that learn to draw from exp(Q / T). Noise is standard normal, [decision, draw, dimension]."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor, nn

from sparring.policies.algorithms.q_learning.continuous.layers import ConditionedMLP
from sparring.policies.algorithms.q_learning.soft import SoftQ
from sparring.policies.losses.energy import (
    LOG_SQRT_2_PI,
    Kernels,
    log_squash,
    rescue_direction,
    stein_direction,
)
from sparring.policies.networks.torso import dense
from sparring.policies.settings import ModelSettings

UNIFORM_SCALE = 0.85
"""The tanh of a Gaussian this wide is nearly uniform."""

Target = Callable[[Tensor], Tensor]
"""From points to the log-density that they should have, up to a constant."""


class Sampler(nn.Module, ABC):
    draws: int
    """For each decision in an update. With more than one, their importance weights choose among them."""
    stride = 1
    """It learns from one in this many decisions of a minibatch."""
    least_weight = 0.0
    """Of its loss. One that does not grow as the temperature falls would vanish beside Adam's epsilon."""

    @abstractmethod
    def kernels(self, features: Tensor, noise: Tensor) -> Kernels:
        """A proposal of known density, with a kernel for each draw."""

    @abstractmethod
    def loss(self, features: Tensor, noise: Tensor, target: Target) -> tuple[Tensor, Tensor | None]:
        """For each decision: what to descend, and the entropy in the cube if that is known."""


class GaussianSampler(Sampler):
    """One Gaussian, squashed by tanh (Haarnoja et al. 2018)."""

    draws = 1
    LOG_SCALES = (-8.0, 1.0)

    def __init__(self, features: int, dimensions: int, model: ModelSettings, algorithm: SoftQ) -> None:
        super().__init__()
        self.body = ConditionedMLP(features, 0, model)
        self.layer = dense(self.body.width, 2 * dimensions, 0.01)

    def kernels(self, features: Tensor, noise: Tensor) -> Kernels:
        centre, log_scale = self.layer(self.body(features)[0]).float()[:, None].chunk(2, -1)
        return Kernels(centre.expand_as(noise), log_scale.clamp(*self.LOG_SCALES).exp().expand_as(noise))

    def loss(self, features: Tensor, noise: Tensor, target: Target) -> tuple[Tensor, Tensor]:
        kernels = self.kernels(features, noise)
        points, spread = kernels.draw(noise), kernels.scale.log().sum((1, 2))
        entropy = spread + noise.shape[-1] * (LOG_SQRT_2_PI + 0.5) + log_squash(points.detach())[:, 0]
        return -(points * _with_score(target, points)[1]).sum((1, 2)) - spread, entropy.detach()


class SteinSampler(Sampler):
    """Noise in, a point out, so it can have any shape. Amortised Stein variational gradient descent
    trains it (Haarnoja et al. 2017).

    Its own density is unknown, so the proposal is kernels of several widths around its points. Every
    fourth kernel covers the whole cube instead, which finds modes that the network has lost.
    """

    stride = 4
    least_weight = 1e-4
    RESCUE = 12.0
    """The weight of the pull towards lost modes, beside a Stein direction of length 1."""

    def __init__(self, features: int, dimensions: int, model: ModelSettings, algorithm: SoftQ) -> None:
        super().__init__()
        self.draws = algorithm.particles
        self.body = ConditionedMLP(features, dimensions, model)
        self.layer = dense(self.body.width, dimensions, 0.01)

    def forward(self, features: Tensor, noise: Tensor) -> Tensor:
        """It starts out uniform."""
        return UNIFORM_SCALE * noise + self.layer(self.body(features, noise)).float().view_as(noise)

    def kernels(self, features: Tensor, noise: Tensor) -> Kernels:
        points = self(features, noise)
        rank = (torch.arange(1, noise.shape[1] + 1, device=noise.device) % 4)[:, None]
        spread = (points - points.mean(1, keepdim=True)).square().mean(1, keepdim=True).sqrt() + 1e-4
        return Kernels(points * (rank > 0), torch.where(rank > 0, spread * 0.5**rank, UNIFORM_SCALE))

    def loss(self, features: Tensor, noise: Tensor, target: Target) -> tuple[Tensor, None]:
        """The noise also serves as scouts, spread over the whole cube."""
        points = self(features, noise)
        fixed = points.detach()
        log_p, score = _with_score(target, points)
        with torch.no_grad():
            scouts = UNIFORM_SCALE * torch.cat([noise, -noise], 1)
            rescue = rescue_direction(fixed, log_p, scouts, target(scouts))
        stein = stein_direction(fixed, score)
        length = stein.square().sum(-1, keepdim=True).mean(1, keepdim=True).sqrt() + 1e-12
        direction = stein / length + self.RESCUE * rescue
        return -(points * direction).sum(-1).mean(-1), None


def _with_score(target: Target, points: Tensor) -> tuple[Tensor, Tensor]:
    """The log-density and its gradient, as constants: the critic behind them is not trained."""
    points = points.detach().requires_grad_()
    log_p = target(points)
    return log_p.detach(), torch.autograd.grad(log_p.sum(), points)[0]


SAMPLERS: dict[str, type[Sampler]] = {"stein": SteinSampler, "gaussian": GaussianSampler}
