"""What the networks of the Q family share, whether their actions are discrete or continuous."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from sparring.policies.algorithms.q_learning.algorithm import QLearning
from sparring.policies.algorithms.q_learning.targets import Bootstrap, NStepTrace
from sparring.policies.experience import Batch
from sparring.policies.losses.quantiles import worst_share_mean
from sparring.policies.networks.base import Mode, Network
from sparring.policies.networks.heads import Head
from sparring.policies.networks.mixers import mixer_class
from sparring.policies.settings import scheduled
from sparring.policies.spec import PolicySpec


class ValueNetwork(Network):
    """A composition's Q is the mean of its frozen skills', plus its own, which starts at 0."""

    algorithm: QLearning
    epsilon: Tensor
    most_entropy: float

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec)
        algorithm = self.algorithm
        self.temperature = float(algorithm.temperature)
        self.mixer = mixer_class(algorithm.mixer)(spec)
        self.register_buffer("epsilon", torch.tensor(scheduled(algorithm.epsilon, 0.0), dtype=torch.float32))
        kind: Any = type(self)
        self.skills: list[Self] = [kind(skill) for skill in spec.skills]
        self.frozen_skills = nn.ModuleList(self.skills).requires_grad_(False)

    @property
    def current_temperature(self) -> Tensor | float:
        return self.temperature

    @property
    def return_radius(self) -> float:
        return self.head.radius.item()

    @property
    def needs_float64(self) -> bool:
        return self.temperature > 0 and not self.spec.own_classes

    @abstractmethod
    def td_losses(self, batch: Batch, outputs: dict[str, Tensor], target: Tensor) -> Tensor:
        """[row]: the head's loss for the actions taken."""

    @abstractmethod
    def look_ahead(self, batch: Batch) -> tuple[Bootstrap, NStepTrace | None]:
        """By the target network: what the later decisions are worth, and their trace if n_step is above 1."""

    def weights_to_continue(self) -> dict[str, Tensor] | None:
        if self.skills and not self.head.layer.weight.any():
            return self.frozen_skills.state_dict(prefix="frozen_skills.")
        return None

    def set_head(self, head: Head) -> None:
        self.head = head
        if self.skills:
            nn.init.zeros_(head.layer.weight)

    def plus_skills(self, outputs: Tensor, skills_q: list[Tensor]) -> Tensor:
        if not skills_q:
            return outputs
        return outputs + (torch.stack(skills_q).mean(0) / self.head.radius)[..., None]

    def action_scores(self, q: Tensor, prediction: Tensor) -> Tensor:
        """What actions are chosen by: Q, or with a `risk` the mean of the worst returns."""
        if self.algorithm.risk == 1:
            return q
        return worst_share_mean(*self.head.distribution(prediction), self.algorithm.risk)

    def bootstrap_of(self, q: Tensor, prediction: Tensor, policy: Tensor, bonus: Tensor) -> Bootstrap:
        is_certain = self.temperature == 0 or q.shape[1] == 1
        values, weights = (self.head.select if is_certain else self.head.mixture)(prediction, policy)
        return Bootstrap((q * policy).sum(-1) + bonus, self.within_range(values) + bonus[:, None], weights)

    def within_range(self, values: Tensor, members: int = 1, bonus: float = 0.0) -> Tensor:
        """Later values count only as far as the head's range reaches, so only rewards can widen it.

        Else the maximum's bias, which grows with the range, would widen the range without end.
        """
        if self.algorithm.support != "auto":
            return values
        centre, radius = members * self.head.centre, members * self.head.radius
        return values.maximum(centre - radius).minimum(centre + radius + members * bonus)

    def explorers(self, count: int, rng: np.random.Generator, mode: Mode) -> np.ndarray:
        """Which of these decisions are to be made at random."""
        if mode == "train" and (epsilon := self.epsilon.item()) > 0:
            return (rng.random(count) < epsilon).nonzero()[0]
        return np.empty(0, np.int64)
