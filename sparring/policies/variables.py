"""`${env:NAME}` in a config's text stands for an environment variable; `$${env:NAME}` is that text itself."""

from __future__ import annotations

import re
from collections.abc import Mapping

from sparring.errors import InputError

REFERENCE = re.compile(r"(?<!\$)\$\{env:([A-Za-z_]\w*)\}", re.ASCII)
_OPENING = "${env:"
_REFERENCE_OR_ESCAPE = re.compile(rf"\$\$\{{env:|{REFERENCE.pattern}", re.ASCII)


def is_template(value: object) -> bool:
    return type(value) is str and _OPENING in value


def names_in(template: str, key: str) -> list[str]:
    if _OPENING in _REFERENCE_OR_ESCAPE.sub("", template):
        raise InputError(f"{key} must name a variable as ${{env:NAME}}, in letters, digits and _.")
    return REFERENCE.findall(template)


def filled(template: str, variables: Mapping[str, str]) -> str:
    return _REFERENCE_OR_ESCAPE.sub(lambda found: variables[found[1]] if found[1] else _OPENING, template)


def unset(name: str, key: str) -> InputError:
    return InputError(f"{key} needs the environment variable {name}, which is not set.")
