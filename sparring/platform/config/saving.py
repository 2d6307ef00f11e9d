"""A config as plain data and as YAML, from which training repeats the run."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Mapping
from enum import Enum
from functools import reduce
from typing import Any

import numpy as np

from sparring.platform.config.algorithms import as_settings
from sparring.platform.config.choices import as_asked, still_chosen
from sparring.platform.config.credentials import masked, masked_uri, without_credentials
from sparring.platform.config.provenance import PROVENANCE, checksum
from sparring.platform.config.schema import Config, as_tree
from sparring.platform.config.snapshots import as_given
from sparring.platform.config.text import to_yaml
from sparring.platform.config.trees import KeyPath, Table, argument_path, flatten, rewritten
from sparring.policies.plain_data import encode

_NO_SAY_IN_CHOICES = ("seed", "output", "tracking", "checkpoint", "evaluation")
_NO_CREDENTIALS_NEEDED = (("tracking", "uri"), ("output",))
"""Their libraries also take credentials from the environment, so the bare URI is still of use."""
_ABOUT_PROVENANCE = """
# Which values above Sparring chose. It chooses again, but for those that you edit, when you train
# from this file with other settings. Delete this block to keep every value as it stands.
"""


def config_data(config: Config) -> Table:
    """The config's values as they are saved: a marker for each secret, and for what text cannot hold."""
    return dict(plain(as_written(config, as_given(as_tree(config), config.provenance.snapshots))))


def dump_config(config: Config) -> str:
    provenance, tree = config.provenance, as_tree(config)
    record = {
        "given": [key for key, _ in flatten(tree) if key in provenance.given and "env_args." not in key],
        "chosen": still_chosen(tree, provenance) if provenance.is_known else None,
        "asked": plain(provenance.asked),
        "algorithm": str(config.algorithm.name),
        "chosen_for": fingerprint(config),
    }
    return to_yaml(config_data(config)) + _ABOUT_PROVENANCE + to_yaml({PROVENANCE: record})


def fingerprint(config: Config) -> str:
    """Of all that the user set which planning may go by."""
    tree = as_given(as_asked(config), config.provenance.snapshots)
    asked = {name: part for name, part in tree.items() if name not in _NO_SAY_IN_CHOICES}
    return checksum({key: value for key, value in flatten(plain(asked)) if value is not None})


def as_written(config: Config, tree: Table | None = None) -> Table:
    """The config's tree, with `${env:NAME}` in place of the values that came from it."""
    templates = config.provenance.templates

    def template(path: KeyPath, value: Any) -> Any:
        text, filled = templates.get(path, (None, None))
        return text if text and type(value) is type(filled) and value == filled else value

    return dict(rewritten(tree or as_tree(config), template))


def reference_to(code: Any) -> str:
    """`module:name` if another process could import the object by it, else a marker."""
    named = code if hasattr(code, "__qualname__") else type(code)
    module, name = getattr(named, "__module__", ""), named.__qualname__
    found = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module))
    importable = found is code and module != "__main__"
    return f"{module}:{name}" if importable else f"<unsaved {module}:{name}>"


def plain(value: Any, path: KeyPath = ()) -> Any:
    """Arguments keep their types. The schema restores those of Sparring's own keys."""
    if (names := argument_path(path)) is not None:
        return encode(masked(value, str(names[-1]) if names else ""))
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if dataclasses.is_dataclass(value) and not callable(value):
        value = as_settings(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str):
        marker = masked_uri(value)
        return (
            without_credentials(value) if marker != value and path in _NO_CREDENTIALS_NEEDED else str(marker)
        )
    if value is None or type(value) in (bool, int, float):
        return value
    if isinstance(value, list | tuple):
        return [plain(part, (*path, index)) for index, part in enumerate(value)]
    if isinstance(value, Mapping):
        return {plain(name): plain(part, (*path, name)) for name, part in value.items()}
    return reference_to(value)
