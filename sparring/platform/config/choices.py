"""Which of a config's values are the user's, and which Sparring chose and may choose again."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from sparring.platform.config.algorithms import (
    as_table,
    build_algorithm,
    canonical_name,
    tolerating_lost_classes,
)
from sparring.platform.config.own_algorithm import Unloaded
from sparring.platform.config.provenance import Provenance, checksum
from sparring.platform.config.schema import Config, as_tree
from sparring.platform.config.trees import Table, flatten
from sparring.policies.algorithms import Algorithm
from sparring.policies.algorithms.presets import PRESETS

PLANNED = ("algorithm", "model", "policies", "metrics", "self_play", "resources")
"""The blocks in which planning fills in values."""
_ADDED_TO = ("policies.", "metrics.")
"""Here it adds keys. In the other blocks it replaces `auto`."""

_NAME = "algorithm.name"

_FOLLOW_FROM = {
    "algorithm.compile": ("model.precision",),
    "algorithm.target_entropy": ("algorithm.temperature",),
    "algorithm.minibatch": ("algorithm.batch",),
    "algorithm.barrier": ("curiosity",),
    "resources.envs_per_runner": ("resources.runners", "algorithm.batch"),
}
"""Choices that would defeat a change to these keys, even in a run that goes on."""


def user_keys(config: Config) -> set[str]:
    """The dotted keys that the user set, as opposed to defaults, presets and chosen autos."""
    provenance = config.provenance
    usual = dict(flatten(as_tree(Config.model_validate({"env": "-", "algorithm": config.algorithm.name}))))
    return {
        key
        for key, value in flatten(as_asked(config))
        if not _is_auto(value)
        and (key in provenance.given or (provenance.is_known and checksum(value) != checksum(usual.get(key))))
    }


def as_asked(config: Config) -> Table:
    """The config as it was before planning."""
    tree = as_tree(config)
    return reopened(tree, config.provenance, still_chosen(tree, config.provenance))


def with_choices(before: Config, after: Config) -> Config:
    """`after`, with a record that Sparring chose whatever differs from `before`."""
    provenance = before.provenance
    asked, complete = _planned(as_asked(before)), _planned(as_tree(after))
    for key in [key for key in asked if key.startswith("metrics.") and key not in provenance.given]:
        del asked[key]  # the environment declared it
    keys = [key for key, value in complete.items() if checksum(value) != checksum(asked.get(key))]
    keys += [key for key, value in complete.items() if value is None and key not in asked]
    replaced = {key: asked[key] for key in keys if key in asked and not _is_auto(asked[key])}
    if "policies" in asked and "policies" not in complete:
        replaced["policies"] = asked["policies"]
    keys += [_NAME] if _NAME in still_chosen(as_tree(before), provenance) else []
    chosen = {key: checksum(complete[key]) for key in keys}
    return after.with_provenance(replace(provenance, chosen=chosen, asked=replaced))


def with_chosen_algorithm(config: Config, algorithm: Algorithm) -> Config:
    provenance = replace(config.provenance, chosen={_NAME: checksum(algorithm.name)})
    return config.model_copy(update={"algorithm": algorithm}).with_provenance(provenance)


def without_chosen_algorithm(table: Table, provenance: Provenance) -> Table:
    """If Sparring chose the algorithm, only the user's own keys stay in its block."""
    if _NAME not in still_chosen(table, provenance):
        return table
    preset = as_tree(PRESETS[table["algorithm"]["name"]], ("algorithm",))
    return table | {"algorithm": _users_keys(table, provenance, preset)}


def still_chosen(table: Table, provenance: Provenance) -> dict[str, str]:
    return {
        key: provenance.chosen[key]
        for key, value in _planned(table).items()
        if key in provenance.chosen and provenance.chosen[key] == checksum(value)
    }


def reopened(table: Table, provenance: Provenance, keys: Collection[str]) -> Table:
    """The table with these chosen keys as they were before planning."""

    def restored(block: Mapping[str, Any], prefix: str) -> Table:
        result = {}
        for name, value in block.items():
            key = f"{prefix}{name}"
            if key not in keys or key == _NAME:
                is_planned = isinstance(value, Mapping) and (prefix or name in PLANNED)
                result[name] = restored(value, f"{key}.") if is_planned else value
            elif key in provenance.asked or not key.startswith(_ADDED_TO):
                result[name] = provenance.asked.get(key, "auto")
        return result

    if "policies" in provenance.asked:  # planning wrote the whole table, in place of shared or separate
        entries = {key for key in _planned(table) if key.startswith("policies.")}
        if entries and entries <= set(keys):
            table = table | {"policies": provenance.asked["policies"]}
        keys = [key for key in keys if not key.endswith(".agents")]
    return restored(table, "")


def defeating(changed: Collection[str], chosen: Collection[str]) -> list[str]:
    """The chosen keys that must be chosen again for the changed keys to take effect."""

    def shared(key: str) -> str:
        return ".".join(key.split(".")[-2:])  # a policy's own algorithm.lr is one too

    causes = set(map(shared, changed))
    return [key for key in chosen if shared(key) in changed or causes & {*_FOLLOW_FROM.get(shared(key), ())}]


def changed_keys(before: Table, after: Table) -> set[str]:
    old, new = (
        {
            key: checksum(value)
            for key, value in (_planned(table) | {"curiosity": table.get("curiosity")}).items()
        }
        for table in (before, after)
    )
    return {key for key in new if old.get(key) != new[key]}


def without_old_preset(table: Table, provenance: Provenance) -> Table:
    """If the algorithm's name was edited, only the user's own keys go with it."""
    block, old = as_table(table.get("algorithm")), provenance.algorithm
    if not (old and isinstance(block, Mapping)) or canonical_name(block.get("name") or old) == old:
        return table
    # The user's old class may be gone. Nothing then tells an edited value from its default.
    with tolerating_lost_classes():
        defaults = build_algorithm(old) if old in PRESETS or ":" in old else None
    if defaults is None or isinstance(defaults, Unloaded):
        return table
    return table | {"algorithm": _users_keys(table, provenance, as_tree(defaults, ("algorithm",)))}


def _users_keys(table: Table, provenance: Provenance, preset: Table) -> Table:
    """Of the block `algorithm`."""
    chosen = still_chosen(table, provenance)

    def is_users(name: str, value: Any) -> bool:
        key = f"algorithm.{name}"
        is_edited = name not in preset or checksum(value) != checksum(preset[name])
        return key not in chosen and (is_edited or key in provenance.given)

    return {name: value for name, value in as_table(table["algorithm"]).items() if is_users(name, value)}


def _planned(table: Table) -> dict[str, Any]:
    return dict(flatten({name: table[name] for name in PLANNED if name in table}))


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
