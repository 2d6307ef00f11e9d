"""A run's folder: config.yaml, metrics.jsonl, checkpoints/, and run.json, which says what it is."""

from __future__ import annotations

import json
import os
import time
import uuid
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any

from sparring.errors import InputError
from sparring.platform.config import Config, dump_config
from sparring.platform.config.credentials import without_credentials
from sparring.platform.config.text import from_yaml
from sparring.platform.runs import checkpoints
from sparring.platform.runs.metrics import Record, to_line, whole_records
from sparring.platform.runs.places import env_name, new_folder
from sparring.platform.runs.storage import Storage, open_storage, write_atomically

FORMAT = 1
CONFIG, METRICS, _ABOUT = "config.yaml", "metrics.jsonl", "run.json"
PICTURES_FOLDER = "pictures"
POLICY_FILES = "policy."
"""How the names of the files that acting needs begin, in a checkpoint."""
Location = str | os.PathLike[str]


class RunFolder:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.path = storage.path
        self.checkpoints = checkpoints.Checkpoints(storage)

    @classmethod
    def create(cls, config: Config) -> RunFolder:
        location = config.output or new_folder("runs", f"{env_name(config)}-{config.algorithm.name}")
        run = cls(open_storage(location))
        try:
            run._refuse_to_overwrite()
            with run.lock():
                run._refuse_to_overwrite()
                about = {"format": FORMAT, "id": uuid.uuid4().hex, "created": time.time()}
                run.write_text(_ABOUT, json.dumps(about))
                run.write_config(config)
        except OSError as error:
            reason = without_credentials(error.strerror or str(error))
            raise InputError(f"Cannot write to {run.path}: {reason}. Choose another `output`.") from None
        return run

    @classmethod
    def open(cls, location: Location) -> RunFolder:
        run = cls(open_storage(location))
        if not run._exists():
            raise InputError(f"{run.path} is not a run folder, which holds {CONFIG} and {_ABOUT}.")
        if run.about["format"] > FORMAT:
            raise InputError(f"{run.path} has format {run.about['format']}: upgrade Sparring to read it.")
        return run

    @classmethod
    def exists(cls, location: Location) -> bool:
        return cls(open_storage(location))._exists()

    @cached_property
    def config(self) -> Config:
        return parse_saved_config(self.storage.read(CONFIG) or b"", f"{self.path}/{CONFIG}")

    def write_config(self, config: Config) -> None:
        """`output` is left out, so that training from the file makes a new run."""
        self.write_text(CONFIG, dump_config(config.model_copy(update={"output": None})))
        self.__dict__.pop("config", None)

    @property
    def about(self) -> dict[str, Any]:
        """`format`, a unique `id`, when it was `created`, and the `status` once training has begun."""
        about = from_yaml(self.read_text(_ABOUT) or "", f"{self.path}/{_ABOUT}")
        if not (isinstance(about, dict) and {"format", "id", "created"} <= about.keys()):
            raise InputError(f"{self.path}/{_ABOUT} is damaged.")
        return about

    def set_status(self, status: str) -> None:
        self.write_text(_ABOUT, json.dumps(self.about | {"status": status}))

    def lock(self) -> AbstractContextManager[None]:
        return self.storage.lock()

    def read_text(self, name: str) -> str | None:
        content = self.storage.read(name)
        return None if content is None else content.decode()

    def write_text(self, name: str, text: str) -> None:
        self.storage.write(name, text.encode())

    def append_metrics(self, record: Record) -> None:
        with self.storage.working_copy(METRICS).open("ab") as file:
            file.write(to_line(record))

    def history(self) -> list[Record]:
        return whole_records(self.storage.read(METRICS) or b"")

    def rewind_metrics(self, steps: int) -> None:
        """Forget the records after `steps`, and any torn line."""
        lines = [to_line(record) for record in self.history() if record["steps"] <= steps]
        write_atomically(self.storage.working_copy(METRICS), b"".join(lines))

    def checkpoint(self, steps: int, keep: int) -> AbstractContextManager[Path]:
        """Yields an empty local folder, which becomes a checkpoint on a clean exit."""
        return self.checkpoints.write(steps, keep)

    def newest_checkpoint(self) -> Path | None:
        newest = next(self.checkpoints.whole(), None)
        return self.checkpoints.fetch(newest) if newest else None

    def fetch_policy(self, folder: str) -> Path:
        """A local folder with the files of one of `checkpoints.policies()`."""
        return self.storage.fetch(
            folder, [n for n in self.storage.names(folder) if n.startswith(POLICY_FILES)]
        )

    def pictures(self) -> Path | None:
        """A local folder of the run's pictures, if it has any."""
        names = self.storage.names(PICTURES_FOLDER)
        return self.storage.fetch(PICTURES_FOLDER, names) if names else None

    def _exists(self) -> bool:
        try:
            return {CONFIG, _ABOUT} <= set(self.storage.names())
        except OSError as error:
            raise InputError(without_credentials(f"Cannot read {self.path}: {error}")) from None

    def _refuse_to_overwrite(self) -> None:
        if self._exists():
            raise InputError(
                f"{self.path} already holds a run. Go on with `sparring resume`, or choose another `output`."
            )
        if clashes := {CONFIG, METRICS, checkpoints.FOLDER} & set(self.storage.names()):
            raise InputError(f"{self.path} already holds {min(clashes)}. Choose another `output`.")


def parse_saved_config(content: bytes, origin: str) -> Config:
    """Unlike `load_config`, accepts markers of unsaved objects: a policy acts without them."""
    table = from_yaml(content, origin)
    try:
        return Config.parse(table)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
