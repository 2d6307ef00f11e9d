"""YAML 1.2, in which 1e-4 is a number, and `key=value` arguments."""

from __future__ import annotations

import io
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, SafeConstructor, SafeRepresenter, ScalarNode, YAMLError
from ruamel.yaml.constructor import DuplicateKeyError

from sparring.errors import InputError
from sparring.platform.config.credentials import is_secret, without_credentials
from sparring.policies.plain_data import decode

MAX_FILE_BYTES = 10 * 2**20
_TEXT_KEY = re.compile(r"output|init|tracking\.(uri|experiment|name|tags\..+)")
_YAML_VALUE = re.compile(r"""[\[{"'].*|[\w+.~][\w+.-]*|-[\w.][\w+.-]*""", re.DOTALL)
_NO_TEXT_IN_YAML_1_1 = re.compile(r"(?i)y|n|yes|no|on|off|[-+.\d][\w:.+-]*|<<|=")


class _Constructor(SafeConstructor):
    """Leaves dates as text."""


class _Representer(SafeRepresenter):
    """Writes what readers of YAML 1.1 take for the same, as 1.0e-05 and "no", and no anchors."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_float(self, data: float) -> ScalarNode:
        node = super().represent_float(data)
        node.value = re.sub(r"^(-?\d+)e", r"\1.0e", node.value)
        return node

    def represent_str(self, data: str) -> ScalarNode:
        is_quoted = not data.isprintable() or _NO_TEXT_IN_YAML_1_1.fullmatch(data) or data[:1] in "?:"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style='"' if is_quoted else None)


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
_Representer.add_representer(float, _Representer.represent_float)
_Representer.add_representer(str, _Representer.represent_str)


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor, yaml.Representer = _Constructor, _Representer
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = MAX_FILE_BYTES  # ruamel changes some text when it folds it
    return yaml


def to_yaml(data: Any) -> str:
    text = io.StringIO()
    _yaml().dump(data, text)
    return text.getvalue()


def from_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return _yaml().load(text)
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        if isinstance(error, DuplicateKeyError):
            problem = problem.partition(" with value")[0]
        if "but got '{'" in problem and "${env:" in str(text):
            problem = "inside {} or [], text with ${env:NAME} must be in quotes"
        where = f"{origin}, line {mark.line + 1}" if mark else origin
        raise InputError(without_credentials(f"{where}: {problem}.")) from None


def _from_json(text: bytes, origin: str) -> Any:
    def table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for name, count in Counter(name for name, _ in pairs).most_common(1):
            if count > 1:
                raise ValueError(f'found duplicate key "{name}"')
        return dict(pairs)

    try:
        return json.loads(text, object_pairs_hook=table)
    except ValueError as error:
        raise InputError(f"{origin}: {error}.") from None


def read_table(path: Path) -> dict[str, Any]:
    """The keys of a YAML or JSON file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is too large for a config: the limit is {MAX_FILE_BYTES >> 20} MiB.")
    table = (_from_json if path.suffix.lower() == ".json" else from_yaml)(content, str(path))
    if not isinstance(table, dict):
        raise InputError(f'{path} must hold keys and values, such as "env: CartPole-v1".')
    return table


def parse_assignment(assignment: str) -> tuple[str, Any]:
    """`stop.steps=1e6` as its key and value. Whatever is no number, list or table stays text."""
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not (name and equals and text):
        raise InputError(
            f'Expected key=value, such as stop.seconds=60, not "{without_credentials(assignment)}".'
        )
    return name, parse_value(name, text)


def parse_value(name: str, text: str) -> Any:
    if (_TEXT_KEY.fullmatch(name) and text != "null") or not _YAML_VALUE.fullmatch(text):
        return text
    value = decode(from_yaml(text, name), markers=False)
    is_respelt_number = type(value) in (int, float) and str(value) != text
    return text if is_respelt_number and is_secret(name.rpartition(".")[2]) else value
