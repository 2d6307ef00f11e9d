"""A config as plain data and as YAML, from which training repeats the run."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np

from sparring.errors import InputError
from sparring.platform.config.block import Block, spelling
from sparring.platform.config.credentials import without_credentials
from sparring.platform.config.schema import Config, Stop
from sparring.platform.config.text import to_yaml
from sparring.policies import settings

_UNSAVED = "<unsaved "


def config_data(config: Config) -> dict[str, Any]:
    """The config as it is saved: no credentials, and a marker for each object that text cannot name."""
    return dict(_plain(as_tree(config), names_code=True))


def dump_config(config: Config) -> str:
    return to_yaml(config_data(config))


def as_tree(value: Any) -> Any:
    """Blocks as the tables that users write. Their own objects stay as they are."""
    if isinstance(value, Stop):
        limits = {spelling(name): limit for name, limit in value if name != "metrics" and limit is not None}
        return limits | value.metrics
    if isinstance(value, Block):
        return {spelling(name): as_tree(part) for name, part in value}
    if dataclasses.is_dataclass(value) and type(value).__module__.startswith(settings.__name__):
        return {spelling(f.name): as_tree(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if type(value) is dict:
        return {name: as_tree(part) for name, part in value.items()}
    return [as_tree(part) for part in value] if type(value) is list else value


def refuse_unsaved(table: Mapping[str, Any]) -> None:
    for name, leaf in flatten(table):
        if _UNSAVED in str(leaf if isinstance(leaf, str | list) else ""):
            raise InputError(
                f"{name} was a Python object that cannot be imported again: {leaf}. "
                f"Give it once more, as in {name}=my_module:name."
            )


def flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested tables as dotted keys and their values."""
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def reference_to(code: Any) -> str:
    """`module:name` if another process could import the object by it, else a marker."""
    named = code if hasattr(code, "__qualname__") else type(code)
    module, name = getattr(named, "__module__", ""), named.__qualname__
    found = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module))
    importable = found is code and module != "__main__"
    return f"{module}:{name}" if importable else f"{_UNSAVED}{module}:{name}>"


def _plain(value: Any, names_code: bool) -> Any:
    """`names_code`: text in this place is imported, which that in `env_args` is not."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if type(value) is str:
        return without_credentials(value)
    if value is None or type(value) in (bool, int, float):
        return value
    if isinstance(value, list | tuple):
        return [_plain(part, names_code) for part in value]
    if isinstance(value, Mapping) and not any(isinstance(name, tuple) for name in value):
        return {
            _plain(name, names_code): _plain(part, names_code and name != "env_args")
            for name, part in value.items()
        }
    return reference_to(value) if names_code else f"{_UNSAVED}{type(value).__name__}>"
