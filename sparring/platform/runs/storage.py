"""A folder of files, on a disk or behind a URI."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from sparring.errors import StorageError
from sparring.paths import ABSENT, is_folder
from sparring.platform.config.credentials import without_credentials
from sparring.platform.runs.locks import file_lock

LOCK, UNFINISHED = ".lock", ".unfinished"


class Storage(ABC):
    """Names are relative to the folder, with forward slashes. Whatever fails raises StorageError."""

    path: str
    """The folder's address, without credentials."""

    def path_of(self, name: str) -> str:
        """A file's address, for messages."""
        return f"{self.path.partition('?')[0] if '://' in self.path else self.path}/{name}".rstrip("/")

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
    def remove(self, folder: str) -> None: ...

    @abstractmethod
    def staging(self, folder: str) -> Path:
        """An empty local folder, to fill and then `publish` as `folder`."""

    @abstractmethod
    def publish(self, staged: Path, folder: str) -> None: ...

    @abstractmethod
    def fetch(self, folder: str, names: Iterable[str]) -> Path:
        """A local folder that holds at least these files of `folder`, as far as they exist."""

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
        with reporting("read", self.root / name), suppress(*ABSENT):
            return (self.root / name).read_bytes()
        return None

    def write(self, name: str, content: bytes) -> None:
        write_atomically(self.root / name, content)

    def names(self, folder: str = "") -> list[str]:
        with reporting("read", self.root / folder), suppress(*ABSENT):
            return os.listdir(self.root / folder)
        return []

    def remove(self, folder: str) -> None:
        with reporting("remove", self.root / folder):
            shutil.rmtree(self.root / folder)

    def staging(self, folder: str) -> Path:
        staged = _unfinished(self.root / folder)
        with reporting("write", self.root / folder):
            staged.mkdir(parents=True)
        return staged

    def publish(self, staged: Path, folder: str) -> None:
        with reporting("write", self.root / folder):
            for path in (*staged.rglob("*"), staged):
                _fsync(path)
            _fsync(staged.rename(self.root / folder).parent)

    def fetch(self, folder: str, names: Iterable[str]) -> Path:
        return self.root / folder

    def working_copy(self, name: str) -> Path:
        self._working.add(self.root / name)
        return self.root / name

    def flush(self) -> None:
        for file in self._working:
            with reporting("write", file), suppress(*ABSENT):
                _fsync(file)

    def lock(self) -> AbstractContextManager[None]:
        return file_lock(self.root / LOCK)


def failure(verb: str, path: object, error: Exception) -> StorageError:
    reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    failed = StorageError(without_credentials(f"Cannot {verb} {path}: {reason.rstrip('.')}."))
    failed.errno = getattr(error, "errno", None)
    return failed


@contextmanager
def reporting(verb: str, path: object) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except OSError as error:
        raise failure(verb, path, error) from None


def write_atomically(file: Path, content: bytes) -> None:
    unfinished = _unfinished(file)
    with reporting("write", file):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            unfinished.write_bytes(content)
            _fsync(unfinished)
            unfinished.replace(file)
        finally:
            unfinished.unlink(missing_ok=True)
        _fsync(file.parent)


def files_under(folder: Path) -> Iterator[str]:
    """Unlike `rglob`, this does not pass over a folder that cannot be read."""
    for name in sorted(os.listdir(folder)):
        if is_folder(folder / name):
            yield from (f"{name}/{inner}" for inner in files_under(folder / name))
        else:
            yield name


def scratch_folder() -> Path:
    """A temporary folder that lasts as long as this process."""
    folder = tempfile.mkdtemp(prefix="sparring-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _unfinished(path: Path) -> Path:
    return path.with_name(f"{UNFINISHED}-{uuid.uuid4().hex[:8]}")


def _fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
