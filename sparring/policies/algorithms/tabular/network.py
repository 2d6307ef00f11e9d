"""A table of Q values by state, and one of values for a given policy."""

import numpy as np
import torch
from torch import Tensor

from sparring.policies.executors import Executor
from sparring.policies.networks.base import Choice, Inputs, Mode, Network, Seen, draw
from sparring.policies.networks.cells import Cells
from sparring.policies.networks.tabular import TabularNetwork, epsilon_greedy
from sparring.policies.settings import ValueTable, scheduled
from sparring.policies.spec import PolicySpec


class Table(TabularNetwork):
    q: Tensor
    epsilon: Tensor
    """The share of random moves in training, then the temperature of its softmax."""

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec)
        assert isinstance(spec.algorithm, ValueTable)
        self.algorithm, self.temperature = spec.algorithm, spec.algorithm.softness
        self.cells = Cells(spec.observation, spec.model, self.seats)
        self.keep("q", (self.cells.count, len(self.actions)), float(self.algorithm.initial))
        self.keep("epsilon", (2,))
        self.schedule(0.0)

    def schedule(self, progress: float) -> tuple[float, float]:
        """Set how it explores from now on, and return what `epsilon` then holds."""
        softness = scheduled(self.algorithm.softmax, progress) or self.temperature
        self.epsilon.numpy()[:] = exploration = scheduled(self.algorithm.epsilon, progress), softness
        return exploration

    def states(self, inputs: Inputs) -> np.ndarray:
        return self.cells(inputs.observation.numpy(), inputs.seat.numpy())

    def estimates(self, inputs: Inputs) -> np.ndarray:
        return self.q.numpy().take(self.states(inputs), 0)

    def explore(self, inputs: Inputs, legal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        scores, (epsilon, softness) = self.estimates(inputs), self.epsilon.tolist()
        if softness:  # the highest score under Gumbel noise is a draw from the softmax
            scores += rng.gumbel(0, softness, scores.shape)
        return epsilon_greedy(scores, legal, epsilon, rng.random((len(scores), 2)))


class Predictor(Table):
    """It plays the policy that it follows, or else at random, and holds that policy's values."""

    v: Tensor

    def __init__(self, spec: PolicySpec, followed: Network | None) -> None:
        super().__init__(spec)
        self.keep("v", (self.cells.count,), float(self.algorithm.initial))
        self.followed = followed
        known = followed.spec.agents if followed else ()
        self._its_seats = torch.tensor([known.index(a) if a in known else 0 for a in spec.agents])

    def choose(self, seen: Seen, rng: np.random.Generator, mode: Mode, executor: Executor) -> Choice:
        observation, mask, seat, memory = seen
        if self.followed is None:
            chosen = draw(self.legal(mask), rng.random(len(mask)))
        else:
            its_view = observation, mask, self._its_seats.numpy()[seat], memory
            chosen = self.as_drawn(self.followed.choose(its_view, rng, "sample", executor).action)[:, 0]
        return Choice(self.actions[chosen], memory, chosen[:, None])

    def probabilities(self, inputs: Inputs) -> Tensor:
        if self.followed is not None:
            return self.followed.probabilities(self.as_followed(inputs))
        legal = self.legal(inputs.mask.numpy())
        return self.by_option(legal / legal.sum(1, keepdims=True))

    def value(self, inputs: Inputs) -> Tensor:
        return self.v[self.states(inputs)]

    def as_followed(self, inputs: Inputs) -> Inputs:
        return inputs._replace(seat=self._its_seats[inputs.seat])
