"""What the settings of all families share, and the model's.

Plain dataclasses, so that trainers need no more than torch; the config schema validates them.
A number's `metadata` holds its bounds, under pydantic's names.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NewType, TypeVar

import numpy as np

LONGEST_WAIT = 10_000

Entry = TypeVar("Entry")
Auto = Literal["auto"]
OwnClass = NewType("OwnClass", str)
"""A class of the user's, as module:Name or path/file.py:Name."""
Schedule = float | list[float] | list[tuple[float, float]]
"""A number; values spread evenly over the run; or (share of the run, value) points."""


def scheduled(schedule: Schedule, progress: float) -> float:
    """The schedule's value when `progress` (0 to 1) of the run is done."""
    if not isinstance(schedule, list):
        return schedule
    points = np.asarray(schedule, float)
    if points.ndim == 1:
        return float(np.interp(progress, np.linspace(0, 1, len(points)), points))
    return float(np.interp(progress, points[:, 0], points[:, 1]))


def setting(default: Any, description: str, **bounds: float) -> Any:
    metadata = {"description": description, **bounds}
    if isinstance(default, list):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Convolution:
    channels: int = setting(64, "Filters.", ge=1, le=4096)
    kernel: int = setting(3, "Side of the window.", ge=1)
    stride: int = setting(1, "Cells between windows.", ge=1)
    padding: int = setting(0, "Zeros around the edge.", ge=0, le=64)


@dataclass(frozen=True)
class ModelSettings:
    hidden: list[int] | Auto = setting("auto", "Units of each dense layer.", ge=1, le=16384)
    conv: list[Convolution] | Auto = setting("auto", "Layers for images and boards; [] flattens.")
    activation: Literal["relu", "tanh", "auto"] = setting("auto", "Of the dense layers.")
    layer_norm: bool | Auto = setting("auto", "Normalise the first dense layer.")
    memory: Literal["none", "gru"] = setting("none", "What carries over between decisions.")
    seat: bool = setting(True, "Tell a shared policy which seat it plays.")
    network: OwnClass | None = setting(None, "Your own encoder.")
    scale_observations: bool | Literal["all", "auto"] = setting(
        "auto", "Standardise numbers whose bounds pass [-1, 1], or all; auto is all if the bounds mislead."
    )
    precision: Literal["float32", "bfloat16", "auto"] = setting(
        "float32", "Of the arithmetic in training; auto is bfloat16 where the processor has it."
    )
    bins: int | list[int] | Auto = setting(
        "auto", "For a table: equal parts that each number of a Box is cut into.", ge=1, le=10**8
    )
    bounds: list[list[float]] | Auto = setting(
        "auto", "For a table: [lowest, highest] of each number of a Box."
    )


def central_model(model: ModelSettings) -> ModelSettings:
    """The model of a critic or mixer that sees the global state."""
    return replace(model, memory="none", network=None)


@dataclass(frozen=True)
class Situation:
    """What decides, besides its own settings, whether a key has an effect on a policy."""

    model: ModelSettings
    seats: int
    """That the policy plays."""
    team: int
    """Seats in the largest team in which it learns."""
    has_choices: bool
    """Some part of its action is discrete."""
    has_continuous_actions: bool
    has_symmetries: bool
    has_state: bool
    """The environment has a global state."""
    observes_box: bool
    observes_image: bool
    state_has_image: bool
    standardises: bool
    """Its network scales some number of the observation or the state."""
    decisions: int
    """In each round."""
    stale_rollouts: bool
    """Runners may sample with older weights."""
    shaped: bool
    warm_started: bool


Unused = dict[str, str]
"""Config keys that have no effect, each with the reason."""


def unused_if(condition: object, reason: str, *keys: str) -> Unused:
    return dict.fromkeys(keys, reason) if condition else {}


@dataclass(frozen=True)
class Algorithm:
    """What every family has. In configs, `lambda_` is spelt `lambda`."""

    name: str = ""
    gamma: float | Auto = setting(
        0.99, "Discount for each decision; auto is lower for a short time limit.", ge=0, le=1
    )
    batch: int | Auto = setting("auto", "Steps sampled per round.", ge=1, le=2**24)

    @property
    def learns_as_team(self) -> bool:
        return False

    @property
    def sees_state(self) -> bool:
        return False

    @property
    def off_policy(self) -> bool:
        """Whether it can learn from one agent's moves, whatever policy made them and in any order."""
        return False

    @property
    def horizon(self) -> int:
        """A decision is learned from once its episode has ended, or this many more have their outcomes."""
        return 0

    @property
    def whole_return(self) -> int:
        """The decisions after which rewards are discounted to 1%."""
        return round(4.6 / max(1 - float(self.gamma), 4.6 / LONGEST_WAIT))

    @property
    def keeps_replay(self) -> bool:
        return False

    @property
    def takes_symmetries(self) -> bool:
        return False

    def unused(self, situation: Situation) -> Unused:
        """The keys that would not change how this policy learns, whatever their values."""
        return {
            **unused_if(situation.seats == 1, "the policy plays one seat", "model.seat"),
            **unused_if(
                not self.keeps_replay, f"{self.name}, as set here, has no replay", "checkpoint.replay"
            ),
            **unused_if(
                not self.takes_symmetries,
                f"only dqn and its family learn from mirror images, not {self.name}",
                "algorithm.symmetries",
            ),
        }


def by_family(table: Mapping[type[Algorithm], Entry], settings: Algorithm) -> Entry:
    """The entry of the settings' own class, or else of its nearest base."""
    return next(table[kind] for kind in type(settings).__mro__ if kind in table)
