"""A folder of files, on a disk or behind a URI."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from sparring.platform.runs.locks import file_lock
from sparring.platform.runs.places import home

LOCK = ".lock"


class Storage(ABC):
    """Names are relative to the folder, with forward slashes."""

    path: str
    """The folder's address, without credentials."""

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """The file's content, or None if there is no such file."""

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """Replace the file, all at once."""

    @abstractmethod
    def names(self, folder: str = "") -> list[str]:
        """What lies directly in the folder; nothing if it does not exist."""

    @abstractmethod
    def sizes(self, folder: str) -> dict[str, int]:
        """The size of every file under the folder."""

    @abstractmethod
    def remove(self, folder: str) -> None: ...

    @abstractmethod
    def staging(self, folder: str) -> Path:
        """An empty local folder, to fill and then `publish` as `folder`."""

    @abstractmethod
    def publish(self, staged: Path, folder: str) -> None: ...

    @abstractmethod
    def fetch(self, folder: str, names: Iterable[str]) -> Path:
        """A local folder that holds at least these files of `folder`."""

    @abstractmethod
    def working_copy(self, name: str) -> Path:
        """A local file to change in place. `flush` makes the changes last."""

    @abstractmethod
    def flush(self) -> None: ...

    @abstractmethod
    def lock(self) -> AbstractContextManager[None]:
        """Be the folder's only writer, or raise an InputError."""


class LocalStorage(Storage):
    def __init__(self, root: Path) -> None:
        self.root, self.path = root, str(root)
        self._working: set[Path] = set()

    def read(self, name: str) -> bytes | None:
        file = self.root / name
        return file.read_bytes() if os.path.isfile(file) else None

    def write(self, name: str, content: bytes) -> None:
        write_atomically(self.root / name, content)

    def names(self, folder: str = "") -> list[str]:
        return os.listdir(self.root / folder) if os.path.isdir(self.root / folder) else []

    def sizes(self, folder: str) -> dict[str, int]:
        return file_sizes(self.root / folder)

    def remove(self, folder: str) -> None:
        shutil.rmtree(self.root / folder)

    def staging(self, folder: str) -> Path:
        staged = _unfinished(self.root / folder)
        staged.mkdir(parents=True)
        return staged

    def publish(self, staged: Path, folder: str) -> None:
        for path in (*staged.rglob("*"), staged):
            _fsync(path)
        _fsync(staged.rename(self.root / folder).parent)

    def fetch(self, folder: str, names: Iterable[str]) -> Path:
        return self.root / folder

    def working_copy(self, name: str) -> Path:
        self._working.add(self.root / name)
        return self.root / name

    def flush(self) -> None:
        for file in filter(Path.exists, self._working):
            _fsync(file)

    def lock(self) -> AbstractContextManager[None]:
        return file_lock(self.root / LOCK)


def open_storage(location: str | os.PathLike[str]) -> Storage:
    """A relative path starts from `home()`."""
    location = os.fspath(location).removeprefix("file://")
    if "://" in location:
        from sparring.platform.runs.remote import RemoteStorage

        return RemoteStorage(location)
    return LocalStorage(Path(os.path.abspath(home() / os.path.expanduser(location))))


def write_atomically(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = _unfinished(file)
    try:
        unfinished.write_bytes(content)
        _fsync(unfinished)
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)
    _fsync(file.parent)


def file_sizes(folder: Path) -> dict[str, int]:
    return {
        path.relative_to(folder).as_posix(): path.stat().st_size
        for path in folder.rglob("*")
        if path.is_file()
    }


def scratch_folder() -> Path:
    """A temporary folder that lasts as long as this process."""
    folder = tempfile.mkdtemp(prefix="sparring-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _unfinished(path: Path) -> Path:
    return path.with_name(f".unfinished-{uuid.uuid4().hex[:8]}")


def _fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
