"""Whether a config is the one that a run was started from, as far as the saved form can tell."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sparring.platform.config.building import build_config, refuse_missing
from sparring.platform.config.choices import reopened, still_chosen
from sparring.platform.config.provenance import PROVENANCE, checksum
from sparring.platform.config.saving import as_written, config_data
from sparring.platform.config.schema import Config
from sparring.platform.config.trees import Table, flatten
from sparring.policies.plain_data import decode, is_typed
from sparring.policies.variables import is_template


def differences(saved: Config, config: Config) -> list[str]:
    """The dotted keys that the user set otherwise, apart from `stop` and `output`."""
    for view in (config_data, _asked_data):
        old, new = (dict(flatten(view(each) | {"stop": None, "output": None})) for each in (saved, config))
        is_exact = saved.provenance.is_known
        keys = [key for key in old | new if not _matches(old.get(key, ...), new.get(key, ...), is_exact)]
        if not is_exact:
            keys = [k for k in keys if not (new.get(k) == "auto" and _was_default(saved, k, old.get(k, ...)))]
        if not keys:
            break
    return keys


def with_live_values(saved: Config, config: Config) -> Config:
    """`saved`, with the objects and secrets that `config` has wherever they agree, and its `stop`."""

    def joined(kept: Any, live: Any, old: Any, new: Any) -> Any:
        if _matches(old, new, saved.provenance.is_known):
            return live
        if not (_is_table(old) and _is_table(new)):
            return kept
        shared = (name for name in kept if name in live)
        return kept | {name: joined(kept[name], live[name], old[name], new[name]) for name in shared}

    live = as_written(config)
    table = joined(as_written(saved), live, config_data(saved), config_data(config))
    provenance = replace(saved.provenance, variables=config.provenance.variables)
    whole = build_config(table | {"stop": live["stop"], "output": None, PROVENANCE: provenance})
    refuse_missing(whole)
    return whole


def _was_default(saved: Config, key: str, old: Any) -> bool:
    """Of a key that is `auto` now: format 1 had it off, or at 1 in the case of mmd's discount."""
    return old in (0, None) or (saved.algorithm.name, key, old) == ("mmd", "algorithm.gamma", 1)


def _asked_data(config: Config) -> Table:
    data = config_data(config)
    return reopened(data, config.provenance, still_chosen(data, config.provenance))


def _is_table(data: Any) -> bool:
    return isinstance(data, dict) and not is_typed(data)


def _matches(old: Any, new: Any, is_exact: bool) -> bool:
    if _is_table(old) and _is_table(new):
        return old.keys() == new.keys() and all(_matches(old[name], new[name], is_exact) for name in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(_matches(a, b, is_exact) for a, b in zip(old, new, strict=True))
    if checksum(old) == checksum(new) or (str(old).startswith("<secret") and is_template(new)):
        return True
    return not is_exact and _was_flattened_to(new, old)


def _was_flattened_to(new: Any, old: Any) -> bool:
    """Format 1 saved tuples and arrays as lists, paths as text, and URIs without their credentials."""
    if not is_typed(new):
        return bool(new == f"<secret in {old}>")
    value = decode(new)
    if isinstance(value, np.ndarray | np.generic | Path):
        return _matches(old, str(value) if isinstance(value, Path) else value.tolist(), True)
    return _matches(old, new["py/tuple"], False) if "py/tuple" in new else str(old).startswith("<unsaved")
