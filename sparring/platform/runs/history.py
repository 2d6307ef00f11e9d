"""The writer's side of metrics.jsonl. A line leaves that file only once it has been set aside."""

from __future__ import annotations

import hashlib
import logging
from functools import cached_property

from sparring.platform.runs.metrics import METRICS, Record, record_in, to_line
from sparring.platform.runs.storage import Storage, reporting, write_atomically

SET_ASIDE = "set-aside"
logger = logging.getLogger(__name__)


class History:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    @cached_property
    def _content(self) -> bytearray:
        """What the file should hold, so that damage to it is not copied into the next checkpoint."""
        return bytearray(self._storage.read(METRICS) or b"")

    def append(self, record: Record) -> None:
        line, file = to_line(record), self._storage.working_copy(METRICS)
        self._content += line
        with reporting("write", file), file.open("ab") as stream:
            stream.write(line)

    def rewind(self, steps: int, copy: bytes | None) -> None:
        """Go back to a checkpoint's copy, or without one to the whole records up to its `steps`."""
        current = self._current()
        if copy is None:
            lines = [line for line in current.splitlines(keepends=True) if line.endswith(b"\n")]
            saved = b"".join(x for x in lines if (record := record_in(x)) and record["steps"] <= steps)
        else:
            saved = b"".join(line.removesuffix(b",") + b"\n" for line in copy.splitlines()[1:-1] if line)
        self._replace(current, saved, steps)
        self._content = bytearray(saved)

    def copy_for_checkpoint(self, steps: int) -> bytes:
        """A JSON array, with a record on each line."""
        content = bytes(self._content)
        self._replace(self._current(), content, steps)
        return b"[\n" + b",\n".join(content.splitlines()) + b"\n]\n"

    def _current(self) -> bytes:
        self._storage.working_copy(METRICS)  # so that a store is asked only once
        return self._storage.read(METRICS) or b""

    def _replace(self, current: bytes, content: bytes, steps: int) -> None:
        if current == content:
            return
        kept, present = set(content.splitlines()), current.splitlines()
        if dropped := b"".join(line + b"\n" for line in present if line not in kept):
            digest = hashlib.sha256(dropped).hexdigest()[:8]
            self._storage.write(f"{SET_ASIDE}/metrics-after-{steps}-{digest}.jsonl", dropped)
        write_atomically(self._storage.working_copy(METRICS), content)
        if lost := kept.difference(present):
            logger.warning("Restored %d lines that %s had lost.", len(lost), self._storage.path_of(METRICS))
