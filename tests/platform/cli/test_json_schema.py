import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from sparring.errors import InputError
from sparring.platform.cli import app
from sparring.platform.cli.json_schema import json_schema
from sparring.platform.config import config_data, load_config, recipes
from sparring.platform.config.text import from_yaml
from sparring.policies.algorithms.presets import PRESETS

VALIDATOR = Draft7Validator(json_schema())


def printed(capsys, *words):
    app(["list", *words], standalone_mode=False)
    return capsys.readouterr().out


def test_the_command_prints_a_valid_schema(capsys):
    schema = json.loads(printed(capsys, "--schema"))
    Draft7Validator.check_schema(schema)
    assert schema == json_schema()


@pytest.mark.parametrize("recipe", recipes())
def test_a_printed_recipe_is_that_recipe_and_fits_the_schema(recipe, capsys):
    Path("mine.yaml").write_text(text := printed(capsys, recipe))
    assert load_config("mine.yaml") == load_config(recipe)
    VALIDATOR.validate(from_yaml(text, recipe))


def test_an_unknown_recipe_is_named(capsys):
    with pytest.raises(InputError, match='Did you mean "connect-four"'):
        printed(capsys, "conect-four")


def test_the_manuals_examples_fit():
    pages = (Path(__file__).parents[3] / "docs").glob("*.md")
    blocks = [b for page in pages for b in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.S | re.M)]
    configs = [block for block in blocks if not block.startswith("apiVersion")]
    assert len(configs) >= 6
    for block in configs:
        VALIDATOR.validate(from_yaml(block, "the manual"))


@pytest.mark.parametrize("name", PRESETS)
def test_a_saved_config_fits(name):
    VALIDATOR.validate(config_data(load_config({"env": "tag", "algorithm": name})))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("algorithm: ppo", "algoritm: ppo"),
        ("algorithm: dqn", "algorithm: dqm"),
        ("algorithm: {gamma: 1}", "algorithm: {gama: 1}"),
        ("algorithm.gamma: 1", "algorithm.gama: 1"),
        ("algorithm: {gamma: auto}", "algorithm: {gamma: 1.5}"),
        ("algorithm: {name: c51, atoms: 3}", "algorithm: {name: ppo, atoms: 3}"),
        ("algorithm: {head: 'my.heads:Wide'}", "algorithm: {head: categoricl}"),
        ("model: {conv: [{channels: 3}]}", "model: {conv: [{chanels: 3}]}"),
        ("stop: {steps: '1_000'}", "stop: {step: 1000}"),
        ("stop: {steps: 1e6}", "stop: {steps: 1.5}"),
        ("{metrics: {apples: sum}, stop: {apples: 3}}", "metrics: {apples: total}"),
        ("env_args.anything: 1", "env_arg.anything: 1"),
        ("evaluation: {against: random}", "evaluation: {agaisnt: random}"),
        ("tracking: false", "tracking: {url: x}"),
        (
            "policies: {a: {agents: x, model: {seat: false}}}",
            "policies: {a: {agents: x, model: {set: false}}}",
        ),
        ("curriculum: [{after: {steps: 1}}]", "curriculum: [{env_args: {}}]"),
        ("sweep: {variants: {a: {seed: 1}}}", "sweep: {variants: {a: {sead: 1}}}"),
    ],
)
def test_a_slip_is_rejected(right, wrong):
    VALIDATOR.validate(from_yaml(right, "right"))
    assert not VALIDATOR.is_valid(from_yaml(wrong, "wrong"))
