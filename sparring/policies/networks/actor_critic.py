"""The network of the policy-gradient family: an actor, and a critic of its own or of the team."""

import numpy as np
from torch import Tensor

from sparring.errors import InputError
from sparring.policies.executors import Executor
from sparring.policies.networks.actions import ActionHead
from sparring.policies.networks.base import Choice, Inputs, Mode, Network, Seen
from sparring.policies.networks.heads import ScalarHead
from sparring.policies.networks.torso import Torso
from sparring.policies.settings import PolicyGradient, central_model
from sparring.policies.spec import PolicySpec


class ActorCritic(Network):
    """The critic shares the actor's torso where that is costly or has memory, and else has its own."""

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec)
        settings = spec.algorithm
        has_critic = isinstance(settings, PolicyGradient) and settings.baseline
        self.torso = Torso(spec.observation, spec.model, len(spec.agents))
        self.actor = ActionHead(self.torso.width, self.layout)
        self.drawn_like = self.layout.empty(0)
        self.critic_torso: Torso | None = None
        if spec.state:
            self.critic_torso = Torso(spec.state, central_model(spec.model))
        elif has_critic and not (self.memory_size or self.torso.encoder.is_trained):
            self.critic_torso = Torso(spec.observation, spec.model, len(spec.agents))
        self.critic = ScalarHead((self.critic_torso or self.torso).width) if has_critic else None

    def outputs(self, inputs: Inputs, training: bool) -> tuple[Tensor, Tensor]:
        """The actor's outputs, and the new memory."""
        with self.precision(training):
            features, memory = self.torso(self.preprocessor(inputs.observation), inputs.seat, inputs.memory)
            return self.actor(features), memory

    def both_outputs(self, inputs: Inputs, state: Tensor) -> tuple[Tensor, Tensor | None]:
        """The actor's outputs and the critic's, for an update."""
        with self.precision(True):
            leaves = self.preprocessor(inputs.observation)
            features, _ = self.torso(leaves, inputs.seat, inputs.memory)
            if self.critic is None:
                return self.actor(features), None
            if self.critic_torso is None:
                return self.actor(features), self.critic(features)[:, 0]
            return self.actor(features), self.critic_outputs(inputs, state, leaves)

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

    def choose(self, seen: Seen, rng: np.random.Generator, mode: Mode, executor: Executor) -> Choice:
        memory, *distribution_parameters = executor.by_row(
            self._distribution_parameters, seen, self.device, mode == "train"
        )
        drawn, log_prob = self.actor.sample(*distribution_parameters, rng=rng, greedy=mode == "greedy")
        return Choice(self.actor.for_environment(drawn), memory, drawn, log_prob)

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
        return self.actor.log_policy(outputs, inputs.mask).exp()[:, self.actor.is_option]

    def value(self, inputs: Inputs) -> Tensor:
        if self.critic is None:
            raise InputError("This policy was trained with no baseline, so it has no values.")
        if self.state_preprocessor:
            raise InputError("This policy's critic is central: one agent's observation gives it no value.")
        return self.critic.mean(self.critic_outputs(inputs, inputs.observation))[:, 0]
