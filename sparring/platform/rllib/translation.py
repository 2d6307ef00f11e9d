"""From the RLlib settings that a user gave to a Sparring config."""

from __future__ import annotations

import dataclasses
import reprlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec

from sparring.errors import InputError
from sparring.platform.config import Config, load_config
from sparring.platform.config.credentials import masked
from sparring.platform.config.loader import read_source
from sparring.platform.config.schema import as_tree
from sparring.platform.config.trees import flatten
from sparring.platform.config.unused import holding_warnings, warn_or_hold
from sparring.platform.planning.plan import Plan
from sparring.platform.rllib.counterparts import COUNTERPARTS, STAGES, Keys, Several, counterpart_of, is_auto
from sparring.platform.rllib.policy_mapping import policy_table
from sparring.platform.rllib.stock_settings import FIXED, OF_POLICIES, refusal

Planner = Callable[[Config], Plan]
OVERRIDES = "algorithm_config_overrides_per_module"
_OF_A_POLICY = ("algorithm.", "model.")


def keys_of(config: Config) -> dict[str, Any]:
    tables = {"env_args": config.env_args, "evaluation.env_args": config.evaluation.env_args}
    return dict(flatten(as_tree(config))) | tables


def keys_decided(plan: Plan) -> dict[str, Any]:
    """Where policies differ, those of the first."""
    first = next(iter(plan.policy_specs.values()))
    return keys_of(plan.config.model_copy(update={"algorithm": first.algorithm, "model": first.model}))


def is_same(first: Any, second: Any) -> bool:
    """Arrays do not compare to one truth value, and RLlib's PolicySpec only with its own kind."""
    try:
        return first is second or bool(first == second)
    except ValueError, AttributeError:
        return False


class Translation:
    """Without a `planner`, it builds no environment and leaves out the settings that need one."""

    def __init__(self, origin: Config | None, changes: Keys, given: Keys, planner: Planner | None) -> None:
        self._planner = planner
        self._written: dict[str, tuple[str, Any]] = {}
        """For each key, the setting that it came from, and its value."""
        env = {"env": given["env"]} if given.get("env") is not None else {}
        self.config = self._before = (
            origin if origin and not (changes or env) else _load(origin, changes, env)
        )
        self._apply({name: given[name] for name in given.keys() & {"env_config"}})  # it may decide the agents
        if planner and (table := policy_table(self.config, given)):
            self.config = _load(_load(self.config, {"policies": "shared"}), {"policies": table})
        spec, per_policy = given.get("rl_module_spec"), dict(given.get(OVERRIDES) or {})
        shared = {name: value for name, value in given.items() if name not in OF_POLICIES}
        if isinstance(spec, MultiRLModuleSpec):
            with _naming("rl_module_spec"):
                per_policy = _with_specs(per_policy, shared.pop("rl_module_spec"))
        self._apply(shared)
        for policy, own in per_policy.items() if planner else ():
            self._apply(own, policy)

    def plan(self) -> Plan:
        """A key of the algorithm or model that has no effect is refused, if a setting changed it."""
        assert self._planner
        with holding_warnings() as unused:
            plan = self._planner(self.config)
        before = keys_of(self._before)
        for key, (name, value) in self._written.items():
            is_of_policy = key.startswith((*_OF_A_POLICY, "policies."))
            if is_of_policy and key in unused and not is_same(value, before.get(key)):
                raise InputError(f"RLlib's {name} would have no effect: {unused[key]}. Leave it out.")
        warn_or_hold(unused)
        return plan

    def _apply(self, given: Keys, policy: str | None = None) -> None:
        if not given:
            return
        if policy is not None and policy not in self.config.entries:
            raise InputError(
                f'There are settings for the module "{policy}", but `policies` does not list it.'
            )
        with _naming("model_config"):
            given = _with_model(given, self._for(policy).model.module is not None)
        for name in (name for name in given if name not in COUNTERPARTS and name != "network_args"):
            if not any(is_same(given[name], value) for value in FIXED.get(name, ())):
                raise refusal(name)
        if arguments := given.get("network_args"):
            self._write({"model_config": {"model.network_args": arguments}}, policy)
        for stage in STAGES:
            if due := [
                name for name in given if name in COUNTERPARTS and COUNTERPARTS[name][0].stage == stage
            ]:
                keys = {**given, **keys_of(self._for(policy))}
                self._write({name: self._convert(name, given[name], keys) for name in due}, policy)

    def _for(self, policy: str | None) -> Config:
        if policy is None:
            return self.config
        own = {"algorithm": self.config.algorithm_for(policy), "model": self.config.model_for(policy)}
        return self.config.model_copy(update=own)

    def _convert(self, name: str, value: Any, keys: Keys) -> Keys:
        if (counterpart := counterpart_of(name, keys)) is None:
            if value is None:
                return {}
            raise InputError(
                f"RLlib's {name} is not a setting of {keys['algorithm.name']}. "
                "Leave it out, or choose an algorithm that has it."
            )
        if is_auto(value):
            is_decided_elsewhere = counterpart.key in self._written or name in ("v_min", "v_max")
            return {} if is_decided_elsewhere else {counterpart.key: value}
        needed = {}
        if undecided := [key for key in counterpart.needs if is_auto(keys[key])]:
            if not self._planner:
                return {}
            with holding_warnings():
                decided = keys_decided(self._planner(self.config))
            needed = {key: decided[key] for key in undecided}
        with _naming(f"{name}={reprlib.repr(masked(value, name))}"):
            converted = counterpart.write(value, {**keys, **needed})
        return needed | (converted if isinstance(converted, Several) else {counterpart.key: converted})

    def _write(self, by_name: Mapping[str, Keys], policy: str | None) -> None:
        changes = {}
        for name, keys in by_name.items():
            if policy is not None and not all(key.startswith(_OF_A_POLICY) for key in keys):
                raise InputError(
                    f'RLlib\'s {name} holds for the whole run, and cannot be set for "{policy}".'
                )
            for short, value in keys.items():
                key = short if policy is None else f"policies.{policy}.{short}"
                other, earlier = self._written.setdefault(key, (name, value))
                if other != name and not is_auto(earlier) and not is_same(earlier, value):
                    raise InputError(
                        f"RLlib's {other} makes {key} {earlier}, and {name} makes it {value}. Leave one out."
                    )
                self._written[key], changes[key] = (name, value), value
        try:
            self.config = _load(self.config, changes)
        except InputError as error:
            names = [self._written[key][0] for key in changes if key in str(error)] or list(by_name)
            raise InputError(f"RLlib's {', '.join(names)}: {error}") from None


def _load(config: Config | None, *changes: Keys) -> Config:
    merged = {key: value for each in changes for key, value in each.items()}
    return config if config and not merged else load_config(config and read_source(config), merged)


@contextmanager
def _naming(setting: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"RLlib's {setting}: {error}") from None
    except (TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise InputError(f"RLlib's {setting} is not a value that it takes ({error}).") from None


def _with_specs(per_policy: dict[str, Any], multi: MultiRLModuleSpec) -> dict[str, Any]:
    bare = MultiRLModuleSpec(rl_module_specs=multi.rl_module_specs)
    if vars(multi) != vars(bare) or not isinstance(multi.rl_module_specs, Mapping):
        raise InputError("Of a MultiRLModuleSpec, only a dict of rl_module_specs is used.")
    specs = multi.rl_module_specs.items()
    return per_policy | {name: {**per_policy.get(name, {}), "rl_module_spec": spec} for name, spec in specs}


def _with_model(given: Keys, has_module: bool) -> dict[str, Any]:
    """`model_config` as the `network_args` of the user's module, or else as a setting for each entry."""
    given = dict(given)
    spec, shared = given.get("rl_module_spec"), given.pop("model_config", None)
    tables = [each for each in (shared, getattr(spec, "model_config", None)) if each]
    if has_module or getattr(spec, "module_class", None):
        return given | {"network_args": {k: v for each in tables for k, v in _entries(each).items()}}
    for table in tables:
        entries = _entries(table)
        if isinstance(table, DefaultModelConfig):  # it cannot say which of its fields were given
            usual = vars(DefaultModelConfig())
            stated = {name for name in entries if f"model_config.{name}" in COUNTERPARTS}
            stated -= set() if table.use_lstm else {"max_seq_len"}
            entries = {k: v for k, v in entries.items() if k in stated or v != usual.get(k)}
        given |= {f"model_config.{name}": value for name, value in entries.items()}
    return given


def _entries(table: Any) -> dict[str, Any]:
    return dict(vars(table) if dataclasses.is_dataclass(table) else table)
