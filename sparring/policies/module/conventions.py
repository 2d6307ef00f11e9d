"""How RLlib lays out observations, actions and the inputs of their distribution."""

from typing import Any

import gymnasium
import numpy as np
from ray.rllib.core.distribution.distribution import Distribution
from ray.rllib.core.models.catalog import Catalog

from sparring.envs.protocol import MASK_KEY
from sparring.envs.spaces import ActionLayout, Space
from sparring.envs.views import gymnasium_space
from sparring.policies.spec import PolicySpec


def observation_space_of(spec: PolicySpec, mask_dtype: Any = np.int8) -> gymnasium.Space[Any]:
    """A Dict holds the mask too."""
    space: Any = gymnasium_space(spec.observation)
    if not (spec.masked and spec.observation.kind == "Dict"):
        return space
    mask = gymnasium.spaces.Box(0, 1, (ActionLayout(spec.action).mask_width,), mask_dtype)
    return gymnasium.spaces.Dict({**space, MASK_KEY: mask})


def has_distribution(action: Space) -> bool:
    """Whether RLlib has a default distribution for these actions."""

    def fits(leaf: Space) -> bool:
        if leaf.kind == "Box":
            return len(leaf.shape) == 1 and np.dtype(leaf.dtype).kind == "f"
        return leaf.kind != "MultiBinary" and len(leaf.shape) < 2

    return all(fits(leaf) for _, leaf in action.leaves)


def default_distribution(action: Space) -> type[Distribution]:
    kind: Any = Catalog._get_dist_cls_from_action_space(gymnasium_space(action), framework="torch")
    return kind


def distribution_order(layout: ActionLayout) -> np.ndarray:
    """Where each of RLlib's ACTION_DIST_INPUTS lies in [all logits, all log deviations, all means].

    RLlib goes leaf by leaf, and gives a Box its means and then its log deviations.
    """
    numbers, places = int((~layout.is_choice).sum()), []
    logit, log_deviation = 0, layout.mask_width
    for _, leaf in layout.space.leaves:
        if leaf.kind == "Box":
            own = log_deviation + np.arange(leaf.size)
            places += [own + numbers, own]
            log_deviation += leaf.size
        else:
            places.append(logit + np.arange(ActionLayout(leaf).mask_width))
            logit += len(places[-1])
    return np.concatenate(places)


def box_units(leaf: Space) -> np.ndarray:
    """[2, entry]: the centre and radius by which RLlib's `normalize_actions` reads a Box's numbers.

    It maps [-1, 1] to the Box if every bound is finite, and else leaves the numbers as they are.
    """
    low, high = leaf.bounds
    if np.isfinite(leaf.bounds).all():
        return np.stack([(low + high) / 2, (high - low) / 2])
    return np.stack([np.zeros(leaf.size), np.ones(leaf.size)])


def action_units(action: Space) -> np.ndarray:
    """`box_units` of all numbers of an action."""
    return np.hstack(
        [np.empty((2, 0)), *(box_units(leaf) for _, leaf in action.leaves if leaf.kind == "Box")]
    )


def nested_as(space: Space, leaves: list[Any]) -> Any:
    """In the space's dicts and tuples. It uses up `leaves`."""
    if not space.nested:
        return leaves.pop(0)
    parts = [nested_as(part, leaves) for part in space.parts]
    return dict(zip(space.keys, parts, strict=True)) if space.kind == "Dict" else tuple(parts)
