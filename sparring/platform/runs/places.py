"""Where results go: the storage at a location, and the folder that a run gets by default."""

from __future__ import annotations

import itertools
import os
import re
import time
from pathlib import Path

from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.config.saving import reference_to
from sparring.platform.runs.storage import LocalStorage, Storage


def home() -> Path:
    """The working folder; but that of a Ray job is a temporary copy, so there it is ~/sparring."""
    return Path.home() / "sparring" if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ else Path.cwd()


def open_storage(location: str | os.PathLike[str]) -> Storage:
    """A relative path starts from `home()`."""
    location = os.fspath(location).removeprefix("file://")
    if "://" in location:
        from sparring.platform.runs.remote import RemoteStorage

        return RemoteStorage(location)
    return LocalStorage(Path(os.path.abspath(home() / os.path.expanduser(location))))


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
