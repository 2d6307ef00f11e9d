"""A many-armed bandit: every episode is one pull."""

from collections.abc import Sequence

import numpy as np

from sparring.envs.builtin.arguments import LARGEST_PAYMENT, check_openings, number, whole_number
from sparring.envs.canvas import BLUE, YELLOW, Canvas
from sparring.envs.protocol import BatchedEnv, EnvSpec, Group, Request
from sparring.envs.spaces import Space
from sparring.errors import InputError

MOST_ARMS = 10_000
MOST_CONTEXTS = 1000
KINDS = ("bernoulli", "gaussian")


class Bandit(BatchedEnv):
    """Bernoulli arms pay 1 or 0. Gaussian arms have one `deviation` (1 by default), or one each.

    With `contexts`, each pull shows that many numbers from -1 to 1, and an arm's mean moves by their
    product with its `weights`. Without a `kind`, the arms are Gaussian if there is a deviation or a
    context. `info` holds each pull's `regret`: the best arm's mean less the pulled arm's.
    """

    render_fps = 2

    def __init__(
        self,
        request: Request,
        means: Sequence[float] = (0.2, 0.5, 0.8),
        kind: str | None = None,
        deviation: float | Sequence[float] | None = None,
        contexts: int | None = None,
        weights: Sequence[Sequence[float]] | None = None,
        weights_seed: int = 0,
    ) -> None:
        check_openings(request.openings, 1)
        if kind is None:
            kind = "bernoulli" if deviation is None and weights is None and not contexts else "gaussian"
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

        self._weights = _weights(arms, contexts, weights, weights_seed)
        seen = Space.box(-1, 1, self._weights.shape[1:]) if self._weights.size else Space.box(0, 1, (1,))
        puller = Group((0,), seen, Space.discrete(arms))
        super().__init__(
            EnvSpec(("agent",), (puller,), vectorised=True, metrics=(("regret", "sum"),)), request
        )
        self._rng = np.random.default_rng(request.seed)

    def reset(self) -> None:
        self.acting[:] = True
        seen = self.observation[0]
        seen[:] = self._rng.uniform(-1, 1, seen.shape) if self._weights.size else 1

    def step(self, actions: Sequence[np.ndarray]) -> None:
        arm = actions[0][:, 0, 0]
        mean, best = self._means[arm], self._means.max()
        if self.request.render:
            self.final_frame = self.render(arm[0])
        if self._weights.size:
            means = self._means + self.observation[0][:, 0] @ self._weights.T
            means = means if self._gaussian else means.clip(0, 1)
            mean, best = means[np.arange(len(arm)), arm], means.max(1)
            self.reset()
        if self._gaussian:
            self.reward[:, 0] = self._rng.normal(mean, self._deviations[arm])
        else:
            self.reward[:, 0] = self._rng.random(len(arm)) < mean
        self.terminated[:] = self.done[:] = True
        self.report("regret", best - mean)

    def render(self, pulled: int | None = None) -> np.ndarray:
        """A bar for each arm's mean."""
        means = self._means + self._weights @ self.observation[0][0, 0, : self._weights.shape[1]]
        means, canvas, width = means if self._gaussian else means.clip(0, 1), Canvas(1.5, 1), 1.5 / len(means)
        low, high = min(means.min(), 0), max(means.max(), 1)
        *ends, zero = 0.85 - 0.8 * (np.append(means, 0) - low) / (high - low)
        for arm, end in enumerate(ends):
            left, colour = (arm + 0.1) * width, YELLOW if arm == pulled else BLUE
            canvas.box(left, min(end, zero), left + 0.8 * width, max(end, zero), colour)
            canvas.text(left + 0.4 * width, 0.93, f"{means[arm]:.2g}", min(0.07, width / 3))
        return canvas.pixels()


def _weights(arms: int, contexts: object, weights: object, seed: object) -> np.ndarray:
    """[arm, context]"""
    if weights is None:
        shape = arms, whole_number("contexts", contexts or 0, 0, MOST_CONTEXTS)
        return np.random.default_rng(whole_number("weights_seed", seed, 0, 2**32)).standard_normal(shape)
    rows = weights if isinstance(weights, list | tuple | np.ndarray) else []
    widths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows}
    if len(rows) != arms or len(widths) > 1 or 0 in widths or contexts not in (None, *widths):
        raise InputError(
            f"env_args.weights must be {arms} lists, one for each arm, with a number for each context."
        )
    return np.array([_by_arm("weights", row, -LARGEST_PAYMENT) for row in rows])


def _by_arm(name: str, values: object, low: float) -> np.ndarray:
    if not isinstance(values, list | tuple | np.ndarray) or not 1 <= len(values) <= MOST_ARMS:
        raise InputError(f"env_args.{name} must be a list with a number for each of 1 to {MOST_ARMS:,} arms.")
    return np.array([number(name, value, low, LARGEST_PAYMENT) for value in values])
