"""Where results go when the user gives no place, or a relative one."""

from __future__ import annotations

import itertools
import os
import re
import time
from pathlib import Path

from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.config.saving import reference_to


def home() -> Path:
    """The working folder; but that of a Ray job is a temporary copy, so there it is ~/sparring."""
    return Path.home() / "sparring" if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ else Path.cwd()


def slug(text: str) -> str:
    """The text as part of a file name."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[-60:]


def env_name(config: Config) -> str:
    """`mpe/simple_spread-v4` is simple_spread-v4, and `envs/maze.py:Maze` is maze-Maze."""
    env = config.env if isinstance(config.env, str) else reference_to(config.env)
    name = re.sub(r".*/|\.py(?=:)|<unsaved |__main__:|\S*<locals>\.", "", env)
    return slug(name) or "env"


def new_folder(parent: str, name: str) -> Path:
    """A folder that nobody else has, even if they ask in the same instant."""
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    for serial in itertools.count(1):
        folder = home() / parent / (stem if serial == 1 else f"{stem}-{serial}")
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            if _claim(folder):
                break
        except OSError as error:
            raise InputError(f"Cannot create {folder}: {error.strerror}. Choose another `output`.") from None
    return folder


def _claim(folder: Path) -> bool:
    try:
        folder.mkdir()
    except FileExistsError:
        return False
    return True
