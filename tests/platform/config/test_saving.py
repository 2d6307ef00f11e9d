import os
from functools import partial
from pathlib import Path

import pytest
import yaml

from sparring.errors import InputError
from sparring.platform.config import config_data, dump_config, load_config
from sparring.platform.config.credentials import without_credentials
from sparring.policies.algorithms.presets import PRESETS

EVERYTHING = {
    "env": "my_envs:make",
    "env_args": {"name": "né", "version": "1e3", "day": "2024-01-01", "grid": [[0, 1], [1, 0]]},
    "wrappers": ["a:b", {"c:d": {"e": 1}}],
    "metrics": {"deliveries": "sum"},
    "curriculum": [{"after": {"return": 3, "deliveries": 2}, "env_args": {"robots": 2}}],
    "algorithm": {"name": "c51", "lr": [[0, 1e-5], [1, 0]], "support": (-1, 1), "lambda": 0.7},
    "model": {"conv": [{"channels": 4}]},
    "policies": {"prey": {"agents": "*", "fixed": "mcts:10"}},
    "stop": {"deliveries": 9},
    "tracking": False,
}


def reloaded(config):
    Path("saved.yaml").write_text(dump_config(config), "utf-8")
    return load_config("saved.yaml")


@pytest.mark.parametrize("source", [EVERYTHING, *({"env": "tag", "algorithm": name} for name in PRESETS)])
def test_a_saved_config_loads_as_it_was(source):
    config = load_config(source)
    assert reloaded(config) == config


def test_keys_are_saved_as_users_spell_them_for_any_yaml_reader():
    saved = yaml.safe_load(dump_config(load_config(EVERYTHING)))
    assert saved["algorithm"]["lambda"] == 0.7
    assert saved["algorithm"]["lr"] == [[0, 1e-5], [1, 0]]
    assert saved["curriculum"][0]["after"] == {"return": 3, "deliveries": 2}


def test_a_callable_is_saved_by_name():
    assert reloaded(load_config({"env": os.path.join})).env == "posixpath:join"


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"env": lambda: None}, "env"),
        ({"env": partial(dict)}, "env"),
        ({"wrappers": [lambda env: env]}, "wrappers"),
        ({"env_args": {"reward": abs}}, "env_args.reward"),
    ],
)
def test_an_object_that_text_cannot_name_is_asked_for_again(keys, name):
    config = load_config({"env": "tag"}, keys)
    assert load_config(config) == config
    with pytest.raises(InputError, match=f"{name} was a Python object"):
        reloaded(config)
    assert load_config("saved.yaml", keys) == config


@pytest.mark.parametrize(
    ("uri", "cleaned"),
    [
        ("https://ann:p@ss@host:5000/a@b", "https://host:5000/a@b"),
        ("s3://KEY:se/cr+et@bucket/run?region=eu", "s3://bucket/run?region=eu"),
        ("postgresql://db/ml?password=x&sslmode=require", "postgresql://db/ml?sslmode=require"),
        ("see https://host/x?access_token=abc now", "see https://host/x now"),
        ("http://host:5000/runs/a@100", "http://host:5000/runs/a@100"),
        (
            "abfs://container@account.dfs.core.windows.net/a",
            "abfs://container@account.dfs.core.windows.net/a",
        ),
    ],
)
def test_credentials_are_taken_out_of_a_uri(uri, cleaned):
    assert without_credentials(uri) == cleaned


def test_credentials_are_used_but_not_saved():
    uri = "https://ann:hunter2@host/x"
    config = load_config({"env": "tag", "tracking.uri": uri, "output": uri, "env_args.feeds": [uri]})
    assert config.tracking.uri == uri
    assert "hunter2" not in dump_config(config) + str(config_data(config))
