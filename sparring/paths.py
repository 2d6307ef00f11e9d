"""Questions about a path that raise if it cannot be read. pathlib would answer that there is nothing."""

import stat
from contextlib import suppress
from pathlib import Path

ABSENT = (FileNotFoundError, NotADirectoryError)
"""The only errors that show that a file does not exist."""


def exists(path: Path) -> bool:
    with suppress(*ABSENT):
        return bool(path.stat())
    return False


def is_folder(path: Path) -> bool:
    return stat.S_ISDIR(path.stat().st_mode)
