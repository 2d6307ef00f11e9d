"""The manual's key tables come from the schema. Run this file to write them again."""

import dataclasses
import json
import re
from dataclasses import MISSING
from pathlib import Path

import pytest

from sparring.platform import config
from sparring.platform.config.algorithms import block_for
from sparring.platform.config.block import Block, bounds_of, spelling
from sparring.platform.config.schema import as_tree
from sparring.platform.config.wording import describe
from sparring.platform.sweep import search, spec
from sparring.policies import settings
from sparring.policies.algorithms import Algorithm
from sparring.policies.algorithms.presets import PRESETS

PAGES = [Path(__file__).parents[3] / "docs" / name for name in ("configuration.md", "sweeps.md")]
TABLE = re.compile(r"(<!-- keys of (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def literal(value):
    text = json.dumps(as_tree(value)).replace('"', "")
    return f"`{text}`" if len(text) < 45 else "see below"


def keys_table(name):
    if name == "presets":
        return markdown(["name", "differs from its family's defaults in"], map(preset_row, PRESETS.values()))
    if name == "families":
        return "\n".join(family_tables())
    modules = (config, settings, spec, search)
    return fields_table(next(getattr(module, name) for module in modules if hasattr(module, name)))


def family_tables():
    for kind in dict.fromkeys(base for preset in PRESETS.values() for base in type(preset).__mro__[-2::-1]):
        names = [f"`{name}`" for name, preset in PRESETS.items() if isinstance(preset, kind)]
        users = "every algorithm" if len(names) == len(PRESETS) else ", ".join(names)
        if issubclass(kind, Algorithm) and kind.__annotations__:
            yield f"Keys of {users}:\n\n{fields_table(kind)}"


def fields_table(kind):
    if issubclass(kind, Block):
        fields = kind.model_fields
        defaults = {
            key: "required" if field.is_required() else literal(field.default)
            for key, field in fields.items()
        }
    else:
        own = kind.__annotations__
        fields = {
            key: field for key, field in block_for(kind).model_fields.items() if key in own and key != "name"
        }
        defaults = {
            each.name: literal(each.default_factory() if each.default is MISSING else each.default)
            for each in dataclasses.fields(kind)
        }
    rows = [
        [f"`{spelling(key)}`", defaults[key], describe(field.annotation, bounds_of(field)), field.description]
        for key, field in fields.items()
    ]
    return markdown(["key", "default", "takes", "meaning"], rows)


def preset_row(preset):
    plain = dataclasses.asdict(type(preset)(name=preset.name))
    changed = [f"{spelling(k)} {literal(v)}" for k, v in dataclasses.asdict(preset).items() if v != plain[k]]
    return [f"`{preset.name}`", ", ".join(changed) or "nothing"]


def current(page):
    return TABLE.sub(lambda match: match[1] + keys_table(match[2]) + match[3], page.read_text("utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_key_tables_are_current(page):
    assert page.read_text("utf-8") == current(page), f"Run: python {__file__}"


def test_every_block_has_a_table():
    shown = {match[2] for match in TABLE.finditer(PAGES[0].read_text("utf-8"))}
    blocks = {name for name in config.__all__ if hasattr(getattr(config, name), "model_fields")}
    assert blocks <= shown


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(current(page), "utf-8")
