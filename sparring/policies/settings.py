"""The settings of each family of algorithms, and the presets that users name.

Plain dataclasses, so that trainers need no more than torch; the config schema validates them.
A number's `metadata` holds its bounds, under pydantic's names.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import numpy as np

Entry = TypeVar("Entry")
Auto = Literal["auto"]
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
    network: str | None = setting(None, "module:Class, your own encoder.")
    scale_observations: bool = setting(True, "Standardise numbers that may lie beyond [-1, 1].")
    precision: Literal["float32", "bfloat16", "auto"] = setting(
        "float32", "Of the arithmetic in training; auto is bfloat16 where the processor has it."
    )


def central_model(model: ModelSettings) -> ModelSettings:
    """The model of a critic or mixer that sees the global state."""
    return replace(model, memory="none", network=None)


@dataclass(frozen=True)
class Settings:
    """What every family has. In configs, `lambda_` is spelt `lambda`."""

    name: str = ""
    gamma: float = setting(0.99, "Discount for each decision.", ge=0, le=1)
    batch: int | Auto = setting("auto", "Steps sampled per round.", ge=1, le=2**24)

    @property
    def learns_as_team(self) -> bool:
        return False

    @property
    def sees_state(self) -> bool:
        return False


def by_family(table: Mapping[type[Settings], Entry], settings: Settings) -> Entry:
    """The entry of the settings' own class, or else of its nearest base."""
    return next(table[kind] for kind in type(settings).__mro__ if kind in table)


@dataclass(frozen=True)
class DeepSettings(Settings):
    """What the families that descend a gradient have."""

    lr: Schedule | Auto = setting("auto", "Adam's learning rate.", ge=0)
    minibatch: int | Auto = setting("auto", "Decisions per update.", ge=1, le=2**20)
    epochs: int | Auto = setting("auto", "Passes over each fresh batch.", ge=1, le=1000)
    max_grad_norm: float = setting(10.0, "Gradients are shortened to this norm.", gt=0)
    sequence: int = setting(32, "Decisions that memory is trained through.", ge=1, le=4096)
    compile: bool | Auto = setting("auto", "Compile the update; auto does if the run repays it.")


@dataclass(frozen=True)
class PolicyGradientSettings(DeepSettings):
    lambda_: float = setting(0.95, "Of the advantage estimate.", ge=0, le=1)
    clip: float | None = setting(0.2, "How far a probability ratio may move; null is no limit.", gt=0)
    entropy: Schedule = setting(0.0, "Weight of the entropy bonus.", ge=0)
    magnet: Schedule = setting(0.0, "Weight of the pull towards a slowly moving copy of the policy.", ge=0)
    magnet_rate: Schedule = setting(
        0.002, "Share of the way that this copy follows in each update.", ge=0, le=1
    )
    baseline: bool = setting(True, "Learn a critic. Without one, whole episodes are waited for.")
    central: bool = setting(False, "One critic for the team, which sees the global state.")

    @property
    def learns_as_team(self) -> bool:
        return self.central

    @property
    def sees_state(self) -> bool:
        return self.central


@dataclass(frozen=True)
class QSettings(DeepSettings):
    head: Literal["scalar", "categorical", "quantile", "implicit"] = setting(
        "scalar", "What is learned of the return."
    )
    atoms: int = setting(51, "Points of a distributional head.", ge=2, le=1024)
    support: tuple[float, float] | Auto = setting("auto", "Lowest and highest return; auto widens as needed.")
    temperature: float | Auto = setting(0.0, "Of the soft maximum, in reward units; 0 is hard.", ge=0)
    risk: float = setting(1.0, "Act on the mean of this worst share of returns; 1 is neutral.", gt=0, le=1)
    epsilon: Schedule = setting(
        [(0.0, 1.0), (0.15, 0.01), (1.0, 0.0)], "Share of random moves in training.", ge=0, le=1
    )
    lambda_: float | None = setting(
        None, "Learn lambda returns from fresh rollouts, with no replay.", ge=0, le=1
    )
    n_step: int = setting(1, "Rewards in each target from replay.", ge=1, le=100)
    double: bool = setting(True, "The online network picks the next action, the target values it.")
    dueling: bool = setting(True, "Learn a value, and the advantages of discrete actions.")
    mixer: Literal["none", "sum", "monotonic"] = setting("none", "How a team's Q values combine.")
    replay: int | Auto = setting("auto", "Decisions that replay holds.", ge=1, le=10**9)
    prioritized: bool = setting(False, "Replay a decision the more often, the larger its last loss.")
    steps_per_update: float | Auto = setting("auto", "Steps sampled for each update from replay.", gt=0)
    warmup: int | Auto = setting("auto", "Steps before the first update from replay.", ge=0)
    symmetries: bool = setting(True, "Also learn from the mirror images that the environment declares.")
    target_every: int | Auto = setting("auto", "Updates between copies to the target network.", ge=1)

    @property
    def learns_as_team(self) -> bool:
        return self.mixer != "none"

    @property
    def sees_state(self) -> bool:
        return self.mixer == "monotonic"


@dataclass(frozen=True)
class SoftSettings(QSettings):
    """The members of the Q family that take a Box. There, `double` means twin critics."""

    sampler: Literal["stein", "gaussian"] = setting("stein", "The network that draws actions on a Box.")
    particles: int = setting(
        16, "Actions that a Stein sampler draws for each decision in training.", ge=4, le=256
    )
    target_entropy: float | Auto | None = setting(
        None, "Learn the temperature, to keep this entropy; auto does unless a temperature is given."
    )


PRESETS: dict[str, Settings] = {
    preset.name: preset
    for preset in (
        PolicyGradientSettings("ppo"),
        PolicyGradientSettings("a2c", clip=None, epochs=1),
        PolicyGradientSettings("reinforce", clip=None, epochs=1, lambda_=1.0),
        PolicyGradientSettings("mappo", central=True),
        PolicyGradientSettings("mmd", gamma=1.0, epochs=1, entropy=[0.1, 0.01], magnet=0.2),
        QSettings("dqn"),
        SoftSettings("soft-q", temperature="auto"),
        QSettings("c51", head="categorical"),
        QSettings("qr-dqn", head="quantile", atoms=32),
        QSettings("iqn", head="implicit", atoms=32),
        SoftSettings("sac", temperature="auto", epsilon=0.0, sampler="gaussian", target_entropy="auto"),
        QSettings("vdn", mixer="sum", dueling=False),
        QSettings("qmix", mixer="monotonic", dueling=False),
    )
}
"""With no algorithm named, the first that fits is used."""
