"""One schema for YAML files, `key=value` arguments and Python. Imports no torch, Ray or MLflow."""

from sparring.platform.config.choices import user_keys
from sparring.platform.config.loader import Overrides, Source, load_config, recipes
from sparring.platform.config.saving import config_data, dump_config
from sparring.platform.config.schema import (
    Checkpoint,
    Config,
    Evaluation,
    PolicyEntry,
    Resources,
    SelfPlay,
    Stage,
    Stop,
    Tracking,
)

__all__ = [
    "Checkpoint",
    "Config",
    "Evaluation",
    "Overrides",
    "PolicyEntry",
    "Resources",
    "SelfPlay",
    "Source",
    "Stage",
    "Stop",
    "Tracking",
    "config_data",
    "dump_config",
    "load_config",
    "recipes",
    "user_keys",
]
