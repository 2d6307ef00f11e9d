"""A table of Q values by state, and one of values for a given policy."""

import numpy as np
import torch
from torch import Tensor

from sparring.policies.blueprint import Blueprint
from sparring.policies.networks.base import Choice, Inputs, Mode, Network, Seen, draw
from sparring.policies.networks.lookup.base import LookupNetwork, epsilon_greedy
from sparring.policies.networks.lookup.cells import Cells
from sparring.policies.settings import TableSettings, scheduled
from sparring.policies.tape import Tapes


class Table(LookupNetwork):
    q: Tensor
    epsilon: Tensor
    """The share of random moves in training, then the temperature of its softmax."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        assert isinstance(blueprint.settings, TableSettings)
        self.settings, self.temperature = blueprint.settings, blueprint.settings.softness
        self.cells = Cells(blueprint.observation, blueprint.model, self.seats)
        self.keep("q", (self.cells.count, len(self.actions)), float(self.settings.initial))
        self.keep("epsilon", (2,))
        self.schedule(0.0)

    def schedule(self, progress: float) -> tuple[float, float]:
        """Set how it explores from now on, and return what `epsilon` then holds."""
        softness = scheduled(self.settings.softmax, progress) or self.temperature
        self.epsilon.numpy()[:] = exploration = scheduled(self.settings.epsilon, progress), softness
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

    def __init__(self, blueprint: Blueprint, followed: Network | None) -> None:
        super().__init__(blueprint)
        self.keep("v", (self.cells.count,), float(self.settings.initial))
        self.followed = followed
        known = followed.blueprint.agents if followed else ()
        self._its_seats = torch.tensor([known.index(a) if a in known else 0 for a in blueprint.agents])

    def choose(self, seen: Seen, rng: np.random.Generator, mode: Mode, tapes: Tapes) -> Choice:
        observation, mask, seat, memory = seen
        if self.followed is None:
            chosen = draw(self.legal(mask), rng.random(len(mask)))
        else:
            its_view = observation, mask, self._its_seats.numpy()[seat], memory
            chosen = self.as_drawn(self.followed.choose(its_view, rng, "sample", tapes).action)[:, 0]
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
