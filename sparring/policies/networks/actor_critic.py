"""An actor, and a critic of its own or of the team."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from sparring.errors import InputError
from sparring.policies.executors import Executor
from sparring.policies.experience import Batch
from sparring.policies.networks.actions import ActionHead
from sparring.policies.networks.base import Choice, Greedy, Inputs, Mode, Network
from sparring.policies.networks.board import SpatialHead
from sparring.policies.networks.heads import ScalarHead
from sparring.policies.networks.torso import Torso
from sparring.policies.settings import central_model
from sparring.policies.spec import PolicySpec


class ActorCritic(Network):
    """By default the critic shares the actor's torso where that is costly or has memory."""

    def __init__(self, spec: PolicySpec, has_critic: bool = True, shares_torso: bool | None = None) -> None:
        super().__init__(spec)
        self.spatial: SpatialHead | None = None
        self.drawn_like = self.layout.empty(0)
        self._build_actor()
        self.critic_torso: Torso | None = None
        self.critic: ScalarHead | None = None
        if has_critic:
            self._build_critic(shares_torso)

    def _build_actor(self) -> None:
        self.torso = Torso(self.spec.observation, self.spec.model, len(self.spec.agents))
        self.actor = ActionHead(self.torso.width, self.layout)
        is_one_choice = self.layout.discrete and self.layout.width == 1
        self.spatial = SpatialHead.fitting(self.torso.encoder, self.layout.mask_width if is_one_choice else 0)

    def _build_critic(self, shares_torso: bool | None) -> None:
        spec = self.spec
        if spec.state:
            self.critic_torso = Torso(spec.state, central_model(spec.model))
        elif not (
            self.memory_size or (self.torso.encoder.is_trained if shares_torso is None else shares_torso)
        ):
            self.critic_torso = Torso(spec.observation, spec.model, len(spec.agents))
        self.critic = ScalarHead((self.critic_torso or self.torso).width)

    def outputs(self, inputs: Inputs, training: bool) -> tuple[Tensor, Tensor]:
        """The actor's outputs, and the new memory."""
        with self.precision(training):
            leaves = self.preprocessor(inputs.observation)
            features, cells, memory = self.torso.with_cells(leaves, inputs.seat, inputs.memory)
            return self.actor_outputs(features, cells), memory

    def actor_outputs(self, features: Tensor, cells: Tensor | None) -> Tensor:
        outputs = self.actor(features)
        return outputs if self.spatial is None else outputs + self.spatial(cells)[:, :, 0]

    def forward_train(self, batch: Batch) -> dict[str, Tensor]:
        """The outputs of `actor` and `critic`, the `log_prob` of each action taken, and the `entropy`."""
        inputs = batch.inputs
        with self.precision(True):
            leaves = self.preprocessor(inputs.observation)
            features, cells, _ = self.torso.with_cells(leaves, inputs.seat, inputs.memory)
            outputs = {"actor": self.actor_outputs(features, cells)}
            if self.critic_torso is not None:
                outputs["critic"] = self.critic_outputs(inputs, batch.state, leaves)
            elif self.critic is not None:
                outputs["critic"] = self.critic(features)[:, 0]
        log_prob, entropy = self.actor.log_prob_and_entropy(outputs["actor"], inputs.mask, batch.action)
        return outputs | {"log_prob": log_prob, "entropy": entropy}

    def value_loss(self, outputs: dict[str, Tensor], targets: Tensor) -> Tensor:
        """[row]: the squared error, in units of the critic's range. `targets` are in reward units."""
        assert self.critic is not None
        return self.critic.loss(outputs["critic"], targets[:, None])

    def fit_critic(self, mean: float, deviation: float, shift: float) -> None:
        """Give the critic the range of its targets (PopArt), and raise all its values by `shift`."""
        assert self.critic is not None
        was_fitted = self.critic.is_fitted
        self.critic.centre.add_(shift)
        self.critic.move_range(mean, deviation, keep_predictions=was_fitted)

    def state_values(self, batch: Batch) -> Tensor:
        """[row], in reward units."""
        assert self.critic is not None
        with self.precision(True):
            return self.critic.mean(self.critic_outputs(batch.inputs, batch.state))[:, 0]

    def critic_outputs(self, inputs: Inputs, state: Tensor, leaves: list[Tensor] | None = None) -> Tensor:
        """[row, 1]"""
        assert self.critic is not None
        seen = (
            self.state_preprocessor(state)
            if self.state_preprocessor
            else leaves or self.preprocessor(inputs.observation)
        )
        features, _ = (self.critic_torso or self.torso)(seen, inputs.seat, inputs.memory)
        return self.critic(features)[:, 0]

    def greedy(self, inputs: Inputs) -> Greedy:
        outputs, memory = self.outputs(inputs, False)
        return Greedy(self.actor.mode(outputs, inputs.mask), memory)

    def for_environment(self, drawn: Any, constant: Callable[[np.ndarray], Any] = np.asarray) -> Any:
        return self.actor.for_environment(drawn, constant)

    def sample(self, seen: Inputs, rng: np.random.Generator, mode: Mode, executor: Executor) -> Choice:
        memory, *parameters = executor.by_row(
            self._distribution_parameters, seen, self.device, mode == "train"
        )
        drawn, log_prob = self.actor.sample(*parameters, rng=rng)
        return Choice(self.for_environment(drawn).astype(drawn.dtype, copy=False), memory, drawn, log_prob)

    def _distribution_parameters(self, training: bool, *seen: Tensor) -> list[Tensor]:
        inputs = Inputs(*seen)
        outputs, memory = self.outputs(inputs, training)
        return [memory, *self.actor.distribution_parameters(outputs, inputs.mask)]

    def as_drawn(self, rows: np.ndarray) -> np.ndarray:
        return self.actor.as_drawn(rows)

    def probabilities(self, inputs: Inputs) -> Tensor:
        if not self.actor.choices:
            raise InputError(f"Probabilities need discrete actions, and this policy has {self.spec.action}.")
        outputs, _ = self.outputs(inputs, False)
        policy = self.actor.log_policy(outputs, inputs.mask).exp()
        # A tape cannot index by a mask, and a single choice has no padding to drop.
        return policy[:, 0] if self.actor.choices == 1 else policy[:, self.actor.is_option]

    def value(self, inputs: Inputs) -> Tensor:
        if self.critic is None:
            raise InputError("This policy was trained with no baseline, so it has no values.")
        if self.state_preprocessor:
            raise InputError("This policy's critic is central: one agent's observation gives it no value.")
        return self.critic.mean(self.critic_outputs(inputs, inputs.observation))[:, 0]
