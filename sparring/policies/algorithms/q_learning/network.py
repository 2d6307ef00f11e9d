"""The network of the Q family: a torso, a head and, for teams, a mixer."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.policies.algorithms.q_learning.targets import Bootstrap, NStepTrace
from sparring.policies.algorithms.q_learning.value_network import ValueNetwork
from sparring.policies.executors import Executor
from sparring.policies.experience import Batch
from sparring.policies.losses.softmax import only_legal
from sparring.policies.losses.values import soft_policy
from sparring.policies.networks.base import Choice, Greedy, Inputs, Mode, draw
from sparring.policies.networks.board import SpatialHead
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

    For lambda returns, its extras are V, Q(a), the weight min(1, pi(a) / mu(a)) by which exploration cuts a
    trace, as in Retrace (Munos et al. 2016), and the values and weights of V's distribution. Its `log_prob`
    is then that of mu, the policy with its exploration.
    """

    values_actions = True

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec)
        algorithm = self.algorithm
        self.number_combinations()
        self.torso = Torso(spec.observation, spec.model, len(spec.agents))
        self.set_head(
            head_class(algorithm.head)(
                self.torso.width, len(self.actions), algorithm.atoms, algorithm.dueling
            )
        )
        if algorithm.head in ("scalar", "categorical", "quantile") and not self.skills:
            self.head.spatial = SpatialHead.fitting(self.torso.encoder, len(self.actions), self.head.atoms)
        self.learns_distributions = self.head.atoms > 1
        self.most_entropy = math.log(len(self.actions))
        self.extras_width = 0 if algorithm.lambda_ is None else 3 + 2 * self.head.atoms

    def outputs(self, inputs: Inputs, training: bool) -> tuple[Tensor, Tensor | None, Tensor]:
        """The head's outputs, the legal actions and the new memory."""
        legal = self.legal_combinations(inputs.mask)
        with self.precision(training):
            leaves = self.preprocessor(inputs.observation)
            features, cells, memory = self.torso.with_cells(leaves, inputs.seat, inputs.memory)
            outputs = self.head(features, legal, cells) if self.head.spatial else self.head(features, legal)
        return self.plus_skills(outputs, [skill.assess(inputs).q for skill in self.skills]), legal, memory

    def assess(self, inputs: Inputs, training: bool = False) -> Assessment:
        outputs, legal, memory = self.outputs(inputs, training)
        return Assessment(*self.head.predict(outputs), legal, memory)

    def policy(self, assessment: Assessment) -> tuple[Tensor, Tensor]:
        return soft_policy(
            self.action_scores(assessment.q, assessment.prediction), assessment.legal, self.temperature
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

    def forward_train(self, batch: Batch) -> dict[str, Tensor]:
        """The head's outputs: for every action, [decision, action, atom], and for those taken."""
        outputs, _, _ = self.outputs(batch.inputs, training=True)
        taken = outputs.gather(1, batch.action[:, :, None].expand(-1, 1, self.head.atoms))[:, 0]
        return {"head": outputs, "taken": taken}

    def td_losses(self, batch: Batch, outputs: dict[str, Tensor], target: Tensor) -> Tensor:
        head, members, taken = self.head, self.spec.members, outputs["taken"]
        if self.algorithm.learns_as_team:
            # The head's range is that of one member's share of the team's return.
            team = self.mix(head.predict(taken)[0], batch.seat, batch.state)[:, None]
            taken, target = (team / members - head.centre) / head.radius, target / members
        return head.loss(taken, target)

    def look_ahead(self, batch: Batch) -> tuple[Bootstrap, NStepTrace | None]:
        target_network, algorithm, later, action = (
            self.target_network,
            self.algorithm,
            batch.next_inputs,
            batch.next_action,
        )
        assessment = target_network.assess(later, training=True)
        chooser = self.assess(later, training=True) if algorithm.double else assessment
        policy, bonus = target_network.policy(chooser)
        bootstrap = target_network.bootstrap(assessment, policy, bonus)
        if algorithm.learns_as_team or algorithm.n_step > 1:
            taken = assessment.q.gather(1, action)[:, 0]
        if algorithm.learns_as_team:
            value, taken = target_network.mix(
                torch.stack([bootstrap.value, taken]), later.seat, batch.next_state
            )
            values = target_network.value_within_range(value)[:, None]
            bootstrap = Bootstrap(value, values, torch.ones_like(values))
        if algorithm.n_step == 1:
            return bootstrap, None
        is_likely = (2 * policy.gather(1, action)[:, 0] >= policy.amax(1)) | (later.seat < 0)
        return bootstrap, NStepTrace(taken, is_likely.view(len(taken), -1).all(1))

    def greedy(self, inputs: Inputs) -> Greedy:
        assessment = self.assess(inputs)
        return Greedy(self.best(assessment)[:, None], assessment.memory)

    def best(self, assessment: Assessment) -> Tensor:
        return only_legal(self.action_scores(assessment.q, assessment.prediction), assessment.legal).argmax(
            -1
        )

    def sample(self, seen: Inputs, rng: np.random.Generator, mode: Mode, executor: Executor) -> Choice:
        memory, chosen, policy, legal, *values = executor.by_row(self._act_outputs, seen, self.device, mode)
        if self.temperature > 0:
            chosen = draw(policy, rng.random(len(policy)))
        if len(explorers := self.explorers(len(chosen), rng, mode)):
            chosen[explorers] = draw(legal[explorers], rng.random(len(explorers)))
        if not values:
            return Choice(self.actions[chosen], memory, chosen[:, None])
        q, value, *distribution = values
        epsilon, taken = self.epsilon.item(), (np.arange(len(chosen)), chosen)
        behaviour = (1 - epsilon) * policy[taken] + epsilon / legal.sum(1)
        importance = np.minimum(policy[taken] / behaviour, 1)
        extras = np.column_stack([value, q[taken], importance.astype(np.float32), *distribution])
        return Choice(self.actions[chosen], memory, chosen[:, None], np.log(behaviour), extras)

    def current_extras(self, batch: Batch) -> Tensor:
        """Those of the batch's actions by this network, but with pi(a) in place of the weight."""
        assessment = self.assess(batch.inputs, training=True)
        policy, bonus = self.policy(assessment)
        value, *distribution = self.bootstrap(assessment, policy, bonus)
        taken = (each.gather(1, batch.action) for each in (assessment.q, policy))
        return torch.cat([value[:, None], *taken, *distribution], 1)

    def _act_outputs(self, mode: Mode, *seen: Tensor) -> list[Tensor]:
        """The new memory, best action, policy and legal actions; for extras, also Q and the bootstrap."""
        assessment = self.assess(Inputs(*seen), mode == "train")
        q, _, legal, memory = assessment
        best, has_extras = self.best(assessment), mode == "train" and self.extras_width > 0
        policy, bonus = self.policy(assessment) if has_extras or self.temperature > 0 else (q[:, :0], q)
        found = [memory, best, policy, torch.ones_like(q, dtype=torch.bool) if legal is None else legal]
        return [*found, q, *self.bootstrap(assessment, policy, bonus)] if has_extras else found

    def probabilities(self, inputs: Inputs) -> Tensor:
        return self.by_option(self.policy(self.assess(inputs))[0])

    def q_values(self, inputs: Inputs) -> Tensor:
        q, _, legal, _ = self.assess(inputs)
        return q if legal is None else q.where(legal, -torch.inf)

    def return_distribution(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        return self.head.distribution(self.assess(inputs).prediction)

    def value(self, inputs: Inputs) -> Tensor:
        assessment = self.assess(inputs)
        return self.bootstrap(assessment, *self.policy(assessment)).value
