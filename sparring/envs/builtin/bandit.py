"""A many-armed bandit: every episode is one pull."""

from collections.abc import Sequence

import numpy as np

from sparring.envs.builtin.arguments import check_openings, number
from sparring.envs.protocol import BatchedEnv, EnvSpec, Group, Request
from sparring.envs.spaces import Space
from sparring.errors import InputError

MOST_ARMS = 10_000
LARGEST_PAYMENT = 1e12
KINDS = ("bernoulli", "gaussian")


class Bandit(BatchedEnv):
    """Bernoulli arms pay 1 or 0. Gaussian arms have one `deviation` (1 by default), or one each.

    Without a `kind`, the arms are Gaussian if a deviation is given. `info` holds each pull's
    `regret`: the best arm's mean less the pulled arm's.
    """

    def __init__(
        self,
        request: Request,
        means: Sequence[float] = (0.2, 0.5, 0.8),
        kind: str | None = None,
        deviation: float | Sequence[float] | None = None,
    ) -> None:
        check_openings(request.openings, 1)
        if kind is None:
            kind = "bernoulli" if deviation is None else "gaussian"
        if str(kind).lower() not in KINDS:
            raise InputError(f"env_args.kind must be {' or '.join(KINDS)}, not {kind!r}.")
        self._gaussian = kind.lower() == "gaussian"
        self._means = _by_arm("means", means, -LARGEST_PAYMENT)
        arms = len(self._means)
        if not self._gaussian and (deviation is not None or self._means.min() < 0 or self._means.max() > 1):
            raise InputError(
                "Bernoulli arms have means from 0 to 1 and no deviation. "
                "For other arms, set env_args.kind=gaussian."
            )
        deviation = 1.0 if deviation is None else deviation
        self._deviations = _by_arm(
            "deviation", [deviation] * arms if np.isscalar(deviation) else deviation, 0
        )
        if len(self._deviations) != arms:
            raise InputError(f"env_args.deviation must be one number, or one for each of the {arms} arms.")

        puller = Group((0,), Space.box(0, 1, (1,)), Space.discrete(arms))
        super().__init__(EnvSpec(("agent",), (puller,), vectorised=True), request)
        self._regrets = self._means.max() - self._means
        self._regret_columns = [i for i, key in enumerate(request.metrics) if key == "regret"]
        self._rng = np.random.default_rng(request.seed)

    def reset(self) -> None:
        self.acting[:] = True
        self.observation[0][:] = 1

    def step(self, actions: Sequence[np.ndarray]) -> None:
        arm = actions[0][:, :, 0]
        if self._gaussian:
            self.reward[:] = self._rng.normal(self._means[arm], self._deviations[arm])
        else:
            self.reward[:] = self._rng.random(arm.shape) < self._means[arm]
        self.terminated[:] = self.done[:] = True
        self.info[:, self._regret_columns] = self._regrets[arm]


def _by_arm(name: str, values: object, low: float) -> np.ndarray:
    if not isinstance(values, list | tuple | np.ndarray) or not 1 <= len(values) <= MOST_ARMS:
        raise InputError(f"env_args.{name} must be a list with a number for each of 1 to {MOST_ARMS:,} arms.")
    return np.array([number(name, value, low, LARGEST_PAYMENT) for value in values])
