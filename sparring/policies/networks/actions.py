"""The distribution of a policy-gradient action: a softmax for each choice, a Gaussian for the rest."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.spaces import UNBOUNDED, ActionLayout
from sparring.envs.spaces.open_sides import open_sides
from sparring.policies.losses.softmax import IMPOSSIBLE, log_softmax, only_legal
from sparring.policies.networks.base import draw_one, to_numpy
from sparring.policies.networks.torso import dense

LOG_SQRT_2_PI = 0.5 * math.log(2 * math.pi)
FIRST_LOG_DEVIATION = -0.5
OPEN_PACE, OPEN_FALL = 4.0, 5.0
"""On an open side, a deviation's log is learned this many times as fast, and may fall this far in a run."""
OUTGROWN, MOST_GAIN = 1.1, 1e12


class ActionDistribution(nn.Module, ABC):
    """Outputs start with the choices' logits, and end with the means. A drawn action is the chosen indices,
    then the numbers, in the units that `set_units` gives them.
    """

    option_at: Tensor
    is_option: Tensor

    def __init__(self, layout: ActionLayout) -> None:
        super().__init__()
        self.layout, self.choices = layout, len(layout.choices)
        self.low, self.high = layout.low[~layout.is_choice], layout.high[~layout.is_choice]
        self.numbers = len(self.low)
        self.grows = np.zeros(self.numbers, bool)
        """The numbers whose gain follows the size of the actions."""
        sizes = np.array(layout.choices, np.int64)[:, None]
        option = np.arange(sizes.max(initial=0))
        option_at = sizes.cumsum(0) - sizes + np.minimum(option, sizes - 1)
        self.register_buffer("option_at", torch.from_numpy(option_at), persistent=False)
        self.register_buffer("is_option", torch.from_numpy(option < sizes), persistent=False)

    def set_units(self, centre: np.ndarray, radius: np.ndarray) -> None:
        """A drawn number x stands for centre + radius x."""
        self.centre, self.radius, low, high = centre, radius, self.low, self.high
        # Choices pass as they are, and then every entry goes to its place in the space.
        ends = (0, self.centre), (1, self.radius), (-np.inf, low), (np.inf, high)
        order = (~self.layout.is_choice).argsort(stable=True).argsort()
        self._to_environment = [*(np.append([as_is] * self.choices, own) for as_is, own in ends), order]

    @abstractmethod
    def log_deviations_in(self, outputs: Tensor) -> Tensor:
        """[decision, number], or [number] if all decisions share them."""

    def log_policy(self, outputs: Tensor, mask: Tensor) -> Tensor:
        """[decision, choice, option], padded with impossible options."""
        logits = outputs[:, : self.layout.mask_width] if self.numbers else outputs
        logits = only_legal(logits, mask if mask.shape[1] else None)
        if self.choices == 1:
            return log_softmax(logits)[:, None]
        return log_softmax(only_legal(logits[:, self.option_at], self.is_option))

    def log_prob_and_entropy(self, outputs: Tensor, mask: Tensor, drawn: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probability of each drawn action, and the entropy it was drawn with."""
        log_prob = entropy = outputs.new_zeros(len(outputs))
        if self.choices:
            log_policy = self.log_policy(outputs, mask)
            log_prob = log_policy.gather(2, drawn[:, : self.choices, None].long()).sum((1, 2))
            entropy = -(log_policy.exp() * log_policy).sum((1, 2))
        if self.numbers:
            log_deviation = self.log_deviations_in(outputs)
            noise = (drawn[:, self.choices :] - outputs[:, -self.numbers :]) * (-log_deviation).exp()
            width = (log_deviation + LOG_SQRT_2_PI).sum(-1)
            log_prob = log_prob - 0.5 * noise.square().sum(1) - width
            entropy = entropy + width + 0.5 * self.numbers
        return log_prob, entropy

    def barrier(self, outputs: Tensor, mask: Tensor) -> Tensor:
        """The mean of -log pi over the legal options (Agarwal et al. 2021). Unlike entropy, it pushes
        as hard on an option that is all but ruled out, so that the policy can take it up again.
        """
        log_policy = self.log_policy(outputs, mask)
        legal = log_policy > IMPOSSIBLE / 2
        return -(log_policy.where(legal, 0).sum(2) / legal.sum(2)).sum(1)

    def kl_divergence(
        self, outputs: Tensor, other: "ActionDistribution", other_outputs: Tensor, mask: Tensor
    ) -> Tensor:
        """The Kullback-Leibler divergence of each decision's distribution from the other head's."""
        divergence = outputs.new_zeros(len(outputs))
        if self.choices:
            log_policy = self.log_policy(outputs, mask)
            divergence = (log_policy.exp() * (log_policy - other.log_policy(other_outputs, mask))).sum((1, 2))
        if self.numbers:
            log_ratio = self.log_deviations_in(outputs) - other.log_deviations_in(other_outputs)
            shift = (outputs - other_outputs)[:, -self.numbers :] * (
                -other.log_deviations_in(other_outputs)
            ).exp()
            divergence = divergence + (0.5 * ((2 * log_ratio).expm1() + shift.square()) - log_ratio).sum(1)
        return divergence

    def distribution_parameters(self, outputs: Tensor, mask: Tensor) -> list[Tensor]:
        """What `sample` takes: the log policy, and the numbers' means and the logs of their deviations."""
        nothing = outputs[:, :0]
        log_policy = self.log_policy(outputs, mask) if self.choices else nothing[..., None]
        if not self.numbers:
            return [log_policy, nothing, nothing]
        means = outputs[:, -self.numbers :]
        return [log_policy, means, self.log_deviations_in(outputs).expand_as(means)]

    def mode(self, outputs: Tensor, mask: Tensor) -> Tensor:
        """The likeliest actions, as they are drawn."""
        if not self.choices:
            return outputs[:, -self.numbers :]
        options = self.log_policy(outputs, mask).argmax(2)
        return torch.cat([options.float(), outputs[:, -self.numbers :]], 1) if self.numbers else options

    def sample(
        self, *distribution_parameters: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Drawn actions, and their log-probabilities."""
        log_policy, means, log_deviation = distribution_parameters
        drawn, log_prob = self.layout.empty(len(means)), np.zeros(len(means), np.float32)
        if self.choices:
            uniform = rng.random(log_policy.shape[:2])
            _choose(np.ascontiguousarray(log_policy), uniform, drawn, log_prob)
        if self.numbers:
            noise = rng.standard_normal(means.shape, np.float32)
            drawn[:, self.choices :] = means + noise * np.exp(log_deviation)
            log_prob -= (0.5 * noise**2 + log_deviation + LOG_SQRT_2_PI).sum(1)
        return drawn, log_prob

    def as_drawn(self, action: np.ndarray) -> np.ndarray:
        """The inverse of `for_environment`."""
        is_choice = self.layout.is_choice
        numbers = (action[:, ~is_choice] - self.centre) / np.where(self.radius, self.radius, 1)
        return np.concatenate([action[:, is_choice], numbers], 1).astype(action.dtype)

    def for_environment(self, drawn: Any, constant: Callable[[np.ndarray], Any]) -> Any:
        if not self.numbers:
            return drawn
        centre, radius, low, high, order = map(constant, self._to_environment)
        return (centre + radius * drawn).clip(low, high)[:, order]


class ActionHead(ActionDistribution):
    """A bounded Box's range is [-1, 1]. A number with an open side has no such scale, so its mean and
    deviation are multiplied by a gain, which grows to the size of the policy's actions.
    """

    gain: Tensor
    pace: Tensor

    def __init__(self, features: int, layout: ActionLayout) -> None:
        super().__init__(layout)
        is_open = open_sides(self.low, self.high).any(0)
        self.is_open = bool(is_open.any())
        self.register_buffer("gain", torch.ones(self.numbers), persistent=self.is_open)
        self.register_buffer("pace", torch.tensor(np.where(is_open, OPEN_PACE, 1)).float(), self.is_open)
        self.register_load_state_dict_post_hook(ActionHead._fit_units)
        self._fit_units()

        self.layer = dense(features, layout.mask_width + self.numbers, 0.01)
        self.log_deviation = (
            nn.Parameter(torch.full((self.numbers,), FIRST_LOG_DEVIATION)) if self.numbers else None
        )

    def _fit_units(self, *_: Any) -> None:
        low, high, self.grows = self.low, self.high, to_numpy(self.pace) != 1
        bounded = (low > -UNBOUNDED) & (high < UNBOUNDED) & ~self.grows
        start, end = np.where(bounded, low, 0), np.where(bounded, high, 0)
        centre = np.where(bounded, (start + end) / 2, np.clip(0, low + 1, high - 1))
        self.set_units(centre, np.where(bounded, (end - start) / 2, 1))

    def upgrade(self, state: dict[str, Any], prefix: str) -> None:
        """Complete the weights of format 1, which trusted every finite bound and had no gain."""
        for name in ("gain", "pace") if self.is_open else ():
            state.setdefault(prefix + name, torch.ones(self.numbers))

    def forward(self, features: Tensor) -> Tensor:
        outputs = self.layer(features).float()
        if not self.is_open:
            return outputs
        return torch.cat([outputs[:, : -self.numbers], outputs[:, -self.numbers :] * self.gain], 1)

    def log_deviations(self) -> Tensor:
        assert self.log_deviation is not None
        if not self.is_open:
            return self.log_deviation
        return self.pace * self.log_deviation + ((1 - self.pace) * FIRST_LOG_DEVIATION + self.gain.log())

    def log_deviations_in(self, outputs: Tensor) -> Tensor:
        return self.log_deviations()

    def sizes_of(self, drawn: np.ndarray) -> np.ndarray:
        """[..., number]: the squares of drawn numbers, as far as the bounds let them go."""
        ends = ((end - self.centre) / np.where(self.radius, self.radius, 1) for end in (self.low, self.high))
        return np.square(drawn[..., self.choices :].astype(np.float64).clip(*ends))

    @torch.no_grad()
    def grow(self, size: np.ndarray) -> None:
        """Raise the gain of each open number to this size. Means stay, as in PopArt, and deviations grow."""
        gain = to_numpy(self.gain)
        factor = self.gain.new_tensor(np.where(self.grows, size.clip(gain, MOST_GAIN) / gain, 1))
        self.layer.weight[-self.numbers :] /= factor[:, None]
        self.layer.bias[-self.numbers :] /= factor
        self.gain *= factor

    @torch.no_grad()
    def keep_exploring(self, before: Tensor, size: np.ndarray, progress: float) -> None:
        """An open number may have far to go. So its `log_deviation` falls from what it was `before` only as
        the run goes on, and not at all while its size outgrows its gain.
        """
        assert self.log_deviation is not None
        floor = before.clamp(max=FIRST_LOG_DEVIATION - OPEN_FALL * progress**2 / OPEN_PACE)
        floor = before.where(self.gain.new_tensor(size) > OUTGROWN * self.gain, floor)
        self.log_deviation.copy_(self.log_deviation.maximum(floor.where(self.pace != 1, -torch.inf)))


@numba.njit(cache=True)
def _choose(log_policy: np.ndarray, uniform: np.ndarray, drawn: np.ndarray, log_prob: np.ndarray) -> None:
    for row, choice in np.ndindex(log_policy.shape[:2]):
        logs = log_policy[row, choice]
        option = draw_one(np.exp(logs), float(uniform[row, choice]))
        drawn[row, choice] = option
        log_prob[row] += logs[option]
