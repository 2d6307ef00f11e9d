"""The environment at each stage of a curriculum. Stage 0 is the start."""

from collections.abc import Mapping
from typing import Any

from sparring.envs.catalog import make_env
from sparring.envs.protocol import BatchedEnv, Request
from sparring.platform.config import Config
from sparring.platform.config.building import build_config
from sparring.platform.config.credentials import redacting_errors
from sparring.platform.config.loader import read_source


def arguments_at(config: Config, stage: int) -> dict[str, Any]:
    arguments = dict(config.env_args)
    for passed in config.curriculum[:stage]:
        arguments |= passed.env_args
    return arguments


def as_evaluated(config: Config) -> Config:
    """A config that trains on the environment in which this one is evaluated."""
    arguments: dict[str, Any] = {}
    table = read_source(config)  # as written, so that `${env:NAME}` moves with its key
    for block in (table, *table["curriculum"], table["evaluation"]):
        arguments |= block["env_args"]
    return build_config(table | {"env_args": arguments, "curriculum": []})


def make_stage(
    config: Config, stage: int, request: Request, changes: Mapping[str, Any] | None = None
) -> BatchedEnv:
    with redacting_errors():
        return make_env(
            config.env, {**arguments_at(config, stage), **(changes or {})}, request, config.wrappers
        )
