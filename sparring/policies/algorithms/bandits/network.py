"""The arms of a bandit: what each is estimated to pay, and how sure that is.

Unless every reward so far was 0 or 1, the noise is estimated too, so nothing depends on their scale.
"""

import math

import numba
import numpy as np
import torch
from torch import Tensor

from sparring.policies.networks.base import Inputs
from sparring.policies.networks.cells import Cells
from sparring.policies.networks.preprocessor import width_of
from sparring.policies.networks.tabular import TabularNetwork, best_of, epsilon_greedy
from sparring.policies.settings import scheduled
from sparring.policies.spec import PolicySpec

BINARY_VARIANCE = 0.25
"""The most that a reward of 0 or 1 can have."""
BORROWED_PULLS = 3
"""An arm's variance starts from that of all arms together, as if seen in this many pulls."""
DOUBT = 0.01
"""The probability that an arm's variance is nothing like the others', so only its own rewards tell of it.
Without this, a risky arm that began badly would never be pulled again."""


class Arms(TabularNetwork):
    pulls: Tensor
    mean: Tensor
    scatter: Tensor
    """By context and arm, like the two above: the sum of squared distances from the mean."""
    noise: Tensor
    """The variance of a reward around its arm's mean, over all arms."""
    binary: Tensor
    epsilon: Tensor

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec)
        self.by_cell = self.algorithm.context == "table"
        if self.by_cell:
            self.cells = Cells(spec.observation, spec.model, self.seats)
        for name in ("pulls", "mean", "scatter"):
            self.keep(name, (self.cells.count if self.by_cell else self.seats, len(self.actions)))
        self.keep("noise", ())
        self.keep("binary", (), 1.0)
        self.keep("epsilon", (), scheduled(self.algorithm.epsilon, 0.0))

    def contexts(self, observation: np.ndarray, seat: np.ndarray) -> np.ndarray:
        if self.by_cell:
            return self.cells(observation, seat)
        return seat if self.knows_seat else np.zeros_like(seat)

    def estimates(self, inputs: Inputs) -> Tensor:
        return self.mean[self.states(inputs) if self.by_cell else inputs.seat * int(self.knows_seat)]

    def explore(self, seen: Inputs, legal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        contexts = self.contexts(seen.observation, seen.seat)
        pulls, mean, scatter = (each.numpy()[contexts] for each in (self.pulls, self.mean, self.scatter))
        rule, binary, uniform = self.algorithm.rule, self.binary.item(), rng.random((len(legal), 2))
        if rule == "thompson" and binary:
            wins = (pulls * mean).round()
            return epsilon_greedy(rng.beta(1 + wins, 1 + pulls - wins), legal, self.epsilon.item(), uniform)
        variance = (scatter + BORROWED_PULLS * self.noise.item()) / (
            np.maximum(pulls - 1, 0) + BORROWED_PULLS
        )
        if rule == "ucb":
            if binary:
                variance[:] = BINARY_VARIANCE
            weight, doubt = self.algorithm.confidence**2, 0.0 if binary else DOUBT
            spreads = weight * variance, weight * scatter
            mean = _upper_bounds(contexts, pulls, mean, *spreads, doubt, legal, uniform[:, 1])
        elif rule == "thompson":
            mean += _drawn_errors(pulls, variance, scatter, rng)
        if rule != "ucb":
            mean[pulls == 0] = np.inf
        return epsilon_greedy(mean, legal, self.epsilon.item(), uniform)


def _drawn_errors(
    pulls: np.ndarray, variance: np.ndarray, scatter: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Of each mean: normal, or where the variance is doubted, Student's t from the arm's own rewards."""
    errors = np.sqrt(variance / np.maximum(pulls, 1)) * rng.standard_normal(pulls.shape)
    doubted = rng.random(pulls.shape) < DOUBT
    errors[doubted & (pulls < 2)] = np.inf
    doubted &= pulls >= 2
    count = pulls[doubted]
    errors[doubted] = np.sqrt(scatter[doubted] / (count * (count - 1))) * rng.standard_t(count - 1)
    return errors


@numba.njit(cache=True)
def _margin(pulls: float, total: float, variance: float, scatter: float, doubt: float) -> float:
    """That of a known variance (Auer et al. 2002), or of an unknown one (Cowan et al. 2018) if wider."""
    doubts = doubt * total
    if pulls < (2 if doubts > 1 else 1):
        return np.inf
    unknown = scatter * (doubts ** (2 / (pulls - 1)) - 1) if doubts > 1 else 0.0
    return math.sqrt(max(2 * variance * math.log(total), unknown) / pulls)


@numba.njit(cache=True)
def _upper_bounds(
    contexts: np.ndarray,
    pulls: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    scatter: np.ndarray,
    doubt: float,
    legal: np.ndarray,
    uniform: np.ndarray,
) -> np.ndarray:
    """Decisions that are made together count each other's pulls, or they would all try the same arm."""
    bounds, pending, context = np.empty_like(mean), np.zeros(mean.shape[1]), -1
    for row in np.argsort(contexts):
        if contexts[row] != context:
            context, pending[:] = contexts[row], pulls[row]
        total = pending.sum() + 1
        for arm, count in enumerate(pending):
            at = row, arm
            bounds[at] = mean[at] + _margin(count, total, variance[at], scatter[at], doubt)
        pending[best_of(bounds[row], legal[row], uniform[row])] += 1
    return bounds


class LinearArms(Arms):
    """Each arm's mean is linear in the observation (Li et al. 2010; Agrawal and Goyal 2013).

    For as long as every observation has been the same, these are plain arms.
    """

    origin: Tensor
    """The first features that were seen. All are measured from them, which keeps sums precise."""
    varies: Tensor
    products: Tensor
    """By seat and arm: the sum of outer products of the features and, last, the reward."""
    weights: Tensor
    covariance: Tensor

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec)
        width = features_of(spec)
        self.keep("origin", (width - 1,))
        self.keep("varies", ())
        self.keep("products", (self.seats, len(self.actions), width + 1, width + 1))
        self.keep("weights", (self.seats, len(self.actions), width))
        self.keep("covariance", (self.seats, len(self.actions), width, width))

    def features(self, observation: Tensor) -> Tensor:
        """[decision, feature]; the last is 1."""
        centred = torch.cat(self.preprocessor(observation, exact=True), 1) - self.origin
        return torch.cat([centred, torch.ones_like(centred[:, :1])], 1)

    def estimates(self, inputs: Inputs) -> Tensor:
        weights = self.weights[inputs.seat * int(self.knows_seat)]
        linear = (weights * self.features(inputs.observation)[:, None]).sum(2)
        return torch.where(self.varies > 0, linear, super().estimates(inputs))

    def explore(self, seen: Inputs, legal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if not self.varies.item():
            return super().explore(seen, legal, rng)
        scores, error = self._predict(seen)
        if self.algorithm.rule == "thompson":
            scores += error * rng.standard_normal(scores.shape)
        elif self.algorithm.rule == "ucb":
            scores += error * self.algorithm.confidence * math.sqrt(math.log(self.pulls.sum().item()) / 2)
        return epsilon_greedy(scores, legal, self.epsilon.item(), rng.random((len(legal), 2)))

    def _predict(self, seen: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each arm, and its standard error."""
        features, seats = self.features(*self.tensors(seen.observation)).numpy(), seen.seat * self.knows_seat
        mean, variance = np.empty((2, len(features), len(self.actions)))
        for seat in np.unique(seats):
            rows = seats == seat
            own = features[rows]
            mean[rows] = own @ self.weights.numpy()[seat].T
            variance[rows] = ((own @ self.covariance.numpy()[seat]) * own).sum(2).T
        return mean, np.sqrt(np.maximum(variance, 0))


def features_of(spec: PolicySpec) -> int:
    return 1 + sum(width_of(leaf) for _, leaf in spec.observation.leaves)
