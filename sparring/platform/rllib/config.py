"""A Sparring config as an RLlib AlgorithmConfig, whose settings take effect or are refused."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.utils.from_config import NotProvided

from sparring.errors import InputError, did_you_mean
from sparring.platform.config import Config
from sparring.platform.config.loader import nest
from sparring.platform.config.trees import flatten, walk
from sparring.platform.planning.plan import Plan
from sparring.platform.rllib import stock_settings as stock
from sparring.platform.rllib.counterparts import COUNTERPARTS, Keys, value_in_force
from sparring.platform.rllib.learner import SparringLearner, check_learner_class
from sparring.platform.rllib.policy_mapping import is_empty
from sparring.platform.rllib.translation import (
    OVERRIDES,
    Planner,
    Translation,
    is_same,
    keys_decided,
    keys_of,
)

TABLES = ("env_config", "evaluation_config", "replay_buffer_config", "model")
"""Settings whose entries are given one by one. `model` is the older name of `model_config`."""
_STORED_AS = {
    name: f"_{name}"
    for name in ("train_batch_size_per_learner", "rl_module_spec", "model_config", "learner_class")
}
_NAME_OF = {attribute: name for name, attribute in _STORED_AS.items()}
_SINGLE = [_STORED_AS.get(name, name) for name in COUNTERPARTS if "." not in name and name not in TABLES]
_PLAIN_DATA = (bool, int, float, str, type(None), list, tuple, dict)
_BOOKKEEPING = ("origin", "changes", *stock.INTERNAL)


@dataclass(frozen=True, repr=False)
class Origin:
    """RLlib's many deep copies leave the user's objects in it alone, and Tune does not look into it."""

    config: Config | None = None
    shown: Mapping[str, Any] = field(default_factory=dict)
    """The values in force, by attribute, as they were last shown. One that differs from it was given."""
    given: frozenset[str] = frozenset()
    """The attributes, and `table.entry`, that the user has set, if only to the value that they had."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class MirroredConfig(AlgorithmConfig):
    """Each attribute that has a counterpart shows the value in force, until the user sets it."""

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class)
        self.log_sys_usage = False
        # RLlib's checks concern its own connectors and models.
        self._validate_config = False
        self.changes: dict[str, Any] = {}
        model = vars(self)["model"] | {"vf_share_layers": "auto"}
        shown: dict[str, Any] = dict.fromkeys(_SINGLE) | {name: {} for name in TABLES} | {"model": model}
        fixed = {name: values[0] for name, values in stock.FIXED.items() if "." not in name}
        vars(self).update(fixed | copy.deepcopy(shown), origin=Origin(shown=shown))

    def mirroring(self, config: Config) -> Self:
        self.origin: Origin = replace(self.origin, config=config)
        self._show(keys_of(config))
        return self

    def sparring(self, changes: dict[str, Any]) -> Self:
        """Change any of Sparring's settings, by dotted key. Values may be Tune's search spaces."""
        keys, given = dict(flatten(nest(changes))), self._given()
        self.changes = {**self.changes, **changes}
        for attribute in [each for each in given if self._is_replaced(each, keys)]:
            name, _, entry = attribute.partition(".")
            given.remove(attribute)
            if entry:
                del vars(self)[name][entry]
            else:
                vars(self)[name] = self.origin.shown[name]
        self.origin = replace(self.origin, given=frozenset(given))
        self._refresh()
        return self

    def training(self, **settings: Any) -> Self:
        """It also takes the arguments of PPO's, DQN's and SAC's configs."""
        own = {name: settings.pop(name) for name in list(settings) if name in _of_algorithms()}
        super().training(**settings)
        for name, value in own.items():
            if name in TABLES and isinstance(value, Mapping):
                value = {**vars(self)[name], **value}
            if value is not NotProvided:
                setattr(self, name, value)
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        name = _STORED_AS.get(name, name)
        super().__setattr__(name, value)
        if "origin" in vars(self) and name in (*_SINGLE, *TABLES, "_model_config"):
            if name in _SINGLE:
                self.origin = replace(self.origin, given=self.origin.given | {name})
            self._refresh()

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self, self._translate_special_keys(name), value)

    def update_from_dict(self, config_dict: Any) -> Self:
        settings = dict(config_dict.items())
        if isinstance(origin := settings.pop("origin", None), Origin):
            # It comes from `to_dict`, which also lists the values that were only shown.
            vars(self).update(copy.deepcopy(origin.shown), origin=origin, changes={})
            for name in (each for each in _SINGLE if each not in origin.given):
                key = "lambda" if name == "lambda_" else name
                if key in settings and is_same(settings[key], origin.shown[name]):
                    del settings[key]
        self.changes = {**self.changes, **settings.pop("changes", {})}
        replay = settings.pop("replay_buffer_config", {})  # RLlib would import its type
        super().update_from_dict(settings)
        return self.training(replay_buffer_config=replay)

    def to_dict(self) -> dict[str, Any]:
        """Its tables hold only the entries that were given, since Tune saves and searches them."""
        given = self._given()
        tables = {name: entries for name in TABLES if (entries := self._entries(name, given)) is not None}
        return (
            super().to_dict()
            | copy.deepcopy(tables)
            | {"origin": replace(self.origin, given=frozenset(given))}
        )

    def get_state(self) -> dict[str, Any]:
        """RLlib leaves out every -1, which is its mark for a deprecated setting."""
        return super().get_state() | {name: vars(self)[name] for name in _SINGLE}

    def get_default_learner_class(self) -> type[SparringLearner]:
        return SparringLearner

    @property
    def _model_config_auto_includes(self) -> dict[str, Any]:
        return {name: value for name, value in self.model.items() if f"model_config.{name}" in COUNTERPARTS}

    def validate(self) -> None:
        """What can be refused without building the environment."""
        usual = _defaults(type(self))
        read = (*_SINGLE, *TABLES, *stock.READ_AS_THEY_ARE, *stock.OF_POLICIES, "model_config", *_BOOKKEEPING)
        for name, value in vars(self).items():
            if name in read or _NAME_OF.get(name) in read:
                continue
            if name not in usual:
                hint = did_you_mean(name, usual) or " Sparring's own keys go in config.sparring({...})."
                raise InputError(f'"{name}" is not a setting of RLlib.{hint}')
            if not any(is_same(value, each) for each in stock.FIXED.get(name, [usual[name]])):
                raise stock.refusal(name)
        check_learner_class(self.learner_class, self.learner_config_dict)
        self.resolve()

    def resolve(self) -> Config:
        """The Sparring config, with the changes that need no look at the environment."""
        return Translation(self.origin.config, self.changes, self._settings(), None).config

    def plan(self, planner: Planner) -> Plan:
        return Translation(self.origin.config, self.changes, self._settings(), planner).plan()

    def show_plan(self, plan: Plan) -> None:
        """Show what was decided for each `auto`."""
        self._show(keys_decided(plan))

    def unseeded(self) -> Self:
        """For EnvRunner and Learner, where a seed would put the whole process on torch's slow paths."""
        config = self.copy(copy_frozen=False)
        vars(config)["seed"] = None
        return config

    def _given(self) -> set[str]:
        """With what was changed in place, which no setter sees."""
        own, shown = vars(self), self.origin.shown
        given = {*self.origin.given, *(name for name in _SINGLE if not is_same(own[name], shown[name]))}
        for name in (name for name in TABLES if isinstance(own[name], Mapping)):
            given |= {
                f"{name}.{entry}"
                for entry, value in own[name].items()
                if entry not in shown[name] or not is_same(value, shown[name][entry])
            }
        return given

    def _entries(self, name: str, given: set[str]) -> dict[str, Any] | None:
        """Those of a table that were given; None if it is no table, such as a search space."""
        if not isinstance(table := vars(self)[name], Mapping):
            return None
        return {entry: value for entry, value in table.items() if f"{name}.{entry}" in given}

    def _is_replaced(self, attribute: str, keys: Keys) -> bool:
        """Whether one of Sparring's keys, given later, takes its place."""
        name, _, entry = attribute.partition(".")
        if entry and entry not in (vars(self)[name] or ()):
            return False
        if name == "env_config":
            return f"env_args.{entry}" in keys
        setting = f"model_config.{entry}" if name == "model" else _NAME_OF.get(attribute, attribute)
        return setting != "clip_rewards" and any(each.key in keys for each in COUNTERPARTS.get(setting, ()))

    def _settings(self) -> dict[str, Any]:
        """What the user gave that Sparring's keys must express, by RLlib's names."""
        own, given = vars(self), self._given()
        settings = {_NAME_OF.get(name, name): own[name] for name in _SINGLE if name in given}
        for name in (name for name in TABLES if own[name] is not None):
            if (entries := self._entries(name, given)) is None:
                raise InputError(f"RLlib's {name} must be a dict, not {type(own[name]).__name__}.")
            if name == "env_config":
                settings |= {name: entries} if entries else {}
            else:
                prefix = "model_config" if name == "model" else name
                settings |= {f"{prefix}.{entry}": value for entry, value in entries.items()}
        if is_same(settings.get("evaluation_config.env"), self.env):  # build_algo(env=...) sets both
            settings.pop("evaluation_config.env", None)
        usual = _defaults(type(self))
        others = {name: own[name] for name in stock.OF_POLICIES if not is_same(own[name], usual[name])}
        if _is_one_default_policy(self.policies):
            others.pop("policies", None)
        if OVERRIDES in others:
            others[OVERRIDES] = {
                policy: {_NAME_OF.get(name, name): value for name, value in each.items()}
                for policy, each in others[OVERRIDES].items()
            }
        return settings | others | ({"model_config": own["_model_config"]} if own["_model_config"] else {})

    def _refresh(self) -> None:
        with suppress(InputError):  # it may be incomplete, or hold a search space
            self._show(keys_of(self.resolve()))

    def _show(self, keys: Keys) -> None:
        own, given = vars(self), self._given()
        shown = {
            **self.origin.shown,
            **{name: {} for name in TABLES},
            "model": dict(self.origin.shown["model"]),
        }
        for setting in COUNTERPARTS:
            name, _, entry = setting.replace("model_config.", "model.").partition(".")
            name, value = _STORED_AS.get(name, name), value_in_force(setting, keys)
            if isinstance(value, dict):  # the user's objects may not survive RLlib's deep copies
                value = {key: part for key, part in value.items() if _is_plain(part)}
            elif not _is_plain(value) and not isinstance(value, type):
                value = None
            if not entry:
                shown[name] = value
            elif value is not None:
                shown[name][entry] = value
        shown = copy.deepcopy(shown)
        for name, value in copy.deepcopy(shown).items():
            if name not in TABLES:
                own[name] = own[name] if name in given else value
            elif (entries := self._entries(name, given)) is not None:
                own[name] = value | entries
        own["origin"] = replace(self.origin, shown=shown, given=frozenset(given))


@cache
def _defaults(kind: type[MirroredConfig]) -> dict[str, Any]:
    return vars(kind())


@cache
def _of_algorithms() -> set[str]:
    """The settings that AlgorithmConfig itself lacks."""
    return {
        _NAME_OF.get(name, name) for name in vars(MirroredConfig()).keys() - vars(AlgorithmConfig()).keys()
    }


def _is_plain(value: Any) -> bool:
    return all(type(part) in _PLAIN_DATA for _, part in walk(value))


def _is_one_default_policy(policies: Any) -> bool:
    specs = policies.values() if isinstance(policies, Mapping) else ()
    return list(policies) == [DEFAULT_MODULE_ID] and all(map(is_empty, specs))
