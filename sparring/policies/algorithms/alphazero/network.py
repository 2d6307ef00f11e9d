"""A policy and each agent's value on one torso, which moves by search while it trains."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.envs.random_play import random_rows
from sparring.policies.experience import Batch, Transitions
from sparring.policies.networks import ActorCritic, Choice, Inputs
from sparring.policies.networks.heads import ScalarHead
from sparring.policies.search.guided import Guide
from sparring.policies.search.gumbel import Gumbel
from sparring.policies.spec import PolicySpec

DEVIATIONS_IN_THE_RANGE = 2.0
"""As in a game that is won or lost."""


class PolicyValueNetwork(ActorCritic):
    """Values are [decision, agent], from the mover on."""

    critic: ScalarHead
    value_weights: Tensor
    values_all_agents = True

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec, has_critic=False)
        agents = len(spec.agents)
        self.critic, self.extras_width = (
            ScalarHead(self.torso.width, agents),
            1 + agents + self.layout.mask_width,
        )
        weights = torch.tensor([1.0, *[1 / agents] * (agents - 1)])
        self.register_buffer("value_weights", weights, persistent=False)

    def forward_train(self, batch: Batch) -> dict[str, Tensor]:
        logits, critic = self._heads(batch.inputs, training=True)
        log_policy = self.actor.log_policy(logits, batch.mask)[:, 0]
        return {"actor": logits, "log_policy": log_policy, "critic": critic[:, :1], "critics": critic}

    def values_loss(self, outputs: dict[str, Tensor], targets: Tensor) -> Tensor:
        """[row]: squared errors in units of the critic's range, of which the mover's counts most."""
        errors = outputs["critics"] - (targets - self.critic.centre) / self.critic.radius
        return errors.square() @ self.value_weights

    def values_and_policy(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        logits, critic = self._heads(inputs, training=False)
        return self.critic.mean(critic), self.actor.log_policy(logits, inputs.mask)[:, 0].exp()

    def _heads(self, inputs: Inputs, training: bool) -> tuple[Tensor, Tensor]:
        with self.precision(training):
            leaves = self.preprocessor(inputs.observation)
            features, cells, _ = self.torso.with_cells(leaves, inputs.seat, inputs.memory)
            return self.actor_outputs(features, cells), self.critic(features)[:, :, 0]

    def sample_by_search(
        self, seen: Inputs, states: Sequence[Any] | None, guide: Guide, rng: np.random.Generator
    ) -> Choice:
        given, usual_range = self.algorithm, DEVIATIONS_IN_THE_RANGE * self.critic.radius.item()
        gumbel = Gumbel(given.simulations, given.considered, given.value_scale, usual_range)
        found = guide.improve(self, seen, states, gumbel, rng)
        policies, actions = found.policies[:, : self.layout.mask_width], found.actions
        # Self-play that always follows its search never learns the values of the lines that it avoids.
        at_random = random_rows(self.layout, seen.mask, rng)[:, 0]
        actions = np.where(rng.random(len(actions)) < given.epsilon, at_random, actions)
        extras = np.column_stack([actions == found.actions, found.values, found.lines[:, 1:], policies])
        return Choice.of(actions[:, None], seen)._replace(extras=extras)

    def search_results(self, transitions: Transitions) -> list[np.ndarray]:
        """By row: whether its move was the one that search chose, the agents' values, and the policy."""
        return np.split(transitions.extras[:, 0], [1, 1 + len(self.spec.agents)], 1)
