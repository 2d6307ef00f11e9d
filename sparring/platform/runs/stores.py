"""The requests that a run makes of a store behind a URI, through pyarrow or fsspec.

Only an answer of "not found" raises FileNotFoundError. That rules out fsspec's `exists`, `isfile`, `isdir`
and `find`, which take any error for an absence, and its wrapper of pyarrow, which goes by a message's words.
"""

from __future__ import annotations

import posixpath
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

_BUILT_INTO_PYARROW = ("s3", "gs", "gcs", "hdfs", "viewfs", "abfs", "abfss")
_CHUNK_BYTES = 16 << 20


class ArrowStore:
    parallel_requests = 8

    def __init__(self, uri: str) -> None:
        from pyarrow.fs import FileSystem

        if uri.startswith("s3://") and "allow_delayed_open" not in parse_qs(uri.partition("?")[2]):
            # Otherwise even a small file is a multipart upload, of three requests.
            uri += ("&" if "?" in uri else "?") + "allow_delayed_open=true"
        self._fs, self.root = FileSystem.from_uri(uri)

    def read(self, address: str) -> bytes:
        with self._fs.open_input_stream(address, compression=None) as source:
            return bytes(source.read())

    def write(self, address: str, content: bytes) -> None:
        with self._fs.open_output_stream(address, compression=None) as target:
            target.write(content)

    def download(self, address: str, file: Path) -> None:
        with self._fs.open_input_stream(address, compression=None) as source, file.open("wb") as target:
            shutil.copyfileobj(source, target, _CHUNK_BYTES)

    def upload(self, address: str, file: Path) -> None:
        with file.open("rb") as source, self._fs.open_output_stream(address, compression=None) as target:
            shutil.copyfileobj(source, target, _CHUNK_BYTES)

    def names(self, address: str) -> list[str]:
        from pyarrow.fs import FileSelector

        return [entry.base_name for entry in self._fs.get_file_info(FileSelector(address))]

    def remove(self, address: str) -> None:
        self._fs.delete_dir(address)


class FsspecStore:
    parallel_requests = 1
    """Some of its file systems have a single connection."""

    def __init__(self, uri: str) -> None:
        import fsspec

        self._cached_fs, self.root = fsspec.url_to_fs(uri)

    @property
    def _fs(self) -> Any:
        self._cached_fs.invalidate_cache()  # other machines write here too
        return self._cached_fs

    def read(self, address: str) -> bytes:
        return bytes(self._fs.cat_file(address))

    def write(self, address: str, content: bytes) -> None:
        self._making_folders(address, lambda: self._fs.pipe_file(address, content))

    def download(self, address: str, file: Path) -> None:
        self._fs.get_file(address, str(file))

    def upload(self, address: str, file: Path) -> None:
        self._making_folders(address, lambda: self._fs.put_file(str(file), address))

    def names(self, address: str) -> list[str]:
        return [posixpath.basename(entry.rstrip("/")) for entry in self._fs.ls(address, detail=False)]

    def remove(self, address: str) -> None:
        self._fs.rm(address, recursive=True)

    def _making_folders(self, address: str, write: Callable[[], None]) -> None:
        """An object store needs no folders, so they are made only once a write has failed without them."""
        try:
            write()
        except Exception:  # FTP, for one, has an error of its own for a missing folder
            if not address.startswith("/"):
                self._fs.ls(address.partition("/")[0])  # raises if there is no such bucket, lest one be made
            self._fs.makedirs(posixpath.dirname(address), exist_ok=True)
            write()


def open_store(uri: str) -> ArrowStore | FsspecStore:
    return ArrowStore(uri) if uri.partition("://")[0] in _BUILT_INTO_PYARROW else FsspecStore(uri)
