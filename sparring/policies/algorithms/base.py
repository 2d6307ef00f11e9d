"""The one interface between an algorithm and the platform, for built-in algorithms and the user's alike.

An algorithm's own file imports torch only inside methods, so that reading a config stays quick.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import Field, dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform, get_type_hints

from sparring.imports import import_object
from sparring.introspection import own_annotations
from sparring.policies.algorithms.games import game_gamma
from sparring.policies.settings import Auto, ModelSettings, fill, setting

if TYPE_CHECKING:
    from sparring.envs.spaces import ActionLayout, Space
    from sparring.policies.algorithms.workload import Situation, Workload
    from sparring.policies.networks import Greedy, Inputs, Network
    from sparring.policies.networks.size import NetworkSize
    from sparring.policies.spec import PolicySpec
    from sparring.policies.trainers import Collective, JointTrainer, Trainer

LONGEST_HORIZON = 10_000

Unused = dict[str, str]
"""Config keys that have no effect, each with the reason."""


def unused_if(condition: object, reason: str, *keys: str) -> Unused:
    return dict.fromkeys(keys, reason) if condition else {}


@dataclass_transform(frozen_default=True, kw_only_default=True)
class _Settings(ABC):  # noqa: B024  (its subclasses have the abstract methods)
    """Makes each subclass a frozen dataclass, whose annotated attributes are its settings."""

    def __init_subclass__(cls) -> None:
        declared = own_annotations(cls)
        for base in (each for each in cls.__bases__ if hasattr(each, "__dataclass_fields__")):
            for field in fields(base):
                # `lr = 0.1` is a new default, which keeps the setting's type, bounds and description.
                if field.name in vars(cls) and not isinstance(vars(cls)[field.name], Field):
                    declared.setdefault(field.name, get_type_hints(base)[field.name])
                    setattr(cls, field.name, setting(vars(cls)[field.name], **field.metadata))
        cls.__annotations__ = declared
        dataclass(frozen=True, kw_only=True)(cls)


class Algorithm(_Settings):
    """An instance holds one policy's settings. In configs, `lambda_` is spelt `lambda`."""

    family: ClassVar[str] = ""
    """The heading of its presets in `sparring list`."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """A built-in algorithm's names, each with the settings that differ from the defaults."""
    recordable: ClassVar[bool] = False
    """A class of the user's sets it to say that its torch code may be replayed from a tape."""

    learns_from_rewards: ClassVar[bool] = True
    """If not, it learns from `demonstrations` alone."""
    counts_visits: ClassVar[bool] = False
    """Its network numbers the states, so that curiosity can count visits."""
    starts_with_one_copy: ClassVar[bool] = False
    """Its first steps matter so much that it learns from each before it takes the next."""
    searches: ClassVar[bool] = False
    """Its runners move by its network's `sample_by_search`, so it needs a game that tree search can play."""
    takes_symmetries: ClassVar[bool] = False
    """It has a setting `symmetries`, with which its minibatches are turned by the environment's."""
    continues_compositions: ClassVar[bool] = False

    name: str = ""
    gamma: float | Auto = setting(
        0.99, "Discount for each decision; auto is lower for a short time limit.", ge=0, le=1
    )
    batch: int | Auto = setting("auto", "Steps sampled per round.", ge=1, le=2**24)

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(name=name, **vars(cls).get("presets", {}).get(name, {}))

    # What it learns from

    @property
    def learns_as_team(self) -> bool:
        """A row of its transitions holds a whole team's decisions, and their mean reward."""
        return False

    @property
    def sees_state(self) -> bool:
        """A team's transitions also hold the global state."""
        return False

    @property
    def off_policy(self) -> bool:
        """It can learn from one agent's transitions, whatever policy made them and in any order."""
        return False

    @property
    def keeps_replay(self) -> bool:
        return False

    @property
    def horizon(self) -> int:
        """A transition is handed over once its episode has ended, or this many more have their outcomes."""
        return 0

    @property
    def effective_horizon(self) -> int:
        """The decisions after which rewards are discounted to 1%."""
        return round(4.6 / max(1 - float(self.gamma), 4.6 / LONGEST_HORIZON))

    @property
    def followed_run(self) -> str | None:
        """A run whose policy it plays, and which is saved inside its own."""
        return None

    @property
    def own_classes(self) -> list[str]:
        """The user's classes that it imports."""
        return [self.name] if ":" in self.name else []

    @property
    def structure(self) -> dict[str, Any]:
        """What decides the contents of a checkpoint, and so cannot change when a run is resumed."""
        return {"algorithm.name": self.name}

    @property
    def against_fixed_opponents(self) -> dict[str, Any]:
        """Settings to change where it learns a best response."""
        return {}

    def unrecordable(self, model: ModelSettings) -> list[str]:
        """The user's classes that a tape must not freeze. Opting in is not inherited."""
        own = [*self.own_classes, *model.own_classes]
        return [name for name in own if not vars(import_object(name)).get("recordable")]

    # What it needs

    def unmet_need(self, actions: ActionLayout) -> str | None:
        """What it needs and these actions lack, such as "discrete actions"."""
        return None

    def can_observe(self, observation: Space, actions: ActionLayout) -> bool:
        """False if the observation is too large for it under any settings."""
        return True

    def check(self, spec: PolicySpec) -> None:
        """Raise InputError for settings that cannot work together, or with this policy's spaces."""

    def check_size(self, spec: PolicySpec) -> None:
        """Raise InputError for spaces on which it would hardly make progress. A released run may go on."""

    def memory_needs(self, work: Workload, size: NetworkSize) -> dict[str, float]:
        """Bytes, by the key that decides them."""
        return {}

    def stops_learning(self) -> bool:
        """Whether it has no more to learn once its schedules have run out."""
        return False

    @property
    def rows_per_update(self) -> int:
        """That go through its network at once, by which torch is given threads."""
        return 0

    def unused(self, situation: Situation) -> Unused:
        """The keys that would not change how this policy learns, whatever their values."""
        model = situation.model
        return {
            **unused_if(situation.seats == 1, "the policy plays one seat", "model.seat"),
            **unused_if(
                not self.sees_state,
                f"{self.name}, as set here, has no central critic or mixer that sees the state",
                "model.critic_network",
            ),
            **unused_if(
                not (model.network or model.module or (model.critic_network and self.sees_state)),
                "no network or module of your own is in use",
                "model.network_args",
            ),
            **unused_if(
                not self.keeps_replay, f"{self.name}, as set here, has no replay", "checkpoint.replay"
            ),
            **unused_if(
                not self.takes_symmetries,
                f"{self.name} does not learn from mirror images",
                "algorithm.symmetries",
            ),
        }

    # Its defaults

    @property
    def needs_long_survey(self) -> bool:
        """Its defaults depend on the rewards or the episodes' length, which take a while to see."""
        return self.gamma == "auto"

    def choose_gamma(self, work: Workload) -> Self:
        """A horizon far past the time limit adds only variance, since no episode gets there."""
        if work.game == "perfect":
            return fill(self, gamma=game_gamma(work))
        return fill(self, gamma=round(min(max(1 - 2 / work.time_limit, 0.9), 0.99), 3))

    @abstractmethod
    def choose_copies(self, work: Workload) -> int:
        """Copies of the environment in each runner."""

    @abstractmethod
    def choose_batch(self, work: Workload, copies: int) -> int:
        """Steps of each round, over all runners. It is asked only while `batch` is auto."""

    @abstractmethod
    def choose_model(self, model: ModelSettings, work: Workload) -> ModelSettings:
        """The model, with a value for each `auto` that its network reads."""

    def choose_settings(self, model: ModelSettings, work: Workload, batch: int) -> Self:
        """Itself, with a value for each `auto`. `batch` is the steps that a round will have."""
        return fill(self, batch=batch)

    # What it builds

    @abstractmethod
    def build_network(self, spec: PolicySpec) -> Network: ...

    @abstractmethod
    def build_trainer(self, network: Any, seed: int, collective: Collective) -> Trainer: ...

    def build_joint_trainer(self, trainers: dict[str, Trainer]) -> JointTrainer:
        """What owns all the policies of a run that have this class of algorithm, given each one's trainer."""
        from sparring.policies.trainers import JointTrainer

        return JointTrainer(trainers)

    def greedy(self, network: Any, inputs: Inputs) -> Greedy:
        """The best actions. This one rule serves `act(greedy=True)`, evaluation and the exported model."""
        return network.greedy(inputs)
