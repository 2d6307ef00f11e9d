"""Folders behind a URI. Such stores cannot append or rename, so work is done on local copies."""

from __future__ import annotations

import itertools
import math
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from sparring.errors import InputError
from sparring.paths import exists
from sparring.platform.config.credentials import without_credentials
from sparring.platform.runs.locks import Lease
from sparring.platform.runs.storage import LOCK, Storage, failure, files_under, scratch_folder
from sparring.platform.runs.stores import open_store

PATIENCE_SECONDS = 30.0
"""For how long a failed request is retried."""
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.1, 2.0
_REFUSED = re.compile(
    "ACCESS_DENIED|NO_SUCH_BUCKET|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH"
    "|AuthorizationPermissionMismatch|ContainerNotFound"
)
"""Answers that waiting will not change. pyarrow raises a plain OSError, with the store's code in its text."""


class RemoteStorage(Storage):
    def __init__(self, uri: str) -> None:
        self.path = without_credentials(uri).rstrip("/")
        try:
            self._store = open_store(uri)
        except (ImportError, ValueError, OSError) as error:
            raise InputError(without_credentials(f"Cannot use {self.path}: {error}")) from None
        self._working: dict[str, Path] = {}
        self._stored: dict[str, int] = {}
        """The hash of what the store holds of each working copy."""
        self._lease: Lease | None = None
        self._gave_up_at = -math.inf

    @cached_property
    def _scratch(self) -> Path:
        return scratch_folder()

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            if name in self._working:
                return self._working[name].read_bytes()
        return self._request("read", self._store.read, name)

    def write(self, name: str, content: bytes) -> None:
        self._request("write", self._store.write, name, content)

    def names(self, folder: str = "") -> list[str]:
        return self._request("read", self._store.names, folder) or []

    def remove(self, folder: str) -> None:
        self._request("remove", self._store.remove, folder)
        shutil.rmtree(self._scratch / folder, ignore_errors=True)

    def staging(self, folder: str) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def publish(self, staged: Path, folder: str) -> None:
        def upload(name: str) -> None:
            self._request("write", self._store.upload, f"{folder}/{name}", staged / name)

        self._for_each(upload, files_under(staged))
        shutil.rmtree(staged)

    def fetch(self, folder: str, names: Iterable[str]) -> Path:
        local = self._scratch / folder

        def download(name: str) -> None:
            (local / name).parent.mkdir(parents=True, exist_ok=True)
            (local / name).unlink(missing_ok=True)  # an earlier copy must not stand in for a lost file
            self._request("read", self._store.download, f"{folder}/{name}", local / name)

        self._for_each(download, names)
        return local

    def working_copy(self, name: str) -> Path:
        if name not in self._working:
            file, content = self._scratch / name, self.read(name)
            file.unlink(missing_ok=True)
            if content is not None:
                file.write_bytes(content)
            self._working[name], self._stored[name] = file, hash(content)
        return self._working[name]

    def flush(self) -> None:
        if self._lease:
            self._lease.confirm()
        for name, file in self._working.items():
            if exists(file) and hash(content := file.read_bytes()) != self._stored[name]:
                self.write(name, content)
                self._stored[name] = hash(content)

    @contextmanager
    def lock(self) -> Iterator[None]:
        with Lease(self.path, lambda: self.read(LOCK), lambda claim: self.write(LOCK, claim)) as self._lease:
            self._working.clear()  # copies from before the lock may lack another writer's changes
            try:
                yield
            finally:
                try:
                    self.flush()
                finally:
                    self._lease = None
                    self._working.clear()

    def _for_each(self, transfer: Callable[[str], None], names: Iterable[str]) -> None:
        with ThreadPoolExecutor(self._store.parallel_requests) as pool:
            list(pool.map(transfer, names))

    def _request[T](self, verb: str, request: Callable[..., T], name: str, *arguments: Any) -> T | None:
        """None if the store says that there is nothing to read or remove."""
        address, began = f"{self._store.root.rstrip('/')}/{name}".rstrip("/"), time.monotonic()
        for attempt in itertools.count():
            try:
                return request(address, *arguments)
            except Exception as error:  # each of fsspec's file systems raises its client's own
                if isinstance(error, FileNotFoundError) and verb != "write":
                    break
                if self._is_final(error, began):
                    raise failure(verb, self.path_of(name), error) from None
            time.sleep(min(FIRST_PAUSE_SECONDS * 2**attempt, LONGEST_PAUSE_SECONDS))
        return None

    def _is_final(self, error: Exception, began: float) -> bool:
        """After one request has exhausted its retries, the clean-up requests that follow are not retried."""
        if isinstance(error, PermissionError | FileNotFoundError | NotImplementedError):
            return True
        now = time.monotonic()
        if now - began >= PATIENCE_SECONDS:
            self._gave_up_at = now
        return now - self._gave_up_at <= PATIENCE_SECONDS or bool(_REFUSED.search(str(error)))
