"""Learning what a bandit's arms pay. Each decision is judged by its own reward alone."""

import numba
import numpy as np

from sparring.policies.algorithms.bandits.network import Arms, LinearArms
from sparring.policies.experience.transitions import Transitions
from sparring.policies.networks.base import to_numpy
from sparring.policies.settings import scheduled
from sparring.policies.trainers.base import Trainer

UNSEEN = 1e-6
"""Each feature is taken to vary on its own by this share of its mean square, which keeps fits solvable."""


class BanditTrainer(Trainer):
    network: Arms

    def observe(self, transitions: Transitions, steps: int, stale: bool = False) -> None:
        if len(rows := np.flatnonzero(transitions.ready)):
            observation, seat, action = (
                transitions.take(name, rows)[:, 0] for name in ("observation", "seat", "action")
            )
            self.learn(observation, seat, action[:, 0], transitions.reward[rows].astype(np.float64))
            self.updates += len(rows)

    def learn(self, observation: np.ndarray, seat: np.ndarray, arm: np.ndarray, reward: np.ndarray) -> None:
        network = self.network
        arrays = [each.numpy() for each in (network.pulls, network.mean, network.scatter)]
        if not _count(network.contexts(observation, seat), arm, reward, *arrays):
            network.binary.fill_(0)
        network.noise.fill_(_noise(*arrays))

    def update(self, progress: float) -> None:
        self.gauges["epsilon"] = epsilon = scheduled(self.network.algorithm.epsilon, progress)
        self.network.epsilon.fill_(epsilon)


@numba.njit(cache=True)
def _count(
    context: np.ndarray,
    arm: np.ndarray,
    reward: np.ndarray,
    pulls: np.ndarray,
    mean: np.ndarray,
    scatter: np.ndarray,
) -> bool:
    """Welford's running moments. Returns whether every reward was 0 or 1."""
    for row, paid in enumerate(reward):
        at = context[row], arm[row]
        pulls[at] += 1
        surprise = paid - mean[at]
        mean[at] += surprise / pulls[at]
        scatter[at] += surprise * (paid - mean[at])
    return ((reward == 0) | (reward == 1)).all()


@numba.njit(cache=True)
def _overall(pulls: np.ndarray, mean: np.ndarray, scatter: np.ndarray) -> tuple[float, float]:
    """The mean and the variance of all rewards, whatever the arm."""
    total = pulls.sum()
    centre = (pulls * mean).sum() / total
    return centre, (scatter + pulls * (mean - centre) ** 2).sum() / max(total - 1, 1)


@numba.njit(cache=True)
def _noise(pulls: np.ndarray, mean: np.ndarray, scatter: np.ndarray) -> float:
    """Until arms have been pulled twice, only the differences between them say how much rewards vary."""
    return (scatter.sum() + _overall(pulls, mean, scatter)[1]) / (pulls.sum() - (pulls > 0).sum() + 1)


class LinearBanditTrainer(BanditTrainer):
    """Bayesian linear regression for each arm. The prior is shaped by all features seen (Zellner's
    g-prior) and centred on the mean reward, so that the units and offsets of neither matter.
    """

    network: LinearArms

    def learn(self, observation: np.ndarray, seat: np.ndarray, arm: np.ndarray, reward: np.ndarray) -> None:
        network = self.network
        (seen,) = network.tensors(observation)
        if not network.pulls.any():
            network.origin.numpy()[:] += network.features(seen).numpy()[0, :-1]
        features = network.features(seen).numpy()
        _add_products(
            seat * network.knows_seat, arm, np.column_stack([features, reward]), network.products.numpy()
        )
        super().learn(observation, seat, arm, reward)
        if network.varies.item() or features[:, :-1].any():
            network.varies.fill_(1)
            self._fit()

    def _fit(self) -> None:
        network, products = self.network, self.network.products.numpy()
        gram, paid, square = products[..., :-1, :-1], products[..., :-1, -1], products[..., -1, -1]
        pulls = gram[..., -1, -1]
        centre, variance = _overall(*map(to_numpy, (network.pulls, network.mean, network.scatter)))
        if not variance:  # nothing tells the arms apart yet, so all are tried alike
            return
        prior = gram.sum((0, 1)) / pulls.sum()
        prior += np.diag(np.where(prior.diagonal() > 0, UNSEEN * prior.diagonal(), 1))
        weights = network.weights.numpy()
        residual = square + np.vecdot(weights, np.vecdot(gram, weights[..., None, :]) - 2 * paid)
        freedom = np.maximum(pulls - gram.shape[-1], 0)
        noise = min((residual[freedom > 0].sum() + variance) / (freedom.sum() + 1), variance)
        noise = max(noise, UNSEEN * variance)
        inverse = np.linalg.inv(gram + noise / variance * prior)
        weights[:] = np.vecdot(inverse, (paid - centre * gram[..., -1])[..., None, :])
        weights[..., -1] += centre
        network.covariance.numpy()[:] = noise * inverse


@numba.njit(cache=True)
def _add_products(seat: np.ndarray, arm: np.ndarray, rows: np.ndarray, products: np.ndarray) -> None:
    for row, values in enumerate(rows):
        sums = products[seat[row], arm[row]]
        for i, left in enumerate(values):
            for j, right in enumerate(values):
                sums[i, j] += left * right
