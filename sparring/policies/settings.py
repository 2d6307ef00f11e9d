"""Settings as typed data: their declarations, schedules, and those of the model.

They are plain dataclasses, so that trainers need no more than torch; the config schema validates them.
A number's `metadata` holds its bounds, under pydantic's names.
"""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, Literal, NewType

import numpy as np

from sparring.policies.arguments import live_arguments

Auto = Literal["auto"]
OwnClass = NewType("OwnClass", str)
"""A class of the user's, as module:Name or path/file.py:Name."""
Schedule = float | list[float] | list[tuple[float, float]]
"""A number; values spread evenly over the run; or (share of the run, value) points."""


_evenly = cache(np.linspace)


def scheduled(schedule: Schedule, progress: float) -> float:
    """The schedule's value when `progress` (0 to 1) of the run is done."""
    if not isinstance(schedule, list):
        return schedule
    points = np.asarray(schedule, float)
    if points.ndim == 1:
        return float(np.interp(progress, _evenly(0, 1, len(points)), points))
    return float(np.interp(progress, points[:, 0], points[:, 1]))


def setting(default: Any, description: str = "", **bounds: float) -> Any:
    """A field of an algorithm. The bounds `ge`, `gt`, `le` and `lt` hold for every number in its value."""
    metadata = {"description": description, **bounds}
    if isinstance(default, list | dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def fill[Block: Any](block: Block, **choices: Any) -> Block:
    """Replace each `auto` that has a choice."""
    autos = {each.name for each in fields(block) if getattr(block, each.name) == "auto"}
    return replace(block, **{name: value for name, value in choices.items() if name in autos})


@dataclass(frozen=True)
class Convolution:
    channels: int = setting(64, "Filters.", ge=1, le=4096)
    kernel: int = setting(3, "Side of the window.", ge=1)
    stride: int = setting(1, "Cells between windows.", ge=1)
    padding: int = setting(0, "Zeros around the edge.", ge=0, le=64)

    def side_after(self, side: int) -> int:
        return (side + 2 * self.padding - self.kernel) // self.stride + 1


@dataclass(frozen=True)
class ModelSettings:
    hidden: list[int] | Auto = setting("auto", "Units of each dense layer.", ge=1, le=16384)
    conv: list[Convolution] | Auto = setting("auto", "Layers for images and boards; [] flattens.")
    board: list[int] | Auto | None = setting(
        "auto", "[planes, height, width] of a game's board, for a residual network with a spatial head.", ge=1
    )
    activation: Literal["relu", "tanh", "auto"] = setting("auto", "Of the dense layers.")
    layer_norm: bool | Auto = setting("auto", "Normalise the first dense layer.")
    memory: Literal["none", "gru"] = setting("none", "What carries over between decisions.")
    seat: bool = setting(True, "Tell a shared policy which seat it plays.")
    network: OwnClass | None = setting(None, "Your own encoder.")
    critic_network: OwnClass | None = setting(
        None, "Your own encoder of the state, for a central critic or a mixer."
    )
    module: OwnClass | None = setting(None, "Your own TorchRLModule, for a policy gradient to train.")
    network_args: dict[str, Any] = setting(
        {}, "Keyword arguments of your networks; the `model_config` of your module."
    )
    scale_observations: bool | Literal["all", "auto"] = setting(
        "auto", "Standardise numbers, unless their bounds scale them well; all standardises those too."
    )
    precision: Literal["float32", "bfloat16", "auto"] = setting(
        "float32", "Of the arithmetic in training; auto is bfloat16 where the CPU or GPU has it."
    )
    bins: int | list[int] | Auto = setting(
        "auto", "For a table: equal parts that each number of a Box is cut into.", ge=1, le=10**8
    )
    bounds: list[list[float]] | Auto = setting(
        "auto", "For a table: [lowest, highest] of each number of a Box."
    )

    @property
    def has_board(self) -> bool:
        return isinstance(self.board, list) and bool(self.conv) and not (self.network or self.module)

    @property
    def own_classes(self) -> list[str]:
        """The user's classes that it imports."""
        return [name for name in (self.network, self.critic_network, self.module) if name]

    @property
    def arguments(self) -> dict[str, Any]:
        """`network_args`, as the user's code takes them."""
        return live_arguments(self.network_args)


class CentralModel(ModelSettings):
    """Of a critic or mixer that sees the global state. The user's two networks change places in it."""


def central_model(model: ModelSettings) -> CentralModel:
    swapped = {"network": model.critic_network, "critic_network": model.network}
    fields: dict[str, Any] = {**vars(model), **swapped, "memory": "none", "module": None, "board": None}
    return CentralModel(**fields)
