"""Levels of difficulty: a policy's choice among discrete actions, made flatter or sharper."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from sparring.envs.spaces import ActionLayout
from sparring.errors import InputError
from sparring.policies.networks import Network
from sparring.policies.networks.base import Inputs, draw, to_numpy

BEST_TO_WORST = 5.0
"""Where moves have values but no probabilities: the log of these odds at temperature 1."""


class Distribution(NamedTuple):
    probabilities: np.ndarray
    """[decision, options], of each choice in turn; or [decision, combination of choices] if `is_joint`."""
    is_joint: bool

    def sample(self, layout: ActionLayout, rng: np.random.Generator) -> np.ndarray:
        """Rows for the environment."""
        parts = [self.probabilities] if self.is_joint else _by_choice(self.probabilities, layout)
        drawn = [draw(np.ascontiguousarray(part), rng.random(len(part))) for part in parts]
        return layout.combinations[drawn[0]] if self.is_joint else np.column_stack(drawn)

    def by_option(self, layout: ActionLayout) -> np.ndarray:
        if not self.is_joint:
            return self.probabilities
        sums = (
            np.bincount(layout.combined_options.ravel(), row.repeat(layout.width))
            for row in self.probabilities
        )
        return np.array(list(sums))


def check_temperature(temperature: Any) -> None:
    if (
        isinstance(temperature, bool)
        or not isinstance(temperature, Real)
        or not 0 <= float(temperature) < math.inf
    ):
        raise InputError(f"The temperature must be a number of 0 or more, not {temperature!r}.")


def tempered(network: Network, inputs: Inputs, temperature: float) -> Distribution:
    """Its probabilities to the power of 1 / temperature. One that has none goes by its Q values."""
    layout = network.layout
    if not layout.discrete:
        raise InputError(f"A temperature needs discrete actions, and this policy has {network.spec.action}.")
    if not temperature:
        best = network.for_environment(to_numpy(network.algorithm.greedy(network, inputs).drawn)).astype(int)
        chosen = np.zeros((len(best), layout.mask_width))
        np.put_along_axis(chosen, best + layout.first_options, 1, 1)
        return Distribution(chosen, False)
    try:
        q = to_numpy(network.q_values(inputs)).astype(np.float64)
    except InputError:
        q = None
    own_temperature = getattr(network, "temperature", None)
    if q is not None and own_temperature == 0:
        best = to_numpy(network.algorithm.greedy(network, inputs).drawn)[:, 0]
        return from_values(q, best, temperature)
    if q is not None and own_temperature and layout.width > 1:  # its choices are not independent
        return Distribution(_softmax(q / own_temperature, temperature), True)
    with np.errstate(divide="ignore"):
        logits = np.log(to_numpy(network.probabilities(inputs)).astype(np.float64))
    return Distribution(
        np.hstack([_softmax(part, temperature) for part in _by_choice(logits, layout)]), False
    )


def from_values(values: np.ndarray, best: np.ndarray, temperature: float) -> Distribution:
    """values: [decision, action], -inf where illegal. No action is likelier than the `best`."""
    if not temperature:
        return Distribution((np.arange(values.shape[1]) == best[:, None]).astype(np.float64), True)
    losses = (np.take_along_axis(values, best[:, None], 1) - values).clip(0)
    worst = losses.max(1, where=np.isfinite(losses), initial=0, keepdims=True)
    return Distribution(_softmax(-BEST_TO_WORST * losses / np.where(worst > 0, worst, 1), temperature), True)


def _by_choice(options: np.ndarray, layout: ActionLayout) -> list[np.ndarray]:
    return np.split(options, layout.first_options[1:], 1)


def _softmax(logits: np.ndarray, temperature: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        weights = np.exp((logits - logits.max(1, keepdims=True)) / temperature)
    return weights / weights.sum(1, keepdims=True)
