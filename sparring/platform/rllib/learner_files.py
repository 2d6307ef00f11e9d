"""A learner's files in a checkpoint. One that cannot see the folder has them streamed, a chunk at a time."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file, save_file

from sparring.checksums import sha256_of
from sparring.policies.files import reading
from sparring.policies.module import Weights

COMPONENT_TRAINERS, COMPONENT_REPLAY = "trainers", "replay"
CHUNK_BYTES = 2**23

Ask = Callable[..., Any]
"""Calls a function in the learner's process, with the learner and the other arguments."""


class Landmark(NamedTuple):
    """A small file that no other folder holds, by which a process tells that it sees this one."""

    file: Path
    checksum: str

    @staticmethod
    def of(file: Path) -> Landmark:
        return Landmark(file.absolute(), sha256_of(file))

    def is_in_sight(self, needed: Path, access: int) -> bool:
        with suppress(OSError):
            return sha256_of(self.file) == self.checksum and os.access(needed, access)
        return False


def file_name(part: str, rank: int) -> str:
    return f"{part}-{rank}.safetensors"


def write_part(learner: Any, part: str, folder: Landmark) -> tuple[Path | None, str]:
    """In the learner's process. Returns a temporary file if it cannot see `folder`, and the checksum."""
    file, spare = folder.file.with_name(file_name(part, learner.rank)), None
    if not folder.is_in_sight(file.parent, os.W_OK):
        file = spare = _temporary_file(learner)
    # safetensors writes an array's memory as it lies, whatever its strides.
    arrays = {
        f"{policy}/{name}": np.asarray(array, order="C")
        for policy, own in enumerate(learner.get_state(part)[part].values())
        for name, array in own.items()
    }
    save_file(arrays, file)
    with file.open("rb") as written:
        os.fsync(written.fileno())  # another node may read it next
    return spare, sha256_of(file)


def read_part(learner: Any, part: str, file: Path, policies: list[str]) -> None:
    """In the learner's process."""
    by_policy: Weights = {name: {} for name in policies}
    with reading(file):
        for key, array in load_file(file).items():
            policy, _, name = key.partition("/")
            by_policy[policies[int(policy)]][name] = array
    learner.set_state({part: by_policy})


def download(ask: Ask, spare: Path, file: Path) -> None:
    with file.open("wb") as stream:
        while chunk := ask(_read_chunk, spare, stream.tell()):
            stream.write(chunk)
    ask(_remove, spare)


def restore(ask: Ask, part: str, file: Path, folder: Landmark, policies: list[str]) -> None:
    if ask(lambda _: folder.is_in_sight(file, os.R_OK)):
        ask(read_part, part, file, policies)
        return
    spare = ask(_temporary_file)
    with reading(file), file.open("rb") as stream:
        while chunk := stream.read(CHUNK_BYTES):
            ask(_append, spare, chunk)
    ask(read_part, part, spare, policies)
    ask(_remove, spare)


def _temporary_file(_: Any) -> Path:
    descriptor, name = tempfile.mkstemp(prefix="sparring-", suffix=".safetensors")
    os.close(descriptor)
    return Path(name)


def _read_chunk(_: Any, file: Path, offset: int) -> bytes:
    with file.open("rb") as stream:
        stream.seek(offset)
        return stream.read(CHUNK_BYTES)


def _append(_: Any, file: Path, chunk: bytes) -> None:
    with file.open("ab") as stream:
        stream.write(chunk)


def _remove(_: Any, file: Path) -> None:
    file.unlink()
