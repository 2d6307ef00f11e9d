"""Keys as people type them: dotted or nested, in any case, and with "-" for "_"."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from sparring.errors import InputError
from sparring.platform.config.algorithms import as_table
from sparring.platform.config.block import spelling
from sparring.platform.config.provenance import PROVENANCE
from sparring.platform.config.schema import Stop
from sparring.platform.config.trees import Table, argument_path, flatten
from sparring.policies.algorithms import Algorithm

_USERS_OWN = ("env_args", "network_args", "wrappers", "metrics", "tags", "sweep", PROVENANCE)
"""Tables that are passed on as they are."""


def nested(pairs: Iterable[tuple[Any, Any]], file: str | None = None) -> Table:
    """Dotted keys as nested tables. A key's last value holds, but a file may give it only one."""
    table: Table = {}
    for name, value in pairs:
        for part in reversed(str(name).split(".")):
            value = {part: value}
        table = _joined(table, _respelled(value, None), (), file)
    return table


def _respelled(value: Any, heading: str | None) -> Any:
    if heading == "metrics" and isinstance(value, Mapping):
        return dict(flatten(value))  # a key nested in `info` goes by its dotted name
    if isinstance(value, Algorithm):
        value = as_table(value)
    if heading in _USERS_OWN or not isinstance(value, Mapping | list):
        return value
    if isinstance(value, list):
        return [_respelled(part, heading) for part in value]
    if heading == "policies":
        return {name: _respelled(entry, None) for name, entry in value.items()}
    table: Table = {}
    for typed, part in value.items():
        name = spelling(str(typed).strip().lower().replace("-", "_"))
        if heading in ("stop", "after") and name not in Stop.config_keys():
            table |= flatten({typed: part})  # a metric's
            continue
        if name in table:
            raise InputError(f'Found duplicate key "{name}", also written as "{typed}".')
        # What a setting holds is the user's own, as the keys of a table are.
        table[name] = part if heading == "algorithm" else _respelled(part, name)
    return table


def _joined(earlier: Any, later: Any, path: tuple[str, ...], file: str | None) -> Any:
    if path[-1:] == ("algorithm",) and argument_path(path) is None:
        earlier, later = as_table(earlier), as_table(later)
    if isinstance(earlier, Mapping) and isinstance(later, Mapping):
        both = (name for name in later if name in earlier)
        joined = {name: _joined(earlier[name], later[name], (*path, str(name)), file) for name in both}
        return {**earlier, **later, **joined}
    if file and earlier is not None:
        raise InputError(f'{file}: found duplicate key "{".".join(path)}".')
    return later
