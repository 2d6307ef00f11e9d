"""The network of the Q family: a torso, a head and, for teams, a mixer."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.policies.algorithms.q_learning.value_network import Bootstrap, ValueNetwork
from sparring.policies.executors import Executor
from sparring.policies.losses.softmax import only_legal
from sparring.policies.losses.values import soft_policy
from sparring.policies.networks.base import Choice, Inputs, Mode, Seen, draw
from sparring.policies.networks.heads import head_class
from sparring.policies.networks.torso import Torso
from sparring.policies.spec import PolicySpec


class Assessment(NamedTuple):
    q: Tensor  # [decision, action]
    prediction: Tensor  # [decision, action, atom]
    legal: Tensor | None
    memory: Tensor


class QNetwork(ValueNetwork):
    """Where an action has several choices, each combination of them is one action.

    For lambda returns it notes, as it acts: V, Q(a), the weight min(1, pi(a) / mu(a)) by which
    exploration cuts a trace (Munos et al. 2016), and the values and weights of V's distribution.
    """

    options: Tensor

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec)
        settings = self.algorithm
        self.actions = self.layout.combinations
        self.torso = Torso(spec.observation, spec.model, len(spec.agents))
        self.set_head(
            head_class(settings.head)(self.torso.width, len(self.actions), settings.atoms, settings.dueling)
        )
        self.most_entropy = math.log(len(self.actions))
        self.drawn_like = np.empty((0, 1), np.int64)
        self.extras_width = 0 if settings.lambda_ is None else 3 + 2 * self.head.atoms
        self.register_buffer("options", torch.from_numpy(self.layout.combined_options), persistent=False)

    def legal(self, mask: Tensor) -> Tensor | None:
        if not mask.shape[1]:
            return None
        return mask if self.layout.width == 1 else mask[:, self.options].all(-1)

    def outputs(self, inputs: Inputs, training: bool) -> tuple[Tensor, Tensor | None, Tensor]:
        """The head's outputs, the legal actions and the new memory."""
        legal = self.legal(inputs.mask)
        with self.precision(training):
            features, memory = self.torso(self.preprocessor(inputs.observation), inputs.seat, inputs.memory)
            outputs = self.head(features, legal)
        return self.plus_skills(outputs, [skill.assess(inputs).q for skill in self.skills]), legal, memory

    def assess(self, inputs: Inputs, training: bool = False) -> Assessment:
        outputs, legal, memory = self.outputs(inputs, training)
        return Assessment(*self.head.predict(outputs), legal, memory)

    def policy(self, assessment: Assessment) -> tuple[Tensor, Tensor]:
        return soft_policy(
            self.worth(assessment.q, assessment.prediction), assessment.legal, self.temperature
        )

    def bootstrap(self, assessment: Assessment, policy: Tensor, bonus: Tensor) -> Bootstrap:
        return self.bootstrap_of(assessment.q, assessment.prediction, policy, bonus)

    def value_within_range(self, value: Tensor) -> Tensor:
        """For a team's or a lone agent's V, which holds an entropy bonus on top of Q."""
        return self.within_range(value, self.spec.members, self.temperature * self.most_entropy)

    def mix(self, q: Tensor, seat: Tensor, state: Tensor) -> Tensor:
        """Members' values [..., row * member] as their teams' [..., row]."""
        members = torch.where(seat >= 0, q, 0.0).unflatten(-1, (len(state), -1))
        return self.mixer(members, self.state_preprocessor(state) if self.state_preprocessor else [])

    def choose(self, seen: Seen, rng: np.random.Generator, mode: Mode, executor: Executor) -> Choice:
        memory, chosen, policy, legal, *noted = executor.by_row(self._consider, seen, self.device, mode)
        if mode != "greedy" and self.temperature > 0:
            chosen = draw(policy, rng.random(len(policy)))
        if len(explorers := self.explorers(len(chosen), rng, mode)):
            chosen[explorers] = draw(legal[explorers], rng.random(len(explorers)))
        if not noted:
            return Choice(self.actions[chosen], memory, chosen[:, None])
        (q, value, values, weights), epsilon, taken = (
            noted,
            self.epsilon.item(),
            (np.arange(len(chosen)), chosen),
        )
        importance = np.minimum(policy[taken] / ((1 - epsilon) * policy[taken] + epsilon / legal.sum(1)), 1)
        extras = np.column_stack([value, q[taken], importance.astype(np.float32), values, weights])
        return Choice(self.actions[chosen], memory, chosen[:, None], extras=extras)

    def _consider(self, mode: Mode, *seen: Tensor) -> list[Tensor]:
        """The new memory, the best action, the policy and the legal actions; for notes, Q and the outlook."""
        assessment = self.assess(Inputs(*seen), mode == "train")
        q, prediction, legal, memory = assessment
        best = only_legal(self.worth(q, prediction), legal).argmax(-1)
        takes_notes = mode == "train" and self.extras_width > 0
        draws = mode != "greedy" and self.temperature > 0
        policy, bonus = self.policy(assessment) if takes_notes or draws else (q[:, :0], q)
        found = [memory, best, policy, torch.ones_like(q, dtype=torch.bool) if legal is None else legal]
        return [*found, q, *self.bootstrap(assessment, policy, bonus)] if takes_notes else found

    def probabilities(self, inputs: Inputs) -> Tensor:
        policy, _ = self.policy(self.assess(inputs))
        each = policy.repeat_interleave(self.layout.width, 1)
        return policy.new_zeros(len(policy), self.layout.mask_width).index_add(
            1, self.options.flatten(), each
        )

    def q_values(self, inputs: Inputs) -> Tensor:
        q, _, legal, _ = self.assess(inputs)
        return q if legal is None else q.where(legal, -torch.inf)

    def value(self, inputs: Inputs) -> Tensor:
        assessment = self.assess(inputs)
        return self.bootstrap(assessment, *self.policy(assessment)).value
