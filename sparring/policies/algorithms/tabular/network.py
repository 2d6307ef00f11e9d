"""A table of Q values by state, and one of values for a given policy."""

import numpy as np
import torch
from torch import Tensor

from sparring.policies.executors import EAGER, Executor
from sparring.policies.losses.tables import explorers_probability
from sparring.policies.networks import build_network
from sparring.policies.networks.base import Choice, Greedy, Inputs, Mode, draw
from sparring.policies.networks.cells import Cells
from sparring.policies.networks.tabular import TabularNetwork, epsilon_greedy
from sparring.policies.settings import scheduled
from sparring.policies.spec import PolicySpec


class Table(TabularNetwork):
    q: Tensor
    epsilon: Tensor
    """The share of random moves in training, then the temperature of its softmax."""

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec)
        self.temperature = self.algorithm.softness
        self.cells = Cells(spec.observation, spec.model, self.seats)
        self.keep("q", (self.cells.count, len(self.actions)), float(self.algorithm.initial))
        self.keep("epsilon", (2,))
        self.schedule(0.0)

    def schedule(self, progress: float) -> tuple[float, float]:
        """Set how it explores from now on, and return what `epsilon` then holds."""
        softness = scheduled(self.algorithm.softmax, progress) or self.temperature
        self.epsilon.numpy()[:] = exploration = scheduled(self.algorithm.epsilon, progress), softness
        return exploration

    def estimates(self, inputs: Inputs) -> Tensor:
        return self.q[self.states(inputs)]

    def sample(self, seen: Inputs, rng: np.random.Generator, mode: Mode, executor: Executor) -> Choice:
        if mode != "train" or not self.algorithm.follows_later_actions:
            return super().sample(seen, rng, mode, executor)
        q, legal = self._q_of(seen), self.legal(seen.mask)
        chosen = self._explore_by(q, legal, rng)
        probability = explorers_probability(q, legal, chosen, *self.epsilon.tolist())
        return Choice(self.actions[chosen], seen.memory, chosen[:, None], np.log(probability))

    def explore(self, seen: Inputs, legal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._explore_by(self._q_of(seen), legal, rng)

    def _q_of(self, seen: Inputs) -> np.ndarray:
        return self.q.numpy().take(self.cells(seen.observation, seen.seat), 0)

    def _explore_by(self, scores: np.ndarray, legal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        epsilon, softness = self.epsilon.tolist()
        if softness:  # the highest score under Gumbel noise is a draw from the softmax
            scores = scores + rng.gumbel(0, softness, scores.shape)
        return epsilon_greedy(scores, legal, epsilon, rng.random((len(scores), 2)))


class Predictor(Table):
    """It plays the policy that it follows, or else at random, and holds that policy's values."""

    v: Tensor

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec)
        self.keep("v", (self.cells.count,), float(self.algorithm.initial))
        self.followed = followed = build_network(spec.skills[0]) if spec.skills else None
        known = followed.spec.agents if followed else ()
        self._its_seats = torch.tensor([known.index(a) if a in known else 0 for a in spec.agents])

    @property
    def needs_float64(self) -> bool:
        return self.followed is not None and self.followed.needs_float64

    def act(self, seen: Inputs, rng: np.random.Generator, mode: Mode, executor: Executor = EAGER) -> Choice:
        """Its values are those of the policy as it samples, so it does that in every mode."""
        return self.sample(seen, rng, mode, executor)

    def sample(self, seen: Inputs, rng: np.random.Generator, mode: Mode, executor: Executor) -> Choice:
        if self.followed is None:
            chosen = draw(self.legal(seen.mask), rng.random(len(seen.mask)))
        else:
            its_view = seen._replace(seat=self._its_seats.numpy()[seen.seat])
            chosen = self.as_drawn(self.followed.act(its_view, rng, "sample", executor).action)[:, 0]
        return Choice(self.actions[chosen], seen.memory, chosen[:, None])

    def greedy(self, inputs: Inputs) -> Greedy:
        if self.followed is None:
            return Greedy(self._uniform(inputs).argmax(1, keepdim=True), inputs.memory)
        best, memory = self.followed.algorithm.greedy(self.followed, self.as_followed(inputs))
        strides = len(self.actions) // np.cumprod(self.layout.choices)
        choices = self.followed.for_environment(best, torch.tensor)
        return Greedy((choices * torch.tensor(strides)).sum(1, keepdim=True), memory)

    def probabilities(self, inputs: Inputs) -> Tensor:
        if self.followed is not None:
            return self.followed.probabilities(self.as_followed(inputs))
        return self.by_option(self._uniform(inputs))

    def _uniform(self, inputs: Inputs) -> Tensor:
        legal = self.legal_combinations(inputs.mask)
        weights = (
            torch.ones(inputs.mask.shape[0], len(self.actions)).double() if legal is None else legal.double()
        )
        return weights / weights.sum(1, keepdim=True)

    def value(self, inputs: Inputs) -> Tensor:
        return self.v[self.states(inputs)]

    def as_followed(self, inputs: Inputs) -> Inputs:
        return inputs._replace(seat=self._its_seats[inputs.seat])
