"""Checkpoints that are whole or absent, whenever the writer dies.

A checkpoint counts once its manifest, which is written last, matches its files.
"""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sparring.platform.runs.storage import Storage, file_sizes

FOLDER = "checkpoints"
BEST, SNAPSHOTS = "best", "snapshots"
"""Within a checkpoint, the folders of the best policy, and of one folder for each snapshot's steps."""
LAST = "last"
_MANIFEST = "manifest.json"
_NAME = re.compile(r"(\d{12,})(?:-(\d+))?")


@dataclass(frozen=True, order=True)
class Saved:
    steps: int
    serial: int
    """Tells apart checkpoints of the same step."""

    @property
    def folder(self) -> str:
        return f"{FOLDER}/{self.steps:012d}" + (f"-{self.serial}" if self.serial else "")


class Checkpoints:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def whole(self) -> Iterator[Saved]:
        """Newest first."""
        return (saved for saved in self._listed() if self._is_whole(saved))

    def fetch(self, saved: Saved, prefix: str = "") -> Path:
        """A local folder with the checkpoint's files, or at least those that start with `prefix`."""
        names = [name for name in self._storage.sizes(saved.folder) if name.startswith(prefix)]
        return self._storage.fetch(saved.folder, names)

    def policies(self) -> dict[str, str]:
        """The folder of each policy that the run still has, by its steps in order, then BEST and LAST."""
        whole = list(self.whole())
        if not whole:
            return {}
        newest, by_steps = whole[0].folder, {saved.steps: saved.folder for saved in reversed(whole)}
        for name in self._storage.names(f"{newest}/{SNAPSHOTS}"):
            by_steps.setdefault(int(name), f"{newest}/{SNAPSHOTS}/{name}")
        best = f"{newest}/{BEST}" if BEST in self._storage.names(newest) else newest
        return {str(steps): by_steps[steps] for steps in sorted(by_steps)} | {BEST: best, LAST: newest}

    @contextmanager
    def write(self, steps: int, keep: int) -> Iterator[Path]:
        self._remove_unfinished()
        serial = max((saved.serial + 1 for saved in self._listed() if saved.steps == steps), default=0)
        new = Saved(steps, serial)
        staged = self._storage.staging(new.folder)
        try:
            yield staged
            manifest = json.dumps({"steps": steps, "files": file_sizes(staged)}).encode()
            self._storage.flush()
            self._storage.publish(staged, new.folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        self._storage.write(f"{new.folder}/{_MANIFEST}", manifest)
        older = {saved.steps: saved for saved in sorted(self.whole()) if saved.steps < steps}
        kept = [new, *reversed(older.values())][:keep]
        for saved in self._listed():
            if saved not in kept:
                self._storage.remove(saved.folder)

    def _listed(self) -> list[Saved]:
        matches = filter(None, map(_NAME.fullmatch, self._storage.names(FOLDER)))
        return sorted((Saved(int(match[1]), int(match[2] or 0)) for match in matches), reverse=True)

    def _is_whole(self, saved: Saved) -> bool:
        try:
            promised = json.loads(self._storage.read(f"{saved.folder}/{_MANIFEST}") or b"")["files"]
            return bool(promised.items() <= self._storage.sizes(saved.folder).items())
        except (ValueError, KeyError, FileNotFoundError):
            return False

    def _remove_unfinished(self) -> None:
        for name in self._storage.names(FOLDER):
            if name.startswith(".unfinished"):
                self._storage.remove(f"{FOLDER}/{name}")
