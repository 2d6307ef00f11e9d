"""From a table of keys to a Config, with environment variables filled in, and what it then still lacks."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from sparring.errors import InputError
from sparring.imports import CodeName, name_of, portable
from sparring.platform.config.credentials import hide, is_secret, masked, redacted
from sparring.platform.config.provenance import PROVENANCE, Provenance
from sparring.platform.config.schema import Config, as_tree
from sparring.platform.config.snapshots import snapshots_of
from sparring.platform.config.text import parse_value
from sparring.platform.config.trees import KeyPath, Table, argument_path, dotted, rewritten, walk
from sparring.policies import variables
from sparring.policies.arguments import with_leaves
from sparring.policies.plain_data import MARKER, Private, Withheld, encode, is_whole

_TAGS = ("tracking", "tags")


def build_config(table: Table) -> Config:
    """Markers, and text whose variable is not set, stay as they are: not every command needs them."""
    provenance = table.get(PROVENANCE) or Provenance()
    table = {name: part for name, part in table.items() if name != PROVENANCE}
    if isinstance(table.get("wrappers"), Mapping):
        table["wrappers"] = [table["wrappers"]]
    for path, value in walk(table):
        if argument_path(path) == ():
            masked(value)  # so that no message shows its secrets

    # The variables that it was loaded with come first, since a worker on another node may lack them.
    available = {**os.environ, **provenance.variables}
    templates, used, lacking = {}, {}, []

    def fill(path: KeyPath, value: Any) -> Any:
        if not _is_to_fill(path, value):
            return value
        names = variables.names_in(value, dotted(path))
        if unset := [name for name in names if name not in available]:
            lacking.append(variables.unset(unset[0], dotted(path)))
            return value
        templates[path], is_argument = value, argument_path(path) is not None
        for name in names:
            used[name] = available[name]
            if is_argument or is_secret(name):
                hide(used[name], f"${{env:{name}}}")
        text = variables.filled(value, used)
        return text if is_argument else parse_value(dotted(path), text)

    def fill_or_keep_private(path: KeyPath, value: Any) -> Any:
        names = argument_path(path)
        if not (names and path[-len(names) - 2 :][:2] == ("model", "network_args")) or len(names) > 1:
            return fill(path, value)
        return _network_argument(path, value, lambda given: rewritten(given, fill, path))

    try:
        config = Config.parse(rewritten(table, fill_or_keep_private))
    except InputError as error:
        is_about_one = lacking and "${env:" in str(error)
        raise (lacking[0] if is_about_one else InputError(redacted(str(error)))) from None
    values = {path: (templates[path], value) for path, value in walk(as_tree(config)) if path in templates}
    snapshots = snapshots_of(as_tree(config), provenance.snapshots)
    return config.with_provenance(
        replace(provenance, algorithm=None, variables=used, templates=values, snapshots=snapshots)
    )


def _network_argument(path: KeyPath, value: Any, fill: Callable[[Any], Any]) -> Any:
    """In the form that a saved policy keeps too, since `load` builds its network from that alone."""
    if isinstance(value, Private):
        return value
    given = with_leaves(value, _code_as_name)
    if not is_whole(
        saved := encode(with_leaves(given, lambda part: None if type(part) is Withheld else part))
    ):
        raise InputError(
            f"{dotted(path)} cannot be saved, so the policy could not be loaded: {saved}. Give numbers, "
            "text, arrays, classes, or lists and tables of them, and build the rest in the network."
        )
    live, shown = fill(given), masked(given, str(path[-1]))
    if any(map(variables.is_template, (part for _, part in walk(given)))) and live is given:
        return given  # its variable is not set
    return given if live is given and encode(shown) == encode(given) else Private(str(path[-1]), shown, live)


def _code_as_name(value: Any) -> Any:
    if isinstance(value, CodeName):
        return portable(value)
    if not (isinstance(value, type) or inspect.isroutine(value)) or "<lambda>" in value.__qualname__:
        return value
    public = f"{value.__module__}:{value.__name__}"  # torch.relu calls itself _VariableFunctionsClass.relu
    return CodeName(public) if inspect.isbuiltin(value) and value.__module__ else name_of(value)


def refuse_missing(config: Config, unneeded: Collection[str] = ()) -> None:
    """Asks for what was not saved, and for variables that are not set."""
    filled = config.provenance.templates
    for path, value in walk({name: part for name, part in as_tree(config).items() if name not in unneeded}):
        if _is_to_fill(path, value) and not any(path[:end] in filled for end in range(len(path) + 1)):
            names = variables.names_in(value, dotted(path))
            if unset := [name for name in names if name not in os.environ]:
                raise variables.unset(unset[0], dotted(path))
        if marker := _marker_at(path, value):
            raise InputError(_request_for(path, marker))


def _is_to_fill(path: KeyPath, value: Any) -> bool:
    """A tag is stored, so one that would hold a secret stays as written."""
    if not variables.is_template(value):
        return False
    return path[:2] != _TAGS or not any(map(is_secret, [str(path[-1]), *variables.REFERENCE.findall(value)]))


def _marker_at(path: KeyPath, value: Any) -> str | None:
    if argument_path(path) is not None:
        return value if isinstance(value, Withheld) else None
    is_wrapper_with_arguments = path[:1] == ("wrappers",) and isinstance(value, Mapping)
    text = next(iter(value), None) if is_wrapper_with_arguments else value
    return text if isinstance(text, str) and MARKER.fullmatch(text) and path[:2] != _TAGS else None


def _request_for(path: KeyPath, marker: str) -> str:
    """An override replaces a list whole, so the outermost list is what must be given."""
    key = dotted(path[: next((end for end, part in enumerate(path) if not isinstance(part, str)), None)])
    if marker.startswith("<secret"):
        return (
            f"{dotted(path)} holds a secret, which is never saved. Give {key} again. "
            "If it names a variable, as ${env:NAME}, it need not be given next time."
        )
    if argument_path(path) is None:
        return (
            f"{key} was a Python object that cannot be imported again: {marker}. "
            f"Give it once more, as in {key}=my_module:name."
        )
    return (
        f"{dotted(path)} was a Python object that text cannot hold: {marker}. "
        f"Give {key} again, from Python if text cannot stand for it."
    )
