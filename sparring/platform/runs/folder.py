"""A run's folder: config.yaml, metrics.jsonl, checkpoints/, and run.json, which says what it is."""

from __future__ import annotations

import json
import logging
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from sparring.errors import InputError, StorageError
from sparring.imports import short_name
from sparring.platform.config import Config, dump_config
from sparring.platform.config.restoring import GIVEN, parse_saved_config
from sparring.platform.config.text import from_yaml
from sparring.platform.runs import checkpoints
from sparring.platform.runs.history import History
from sparring.platform.runs.manifest import CONFIG, HISTORY
from sparring.platform.runs.metrics import METRICS, Record, whole_records
from sparring.platform.runs.places import env_name, new_folder, open_storage, slug
from sparring.platform.runs.storage import Storage

FORMAT = 2
_ABOUT = "run.json"
PICTURES_FOLDER = "pictures"
Location = str | os.PathLike[str]
logger = logging.getLogger(__name__)


class RunFolder:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.path = storage.path
        self.checkpoints = checkpoints.Checkpoints(storage)
        self._history = History(storage)
        self._about: dict[str, Any] | None = None
        """As this process last wrote it."""

    @classmethod
    def create(cls, config: Config, given: Config | None = None) -> RunFolder:
        location = config.output or new_folder(
            "runs", f"{env_name(config)}-{slug(short_name(config.algorithm.name))}"
        )
        run = cls(open_storage(location))
        try:
            run._refuse_to_overwrite()
            with run.lock():
                run._refuse_to_overwrite()
                run._write_about(_new_identity())
                if given:
                    run.write_text(GIVEN, dump_config(given))
                run.write_config(config)  # last, since it makes the folder a run
        except StorageError as error:
            raise InputError(f"{error} Choose another `output`.") from None
        return run

    @classmethod
    def open(cls, location: Location) -> RunFolder:
        run = cls(open_storage(location))
        if not run._exists():
            raise InputError(f"{run.path} is not a run folder, which holds {CONFIG} and {_ABOUT}.")
        if (about := run._read_about()) and about["format"] > FORMAT:
            raise InputError(f"{run.path} has format {about['format']}: upgrade Sparring to read it.")
        return run

    @classmethod
    def exists(cls, location: Location) -> bool:
        return cls(open_storage(location))._exists()

    @cached_property
    def config(self) -> Config:
        origin, content = self.storage.path_of(CONFIG), self.storage.read(CONFIG)
        if not content and (content := self.checkpoints.newest_file(CONFIG)):
            logger.warning("%s is missing or empty. Using the newest checkpoint's copy.", origin)
        try:
            # `output` is the last setting. Without this check, whatever was cut off would take its default.
            if not isinstance(table := from_yaml(content or b"", origin), dict) or "output" not in table:
                raise InputError(f"{origin} is cut short: it ends before `output`.")
            return parse_saved_config(content or b"", origin).model_copy(update={"output": None})
        except InputError as error:
            raise InputError(f"{error} Mend the file, or delete it to use a checkpoint's copy.") from None

    def write_config(self, config: Config) -> None:
        """`output` is left out, so that training from the file makes a new run."""
        self._note(format=FORMAT)
        self.write_text(CONFIG, dump_config(config.model_copy(update={"output": None})))
        self.__dict__.pop("config", None)

    @property
    def about(self) -> dict[str, Any]:
        """`format`, a unique `id`, when it was `created`, and later `game`, `status` and `checkpointed`."""
        if about := self._about or self._read_about():
            return about
        raise InputError(f"{self.storage.path_of(_ABOUT)} is missing or damaged. `sparring resume` mends it.")

    def set_status(self, status: str) -> None:
        self._note(status=status)

    def set_game(self, game: str) -> None:
        self._note(game=game)

    @contextmanager
    def lock(self) -> Iterator[None]:
        with self.storage.lock():
            self._history, self._about = History(self.storage), None
            try:
                yield
            finally:
                self._about = None

    def read_text(self, name: str) -> str | None:
        content = self.storage.read(name)
        return None if content is None else content.decode(errors="replace")

    def write_text(self, name: str, text: str) -> None:
        self.storage.write(name, text.encode())

    def append_metrics(self, record: Record) -> None:
        self._history.append(record)

    def history(self) -> list[Record]:
        return whole_records(self.storage.read(METRICS) or b"")

    def rewind_metrics(self, steps: int, checkpoint: Path | None = None) -> None:
        """Set aside the records after `steps`, and any torn line. The `checkpoint` restores lost ones."""
        self._history.rewind(steps, self.checkpoints.history_in(checkpoint) if checkpoint else None)

    @contextmanager
    def checkpoint(self, steps: int, keep: int, checksums: dict[str, str] | None = None) -> Iterator[Path]:
        """Yields an empty local folder, which becomes a checkpoint on a clean exit.

        Until then, a writer that knows a file's checksum may put it into `checksums`.
        """
        with self.checkpoints.write(steps, keep, {} if checksums is None else checksums) as folder:
            yield folder
            (folder / HISTORY).write_bytes(self._history.copy_for_checkpoint(steps))
        self._note(checkpointed=True)

    def newest_checkpoint(self) -> Path | None:
        """The newest whole one. None only if the run has never had one, so that it may start from step 0."""
        try:
            newest = self.checkpoints.newest()
        except checkpoints.Damaged:
            if self._has_had_checkpoint():
                raise
            return None  # it was killed as it wrote its first
        if newest is None and self._has_had_checkpoint():
            raise InputError(
                f"The checkpoints of {self.path} are gone. Put one back in {checkpoints.FOLDER}/, "
                "or train with another `output`."
            )
        return newest

    def newest_policy(self) -> Path | None:
        """A local folder with the files of the newest undamaged policy. It has its checkpoint's name."""
        with suppress(checkpoints.Damaged):
            return self.checkpoints.policy()
        return None

    def mend(self) -> None:
        """Before a run goes on: replace a lost run.json, and record whether there is a checkpoint."""
        if not (about := self._read_about()):
            logger.warning("%s was missing or damaged, and is written again.", self.storage.path_of(_ABOUT))
        about = about or _new_identity()
        self._write_about(about | {"checkpointed": about.get("checkpointed") or self.checkpoints.committed()})

    def pictures(self) -> Path | None:
        """A local folder of the run's pictures, if it has any."""
        names = self.storage.names(PICTURES_FOLDER)
        return self.storage.fetch(PICTURES_FOLDER, names) if names else None

    def _has_had_checkpoint(self) -> bool:
        about = self._about or self._read_about()
        if about and about["format"] > 1:
            return bool(about.get("checkpointed") or self.checkpoints.committed())
        # Nothing recorded it, so any sign of one counts.
        ended_saved = not about or about.get("status") in ("FINISHED", "KILLED")
        return bool(self.checkpoints.listed() or (ended_saved and self.history()))

    def _read_about(self) -> dict[str, Any] | None:
        """None if the file is missing or damaged."""
        with suppress(ValueError):
            match about := json.loads(self.storage.read(_ABOUT) or b""):
                case {"format": int(), "id": str(), "created": int() | float()}:
                    return dict(about)
        return None

    def _write_about(self, about: dict[str, Any]) -> None:
        self.write_text(_ABOUT, json.dumps(about))
        self._about = about

    def _note(self, **facts: Any) -> None:
        if (about := self.about) != about | facts:
            self._write_about(about | facts)

    def _exists(self) -> bool:
        """A run that has lost either of its two files, or both, is known by its checkpoints."""
        try:
            names = set(self.storage.names())
            if not (present := {CONFIG, _ABOUT} & names):
                return checkpoints.FOLDER in names and self.checkpoints.committed()
            return len(present) == 2 or bool(present and self.checkpoints.listed())
        except StorageError as error:
            raise InputError(str(error)) from None

    def _refuse_to_overwrite(self) -> None:
        if self._exists():
            raise InputError(
                f"{self.path} already holds a run. Go on with `sparring resume`, or choose another `output`."
            )
        names, ours = set(self.storage.names()), {CONFIG, METRICS, checkpoints.FOLDER}
        if _ABOUT not in names or not self._read_about():  # else a run was killed as it was created
            ours |= {_ABOUT, GIVEN}
        if clashes := ours & names:
            raise InputError(f"{self.path} already holds {min(clashes)}. Choose another `output`.")


def _new_identity() -> dict[str, Any]:
    return {"format": FORMAT, "id": uuid.uuid4().hex, "created": time.time()}
