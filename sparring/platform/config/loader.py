"""Builds a config from a recipe, a file or a mapping, with overrides on top."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sparring.errors import InputError, did_you_mean
from sparring.platform.config.algorithms import as_table, canonical_name
from sparring.platform.config.keys import Table, nested
from sparring.platform.config.saving import as_tree, refuse_unsaved
from sparring.platform.config.schema import Config
from sparring.platform.config.text import parse_assignment, read_table

Source = str | os.PathLike[str] | Mapping[str, Any] | Config | None
Overrides = Sequence[str] | Mapping[str, Any]

RECIPES = Path(__file__).parents[2] / "recipes"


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
    table = override(read_source(source), overrides)
    if "sweep" in table:
        raise InputError("This config has a `sweep` block: run it with `sparring sweep`.")
    refuse_unsaved(table)
    return Config.parse(table)


def read_source(source: Source) -> Table:
    if source is None:
        return {}
    if isinstance(source, Config):
        return dict(as_tree(source))
    if isinstance(source, Mapping):
        return nest(source)
    file = _find_file(os.fspath(source))
    return nested(read_table(file).items(), str(file))


def override(table: Table, overrides: Overrides) -> Table:
    """Tables merge key by key, but for `stop`, and for an `algorithm` of another name."""
    return _merge(table, nest(overrides), ())


def nest(overrides: Overrides) -> Table:
    return nested(overrides.items() if isinstance(overrides, Mapping) else map(parse_assignment, overrides))


def _merge(base: Any, new: Any, path: tuple[str, ...]) -> Any:
    if path == ("algorithm",) or (path[:1], path[2:]) == (("policies",), ("algorithm",)):
        base, new = as_table(base), as_table(new)
        names = {canonical_name(b["name"]) for b in (base, new) if isinstance(b, Mapping) and b.get("name")}
        if len(names) > 1:
            return new
    if path == ("stop",) or not (isinstance(base, Mapping) and isinstance(new, Mapping)):
        return new
    if path and not new:  # an empty table clears
        return {}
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
