"""The network of the Q family on a Box."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.errors import InputError
from sparring.policies.algorithms.q_learning.continuous.box import Box
from sparring.policies.algorithms.q_learning.continuous.layers import ConditionedMLP
from sparring.policies.algorithms.q_learning.continuous.samplers import SAMPLERS, Sampler
from sparring.policies.algorithms.q_learning.soft import SoftQ
from sparring.policies.algorithms.q_learning.targets import Bootstrap, NStepTrace
from sparring.policies.algorithms.q_learning.value_network import ValueNetwork
from sparring.policies.executors import EAGER, Executor
from sparring.policies.experience import Batch
from sparring.policies.losses.energy import Kernels, log_density, log_squash, refined, sampled_soft_policy
from sparring.policies.networks.base import Choice, Greedy, Inputs, Mode, draw, to_numpy
from sparring.policies.networks.heads import head_class
from sparring.policies.networks.torso import Torso
from sparring.policies.spec import PolicySpec

CANDIDATES = 64
"""A trained policy with a Stein sampler draws each action from among this many."""
VALUE_SAMPLES = 1024
MOST_CANDIDATES_AT_ONCE = 4096
ROWS_AT_ONCE = MOST_CANDIDATES_AT_ONCE // CANDIDATES
MOST_REFINEMENTS = 12
GREEDY_COOLING = 0.1
TEMPERATURE_PACE = 10.0
"""The log of a learned temperature moves this many times as fast as a weight."""


class Candidates(NamedTuple):
    """Proposed actions, as points [decision, draw, dimension], and the soft policy among them."""

    points: Tensor
    q: Tensor
    prediction: Tensor
    policy: Tensor
    bonus: Tensor


class ContinuousQNetwork(ValueNetwork):
    """Actions are in the cube [-1, 1]. Twin critics share the head, and the lower of them counts.

    The features of a composition are its own, and then those of each skill.
    """

    algorithm: SoftQ
    sampler: Sampler
    assesses_given_actions = True

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec)
        algorithm, model, self.dimensions = self.algorithm, spec.model, self.layout.width
        self.box = Box(self.layout)
        self.most_entropy = float(self.box.log_stretch) + self.dimensions * math.log(2)
        self.drawn_like = self.layout.empty(0)
        shared = model if self.memory_size else replace(model, hidden=[])
        self.torso = Torso(spec.observation, shared, len(spec.agents))
        self.widths: list[int] = [self.torso.width, *(sum(skill.widths) for skill in self.skills)]
        self.critic = ConditionedMLP(
            self.torso.width, self.dimensions, model, copies=2 if algorithm.double else 1
        )
        self.set_head(head_class(algorithm.head)(self.critic.width, 1, algorithm.atoms))
        self.sampler = SAMPLERS[algorithm.sampler](self.torso.width, self.dimensions, model, algorithm)
        self.warming = nn.Parameter(torch.zeros(()), requires_grad=algorithm.target_entropy is not None)

    @property
    def current_temperature(self) -> Tensor:
        pace = TEMPERATURE_PACE * (self.algorithm.target_entropy is not None)
        return self.temperature * (pace * self.warming.detach()).clamp(-20, 20).exp()

    @property
    def needs_float64(self) -> bool:
        return self.sampler.draws > 1 and super().needs_float64

    @property
    def passes_per_decision(self) -> int:
        return self.sampler.draws

    def features(self, inputs: Inputs, training: bool = False) -> tuple[Tensor, Tensor]:
        """And the new memory."""
        with self.precision(training):
            own, memory = self.torso(self.preprocessor(inputs.observation), inputs.seat, inputs.memory)
        if self.skills:
            own = torch.cat([own, *(skill.features(inputs)[0] for skill in self.skills)], 1)
        return own.float(), memory

    def outputs(self, features: Tensor, actions: Tensor, training: bool = False) -> Tensor:
        """The head's, for actions [decision, n, dimension]: [twin, decision, n, atom]."""
        own, *others = features.split(self.widths, 1)
        with self.precision(training):
            outputs = self.head(self.critic(own, actions).flatten(0, 1))
        skills = [
            skill.assess(each, self.box.in_cube_of(skill.box, actions))[0]
            for skill, each in zip(self.skills, others, strict=True)
        ]
        return self.plus_skills(outputs.view(-1, *actions.shape[:2], self.head.atoms), skills)

    def assess(self, features: Tensor, actions: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        """Q [decision, n], and the prediction [decision, n, atom] behind it."""
        q, prediction = self.head.predict(self.outputs(features, actions, training))
        if len(q) == 1:
            return q[0], prediction[0]
        first = q[0] < q[1]
        return q.amin(0), prediction[0].where(first[..., None], prediction[1])

    def log_target(self, features: Tensor, points: Tensor) -> Tensor:
        """The log of exp(Q / T), as a density over points."""
        worth = self.action_scores(*self.assess(features, points.tanh(), training=True))
        return worth / self.current_temperature + log_squash(points)

    def proposal(self, features: Tensor, noise: Tensor) -> Kernels:
        """A composition shares the draws between its own sampler and its skills'."""
        if not self.skills:
            return self.sampler.kernels(features, noise)
        sources = [self.sampler.kernels, *(skill.proposal for skill in self.skills)]
        shares = zip(
            sources, features.split(self.widths, 1), noise.tensor_split(len(sources), 1), strict=True
        )
        parts = [source(own, draws) for source, own, draws in shares if draws.shape[1]]
        return Kernels(*(torch.cat(each, 1) for each in zip(*parts, strict=True)))

    def candidates(self, features: Tensor, noise: Tensor, cooling: float = 1.0) -> Candidates:
        """noise: [2 + refinements, decision, draw, dimension]. A refinement draws around the last draws."""
        kernels, temperature = self.proposal(features, noise[0]), cooling * self.current_temperature
        for index in range(1, len(noise)):
            points = kernels.draw(noise[index])
            q, prediction = self.assess(features, points.tanh())
            log_proposal = log_density(points, kernels) - self.box.log_stretch
            policy, bonus = sampled_soft_policy(self.action_scores(q, prediction), log_proposal, temperature)
            if index + 1 < len(noise):
                kernels = refined(points, kernels, policy)
        return Candidates(points, q, prediction, policy, bonus)

    def forward_train(self, batch: Batch) -> dict[str, Tensor]:
        """The features, and the head's outputs for the actions taken: [twin, decision, 1, atom]."""
        features, _ = self.features(batch.inputs, training=True)
        return {"features": features, "taken": self.outputs(features, batch.action[:, None], training=True)}

    def td_losses(self, batch: Batch, outputs: dict[str, Tensor], target: Tensor) -> Tensor:
        twins = outputs["taken"]
        return self.head.loss(twins.flatten(0, 2), target.repeat(len(twins), 1)).view(len(twins), -1).mean(0)

    def sampler_losses(self, batch: Batch, outputs: dict[str, Tensor]) -> tuple[Tensor, Tensor | None]:
        """For every `sampler.stride`-th decision: its loss, and its entropy in the cube if that is known."""
        features = outputs["features"].detach()[:: self.sampler.stride]
        return self.sampler.loss(
            features[:, : self.widths[0]], batch.noise, partial(self.log_target, features)
        )

    def look_ahead(self, batch: Batch) -> tuple[Bootstrap, NStepTrace | None]:
        target_network = self.target_network
        features, _ = target_network.features(batch.next_inputs, training=True)
        _, q, prediction, policy, bonus = target_network.candidates(features, batch.next_noise)
        bootstrap = target_network.bootstrap_of(q, prediction, policy, bonus)
        if target_network.algorithm.n_step == 1:
            return bootstrap, None
        taken = target_network.assess(features, batch.next_action[:, None])[0][:, 0]
        # Near a peak, the policy's own draws fall short of it by half a temperature for each dimension.
        is_likely = (
            taken >= bootstrap.value - bonus - target_network.current_temperature * target_network.dimensions
        )
        return bootstrap, NStepTrace(taken, is_likely)

    def act(self, seen: Inputs, rng: np.random.Generator, mode: Mode, executor: Executor = EAGER) -> Choice:
        if mode != "greedy" or self.sampler.draws == 1:
            return super().act(seen, rng, mode, executor)
        starts, act = range(0, len(seen.seat), ROWS_AT_ONCE), super().act
        parts = [act(Inputs(*(each[i : i + ROWS_AT_ONCE] for each in seen)), rng, mode)[:3] for i in starts]
        action, memory, drawn = map(np.concatenate, zip(*parts, strict=True))
        return Choice(action, memory, drawn)

    def greedy(self, inputs: Inputs) -> Greedy:
        features, memory = self.features(inputs)
        return Greedy(self.best(features).tanh(), memory)

    def for_environment(self, drawn: Any, constant: Callable[[np.ndarray], Any] = np.asarray) -> Any:
        return self.box.from_cube(drawn, constant)

    def sample(self, seen: Inputs, rng: np.random.Generator, mode: Mode, executor: Executor) -> Choice:
        if self.sampler.draws == 1:
            noise = rng.standard_normal((len(seen[0]), 1, self.dimensions), np.float32)
            memory, drawn = executor.by_row(self._draw, (noise, *seen), self.device, mode == "train")
        else:
            with torch.inference_mode():
                features, kept = self.features(self.on_device(seen), mode == "train")
                parts = features.split(ROWS_AT_ONCE)
                points = torch.cat([self._pick(part, rng, mode) for part in parts])
            memory, drawn = to_numpy(kept), to_numpy(points.tanh())
        if len(explorers := self.explorers(len(drawn), rng, mode)):
            drawn[explorers] = rng.uniform(-1, 1, (len(explorers), self.dimensions))
        action = self.box.from_cube(drawn).astype(np.float32)
        return Choice(action, memory, action if self.box.is_open else drawn)

    def _draw(self, training: bool, noise: Tensor, *seen: Tensor) -> list[Tensor]:
        features, memory = self.features(Inputs(*seen), training)
        return [memory, self.proposal(features, noise).draw(noise)[:, 0].tanh()]

    def as_drawn(self, rows: np.ndarray) -> np.ndarray:
        """The cube of an open Box changes, so its actions are kept as the environment got them."""
        return rows.astype(np.float32) if self.box.is_open else self.box.to_cube(rows).clip(-1, 1)

    def cover_skills(self) -> None:
        """Widen the Box to hold every skill's."""
        boxes = [skill.box for skill in self.skills]
        self.box.move_to(np.min([box.low for box in boxes], 0), np.max([box.high for box in boxes], 0))

    def best(self, features: Tensor) -> Tensor:
        """The points of the greedy actions."""
        count = len(features)
        if self.sampler.draws == 1:
            return self.proposal(features, features.new_zeros(count, 1, self.dimensions)).centre[:, 0]
        found = self.candidates(features, self._fixed_noise(count, CANDIDATES), GREEDY_COOLING)
        return found.points[
            torch.arange(count, device=features.device),
            self.action_scores(found.q, found.prediction).argmax(1),
        ]

    def _pick(self, features: Tensor, rng: np.random.Generator, mode: Mode) -> Tensor:
        """A Stein sampler finds the modes, but not their weights: so Q itself picks among its proposals."""
        count = len(features)
        rounds, draws = (2, self.sampler.draws) if mode == "train" else (self._rounds, CANDIDATES)
        found = self.candidates(features, self._noise(rng, rounds, count, draws))
        (chosen,) = self.tensors(draw(to_numpy(found.policy), rng.random(count)))
        return found.points[torch.arange(count, device=features.device), chosen]

    @property
    def _rounds(self) -> int:
        """No sampler was trained on a composition's Q, so it has further to search."""
        wanted = 2 * self.dimensions if self.skills else min(-(-self.dimensions // 2), 3)
        return 2 + min(wanted, MOST_REFINEMENTS)

    def _noise(self, rng: np.random.Generator, *lead: int) -> Tensor:
        return self.tensors(rng.standard_normal((*lead, self.dimensions), np.float32))[0]

    def _fixed_noise(self, count: int, draws: int) -> Tensor:
        """For answers that depend on the observation alone."""
        noise = np.random.default_rng(0).standard_normal(
            (self._rounds, 1, draws, self.dimensions), np.float32
        )
        return torch.tensor(noise, device=self.device).expand(-1, count, -1, -1)

    def value(self, inputs: Inputs) -> Tensor:
        features, _ = self.features(inputs)
        found = self.candidates(features, self._fixed_noise(len(features), VALUE_SAMPLES))
        return (found.q * found.policy).sum(1) + found.bonus

    def probabilities(self, inputs: Inputs) -> Tensor:
        raise InputError(f"Probabilities need discrete actions, and this policy has {self.spec.action}.")

    def assess_actions(self, inputs: Inputs, actions: Any) -> tuple[Tensor, Tensor, Tensor]:
        lead, cube = self.box.read(actions)
        features, _ = self.features(inputs)
        parts = [
            self.assess(features, part[None]) for part in self.tensors(cube)[0].split(MOST_CANDIDATES_AT_ONCE)
        ]
        q, prediction = (torch.cat(each, 1) for each in zip(*parts, strict=True))
        return q.reshape(lead), *self.head.distribution(prediction.reshape(-1, self.head.atoms))
