"""Builds a config from a recipe, a file or a mapping, with overrides on top."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparring.errors import InputError, did_you_mean
from sparring.imports import holding, is_local, short_name
from sparring.platform.config import choices
from sparring.platform.config.algorithms import as_table, canonical_name
from sparring.platform.config.building import build_config, refuse_missing
from sparring.platform.config.keys import nested
from sparring.platform.config.provenance import PROVENANCE, Provenance
from sparring.platform.config.restoring import is_saved, read_saved, with_inferred_choices
from sparring.platform.config.saving import as_written, fingerprint
from sparring.platform.config.schema import Config
from sparring.platform.config.text import parse_assignment, read_table
from sparring.platform.config.trees import KeyPath, Table, argument_path, flatten, rewritten, walk
from sparring.policies.plain_data import decode

Source = str | os.PathLike[str] | Mapping[str, Any] | Config | None
Overrides = Sequence[str] | Mapping[str, Any]

RECIPES = Path(__file__).parents[2] / "recipes"
_ONLY_TO_TRAIN = ("init", "output", "tracking")
"""A run can be evaluated without their secrets."""


def recipes() -> dict[str, str]:
    """Each recipe's description, which is its first line."""
    return {
        path.stem: path.read_text("utf-8").partition("\n")[0].removeprefix("#").strip()
        for path in sorted(RECIPES.glob("*.yaml"))
    }


def recipe_file(name: str) -> Path:
    if canonical_name(name) not in recipes():
        hint = did_you_mean(name, recipes()) or f" The recipes are: {', '.join(recipes())}."
        raise InputError(f'There is no recipe "{name}".{hint}')
    return RECIPES / f"{canonical_name(name)}.yaml"


def load_config(source: Source = None, overrides: Overrides = ()) -> Config:
    """A saved file or table starts a new run, so what Sparring chose for other settings is `auto` again.

    A Config is that of a run which goes on, or is evaluated, so its choices stand.
    """
    if source is None and isinstance(overrides, Mapping) and is_saved(overrides):
        source, overrides = overrides, ()
    try:
        base = read_source(source)
        table = override(
            base, _under_saved_names(base, overrides) if isinstance(source, Config) else overrides
        )
        if "sweep" in table:
            raise InputError("This config has a `sweep` block: run it with `sparring sweep`.")
        config = _amended(base, table) if isinstance(source, Config) else _reconsidered(table)
    except RecursionError:
        raise InputError("The config holds a list or table that contains itself.") from None
    refuse_missing(config, _ONLY_TO_TRAIN if isinstance(source, Config) else ())
    return config


def read_source(source: Source) -> Table:
    """The source's keys, and their provenance."""
    if isinstance(source, Config):
        return as_written(source) | {PROVENANCE: source.provenance}
    if source is None or isinstance(source, Mapping):
        table = nest(source or {})
        return read_saved(table) if is_saved(table) else override({}, table)
    file = _find_file(os.fspath(source))
    table = nested(read_table(file).items(), str(file))
    return with_inferred_choices(read_saved(table), file) if is_saved(table) else override({}, decode(table))


def override(table: Table, overrides: Overrides) -> Table:
    """Tables merge key by key, but for `stop`, and for an `algorithm` of another name."""
    new = nest(overrides)
    if PROVENANCE in new:
        raise InputError(f"`{PROVENANCE}` is part of a saved config, which must be given first and whole.")
    merged, provenance = _merge(table, new, ()), table.get(PROVENANCE) or Provenance()
    given = _keys(new)
    chosen = {key: checksum for key, checksum in provenance.chosen.items() if key not in given}
    return merged | {
        PROVENANCE: replace(provenance, given=provenance.given & _keys(merged) | given, chosen=chosen)
    }


def nest(overrides: Overrides) -> Table:
    return nested(overrides.items() if isinstance(overrides, Mapping) else map(parse_assignment, overrides))


def _under_saved_names(saved: Table, overrides: Overrides) -> Table:
    """A class that a run had from a script may be given again from anywhere, and is then the same one."""
    names = {value for _, value in walk(saved) if isinstance(value, str) and ":" in value and is_local(value)}
    by_class = {short_name(name): str(name) for name in names}

    def renamed(_: KeyPath, value: Any) -> Any:
        if isinstance(value, type) and value.__name__ in by_class:
            return holding(by_class[value.__name__], value)
        return value

    return dict(rewritten(nest(overrides), renamed))


def _keys(table: Table) -> frozenset[str]:
    return frozenset(
        f"{key}.name" if _is_algorithm(tuple(key.split("."))) else key for key, _ in flatten(table)
    )


def _is_algorithm(path: tuple[str, ...]) -> bool:
    return path == ("algorithm",) or (path[:1], path[2:]) == (("policies",), ("algorithm",))


def _reconsidered(table: Table) -> Config:
    provenance = table[PROVENANCE]
    table = choices.without_old_preset(table, provenance)
    if chosen := choices.still_chosen(table, provenance):
        afresh = {PROVENANCE: replace(provenance, chosen={}, asked={})}
        asked = build_config(choices.reopened(table, provenance, chosen) | afresh)
        if fingerprint(asked) != provenance.chosen_for:
            table = choices.without_chosen_algorithm(table, provenance)
            return build_config(choices.reopened(table, provenance, chosen) | afresh)
    return build_config(table)


def _amended(base: Table, table: Table) -> Config:
    provenance = table[PROVENANCE]
    wrong = choices.defeating(choices.changed_keys(base, table), choices.still_chosen(table, provenance))
    return build_config(choices.reopened(table, provenance, wrong))


def _merge(base: Any, new: Any, path: tuple[str, ...]) -> Any:
    if _is_algorithm(path):
        base, new = as_table(base), as_table(new)
        names = {canonical_name(b["name"]) for b in (base, new) if isinstance(b, Mapping) and b.get("name")}
        if len(names) > 1:
            return new
    if path == ("stop",) or not (isinstance(base, Mapping) and isinstance(new, Mapping)):
        return new
    if path and not new:  # an empty table clears
        return {}
    if type(new) is not dict and argument_path(path):
        return new  # the user's own kind of table, which merging would make a dict
    return {**base, **{name: _merge(base.get(name), value, (*path, name)) for name, value in new.items()}}


def _find_file(name: str) -> Path:
    path = Path(name).expanduser()
    if os.path.isfile(path):
        return path
    if canonical_name(name) in recipes():
        return recipe_file(name)
    if path.suffix.lower() in (".yaml", ".yml", ".json") or os.path.exists(path):
        return path
    hint = did_you_mean(name, recipes()) or f" For an environment, write env={name}."
    raise InputError(f'"{name}" is neither a recipe nor a file.{hint}')
