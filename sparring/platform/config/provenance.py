"""Where a config's values came from: the user, an environment variable, or Sparring's choice."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparring.errors import InputError
from sparring.platform.config.trees import KeyPath

PROVENANCE = "provenance"
"""Its key in a saved config, and in a table on its way to becoming a Config."""


@dataclass(frozen=True, eq=False)
class Provenance:
    given: frozenset[str] = frozenset()
    """The dotted keys that the user wrote."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """A checksum of each value that planning filled in. A value that no longer has it is the user's."""
    asked: Mapping[str, Any] = field(default_factory=dict)
    """What a chosen value replaced, if that was not `auto`."""
    algorithm: str | None = None
    """The preset that supplied the other keys of `algorithm`."""
    chosen_for: str | None = None
    """A checksum of the settings that the choices were made for."""
    is_known: bool = True
    """False for a config that was saved in format 1, which did not say."""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    templates: Mapping[KeyPath, tuple[str, Any]] = field(default_factory=dict, repr=False)
    """The text with `${env:NAME}` at each path, and the value that it gave."""
    snapshots: Mapping[KeyPath, tuple[Any, Any]] = field(default_factory=dict, repr=False)
    """Each argument that the user's code could change in place, and a copy of it as it was given."""

    def __eq__(self, other: object) -> bool:
        """Configs are equal if their values are."""
        return isinstance(other, Provenance)

    def __hash__(self) -> int:
        return 0

    @classmethod
    def read(cls, data: Any) -> Provenance:
        try:
            return cls(
                frozenset(map(str, data["given"])),
                {key: str(checksum) for key, checksum in (data["chosen"] or {}).items()},
                dict(data["asked"]),
                data["algorithm"],
                data["chosen_for"],
                is_known=data["chosen"] is not None,
            )
        except TypeError, KeyError, AttributeError, ValueError:
            raise InputError(
                f"`{PROVENANCE}` is damaged. Delete it to use every value as it stands."
            ) from None


def checksum(data: Any) -> str:
    """Of plain data, however an editor or a YAML library orders its keys and spells its numbers."""
    return "x" + hashlib.sha256(json.dumps(_normal(data)).encode()).hexdigest()[:8]


def _normal(data: Any) -> Any:
    if isinstance(data, np.generic | np.ndarray):
        data = data.tolist()
    if isinstance(data, Mapping):
        return {repr(key): _normal(data[key]) for key in sorted(data, key=repr)}
    if isinstance(data, list | tuple):
        return [_normal(part) for part in data]
    if isinstance(data, float) and data.is_integer():
        return int(data)
    return data if data is None or isinstance(data, str | int | float) else repr(data)
