"""A run's checkpoints. One is committed (whole) once its manifest, written last, matches its files."""

from __future__ import annotations

import logging
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sparring.errors import InputError, StorageError
from sparring.platform.runs.manifest import CONFIG, HISTORY, MANIFEST, Manifest, is_essential
from sparring.platform.runs.storage import UNFINISHED, Storage, reporting

FOLDER = "checkpoints"
BEST, SNAPSHOTS = "best", "snapshots"
"""Within a checkpoint, the folders of the best policy, and of one folder for each snapshot's steps."""
LAST = "last"
POLICY_FILES = "policy."
"""How the names of the files that acting needs begin."""
_NAME = re.compile(r"(\d{12,})(?:-(\d+))?")
logger = logging.getLogger(__name__)


class Damaged(InputError):
    """A checkpoint's file is missing or has changed. A failed read shows neither, and is a StorageError."""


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
        self._was_whole: dict[Saved, bool] = {}
        """What this process has found so far. Pruning counts by it, to avoid reading them all each time."""
        self._said: set[str] = set()

    def listed(self) -> list[Saved]:
        """Newest first, whole or not."""
        return _checkpoints_among(self._storage.names(FOLDER))

    def committed(self) -> bool:
        """Whether the writing of any was finished."""
        return any(MANIFEST in self._storage.names(saved.folder) for saved in self.listed())

    def whole(self) -> Iterator[Saved]:
        """Newest first."""
        for saved in self.listed():
            with suppress(Damaged):
                self._verify(saved, self._manifest(saved), is_essential)
                yield saved

    def newest(self) -> Path | None:
        """A local folder with the newest whole one. If there are some but none is whole, raises Damaged."""

        def fetch(saved: Saved, manifest: Manifest) -> Path:
            self._verify(saved, manifest, is_essential)
            others = manifest.names(lambda name: not is_essential(name))
            local = self._storage.fetch(saved.folder, [MANIFEST, *others])
            if damage := manifest.damage(local, manifest.names(CONFIG.__eq__)):
                self._warn(f"In checkpoint {local.name}, {damage}. Using the run's own {CONFIG}.")
            return local

        return self._first(fetch)

    def newest_file(self, name: str) -> bytes | None:
        """The newest undamaged copy of a file that checkpoints hold."""

        def read(saved: Saved, manifest: Manifest) -> bytes | None:
            if name not in manifest.files:
                return None
            return (self._verify(saved, manifest, name.__eq__) / name).read_bytes()

        return self._first(read)

    def history_in(self, checkpoint: Path) -> bytes | None:
        """The copy in a folder from `newest`, unless it is damaged. Format 1 has none."""
        with reporting("read", checkpoint):
            manifest = Manifest.parse((checkpoint / MANIFEST).read_bytes())
            if HISTORY not in manifest.files:
                return None
            if damage := manifest.damage(checkpoint, [HISTORY]):
                self._warn(f"In checkpoint {checkpoint.name}, {damage}. Using metrics.jsonl as it is.")
                return None
            return (checkpoint / HISTORY).read_bytes()

    def policy(self, name: str = LAST) -> Path | None:
        """A local folder with the newest undamaged copy of one of `policies`. No other file is read."""

        def fetch(saved: Saved, manifest: Manifest) -> Path | None:
            inner = _policies_in(saved, manifest).get(name)
            return None if inner is None else self._verify_policy(saved, manifest, inner)

        return self._first(fetch, lambda saved: not name.isdecimal() or saved.steps >= int(name))

    def policies(self) -> dict[str, Path]:
        """A local folder for each undamaged policy, by its steps in order, then BEST and LAST."""
        found: dict[str, Path] = {}
        for saved in self.listed():
            with self._warning_of_damage():
                manifest = self._manifest(saved)
                offered = _policies_in(saved, manifest)
                if LAST in found:  # the newest has the pool, and the snapshots that left it do not count
                    offered = {name: inner for name, inner in offered.items() if not inner}
                for name in [name for name in offered if name not in found]:
                    with self._warning_of_damage():
                        found[name] = self._verify_policy(saved, manifest, offered[name])
        order = [*sorted(filter(str.isdecimal, found), key=int), BEST, LAST]
        return {name: found[name] for name in order if name in found}

    @contextmanager
    def write(self, steps: int, keep: int, checksums: Mapping[str, str]) -> Iterator[Path]:
        names = self._storage.names(FOLDER)
        self._remove(f"{FOLDER}/{name}" for name in names if name.startswith(UNFINISHED))
        others = _checkpoints_among(names)
        new = Saved(steps, max((saved.serial + 1 for saved in others if saved.steps == steps), default=0))
        with self._staging(new.folder) as staged:
            yield staged
            manifest = Manifest.of(staged, steps, checksums)
            self._storage.flush()
        self._storage.write(f"{new.folder}/{MANIFEST}", manifest.model_dump_json().encode())
        try:
            self._verify(new, self._manifest(new), is_essential)
        except Damaged as damage:
            raise StorageError(f"A new checkpoint did not come back as it was written. {damage}") from None
        self._was_whole[new] = True
        self._prune(new, [saved for saved in others if saved < new], keep)

    def check_store(self) -> None:
        """Make each kind of request that a checkpoint needs, so that no training is lost to a refusal."""
        folder, name, content = f"{FOLDER}/{UNFINISHED}-{uuid.uuid4().hex[:8]}", "probe", b"probe"
        try:
            with self._staging(folder) as staged:
                (staged / name).write_bytes(content)
            if name not in self._storage.names(folder) or self._storage.read(f"{folder}/{name}") != content:
                raise StorageError("What is written there does not come back.")
        except StorageError as error:
            raise InputError(f"{self._storage.path} cannot take a checkpoint. {error}") from None
        self._remove([folder])

    @contextmanager
    def _staging(self, folder: str) -> Iterator[Path]:
        staged = self._storage.staging(folder)
        try:
            with reporting("write", self._storage.path_of(folder)):
                yield staged
            self._storage.publish(staged, folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)

    def _prune(self, new: Saved, older: list[Saved], keep: int) -> None:
        """A damaged checkpoint is not one of the `keep`, and stays until all of those are newer."""
        kept, superseded = [new], []
        for saved in older:
            if len(kept) == keep:
                superseded.append(saved)
            elif self._counts(saved):
                (superseded if saved.steps == kept[-1].steps else kept).append(saved)
        self._remove(saved.folder for saved in superseded)

    def _counts(self, saved: Saved) -> bool:
        if saved not in self._was_whole:
            self._was_whole[saved] = False
            with suppress(Damaged, StorageError):
                self._verify(saved, self._manifest(saved), is_essential)
                self._was_whole[saved] = True
        return self._was_whole[saved]

    def _remove(self, folders: Iterable[str]) -> None:
        for folder in folders:
            try:
                self._storage.remove(folder)
            except StorageError as error:  # leftover files only waste space
                self._warn(str(error))

    def _first[T](
        self, get: Callable[[Saved, Manifest], T | None], may_have: Callable[[Saved], bool] = lambda _: True
    ) -> T | None:
        """The result from the newest checkpoint that is not damaged. Skipped checkpoints are warned of."""
        passed: list[str] = []
        for saved in filter(may_have, self.listed()):
            try:
                found = get(saved, self._manifest(saved))
            except Damaged as damage:
                passed.append(str(damage))
                self._was_whole[saved] = False
                continue
            if found is not None:
                if passed:
                    self._warn(f"{' '.join(passed)} Using {self._storage.path_of(saved.folder)} instead.")
                return found
        if passed:
            raise Damaged(f"{self._storage.path} has no whole checkpoint to use. {' '.join(passed)}")
        return None

    def _manifest(self, saved: Saved) -> Manifest:
        name = f"{saved.folder}/{MANIFEST}"
        if (content := self._storage.read(name)) is None:
            raise Damaged(f"{self._storage.path_of(name)} is missing.")
        try:
            return Manifest.parse(content)
        except ValueError:
            raise Damaged(f"{self._storage.path_of(name)} is damaged.") from None

    def _verify(self, saved: Saved, manifest: Manifest, wanted: Callable[[str], bool]) -> Path:
        """A local folder with these of the checkpoint's files, just as they were written."""
        names = manifest.names(wanted)
        local = self._storage.fetch(saved.folder, names)
        if damage := manifest.damage(local, names):
            raise Damaged(f"{self._storage.path_of(saved.folder)}/{damage}.")
        return local

    def _verify_policy(self, saved: Saved, manifest: Manifest, inner: str) -> Path:
        return self._verify(saved, manifest, lambda name: name.startswith(inner + POLICY_FILES)) / inner

    @contextmanager
    def _warning_of_damage(self) -> Iterator[None]:
        try:
            yield
        except Damaged as damage:
            self._warn(f"{damage} It is left out.")

    def _warn(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            logger.warning(message)


def _checkpoints_among(names: Iterable[str]) -> list[Saved]:
    matches = filter(None, map(_NAME.fullmatch, names))
    return sorted((Saved(int(match[1]), int(match[2] or 0)) for match in matches), reverse=True)


def _policies_in(saved: Saved, manifest: Manifest) -> dict[str, str]:
    """By a policy's name, how the paths of its files begin within the checkpoint."""
    folders = {name.rpartition("/")[0] for name in manifest.files}
    snapshots = {each.partition("/")[2]: f"{each}/" for each in folders if each.startswith(f"{SNAPSHOTS}/")}
    return snapshots | {str(saved.steps): "", BEST: f"{BEST}/" if BEST in folders else "", LAST: ""}
