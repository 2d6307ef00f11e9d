"""Folders behind a URI. Such stores cannot append or rename, so work is done on local copies."""

from __future__ import annotations

import posixpath
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import fsspec
from fsspec.implementations.arrow import ArrowFSWrapper

from sparring.errors import InputError
from sparring.platform.config.credentials import without_credentials
from sparring.platform.runs.locks import Lease
from sparring.platform.runs.storage import LOCK, Storage, file_sizes, scratch_folder

_BUILT_INTO_PYARROW = ("s3", "gs", "gcs", "hdfs", "viewfs", "abfs", "abfss")


class RemoteStorage(Storage):
    def __init__(self, uri: str) -> None:
        self.path = without_credentials(uri).rstrip("/")
        try:
            self._fs, root = _filesystem(uri)
        except (ImportError, ValueError, OSError) as error:
            raise InputError(without_credentials(f"Cannot use {self.path}: {error}")) from None
        self._root = root.rstrip("/")
        self._working: dict[str, Path] = {}
        self._lease: Lease | None = None

    @cached_property
    def _scratch(self) -> Path:
        return scratch_folder()

    def _address(self, name: str) -> str:
        address = f"{self._root}/{name}".rstrip("/")
        self._fs.invalidate_cache()  # other machines write here too
        return address

    def _writable(self, name: str) -> str:
        address = self._address(name)
        self._fs.makedirs(posixpath.dirname(address), exist_ok=True)
        return address

    def read(self, name: str) -> bytes | None:
        if name in self._working and self._working[name].exists():
            return self._working[name].read_bytes()
        return self._fs.cat_file(self._address(name)) if self._fs.isfile(self._address(name)) else None

    def write(self, name: str, content: bytes) -> None:
        self._fs.pipe_file(self._writable(name), content)

    def names(self, folder: str = "") -> list[str]:
        address = self._address(folder)
        entries = self._fs.ls(address, detail=False) if self._fs.isdir(address) else []
        return [posixpath.basename(entry.rstrip("/")) for entry in entries]

    def sizes(self, folder: str) -> dict[str, int]:
        address = self._address(folder)
        files = self._fs.find(address, detail=True)
        return {posixpath.relpath(path, address): info["size"] for path, info in files.items()}

    def remove(self, folder: str) -> None:
        self._fs.rm(self._address(folder), recursive=True)

    def staging(self, folder: str) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def publish(self, staged: Path, folder: str) -> None:
        for name in file_sizes(staged):
            self._fs.put_file(str(staged / name), self._writable(f"{folder}/{name}"))
        shutil.rmtree(staged)

    def fetch(self, folder: str, names: Iterable[str]) -> Path:
        local = self._scratch / folder
        for name in names:
            (local / name).parent.mkdir(parents=True, exist_ok=True)
            self._fs.get_file(self._address(f"{folder}/{name}"), str(local / name))
        return local

    def working_copy(self, name: str) -> Path:
        if name not in self._working:
            if (content := self.read(name)) is not None:
                (self._scratch / name).write_bytes(content)
            self._working[name] = self._scratch / name
        return self._working[name]

    def flush(self) -> None:
        if self._lease:
            self._lease.confirm()
        for name, file in self._working.items():
            if file.exists():
                self.write(name, file.read_bytes())

    @contextmanager
    def lock(self) -> Iterator[None]:
        with Lease(self.path, lambda: self.read(LOCK), lambda claim: self.write(LOCK, claim)) as self._lease:
            try:
                yield
            finally:
                self.flush()
                self._lease = None
                self._working.clear()


def _filesystem(uri: str) -> tuple[fsspec.AbstractFileSystem, str]:
    if uri.partition("://")[0] not in _BUILT_INTO_PYARROW:
        return fsspec.url_to_fs(uri)
    from pyarrow.fs import FileSystem

    filesystem, root = FileSystem.from_uri(uri)
    return ArrowFSWrapper(filesystem, skip_instance_cache=True), root
