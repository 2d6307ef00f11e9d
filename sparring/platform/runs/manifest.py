"""manifest.json: the size and checksum of each of a checkpoint's files."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open

from sparring.checksums import sha256_of
from sparring.paths import ABSENT
from sparring.platform.runs.storage import files_under, reporting

MANIFEST = "manifest.json"
HISTORY = "history.json"
"""The records of metrics.jsonl up to the checkpoint."""
CONFIG = "config.yaml"


def is_replay(name: str) -> bool:
    return name.startswith("replay-")


def is_essential(name: str) -> bool:
    """Training can go on without the replay, or the checkpoint's copies of the metrics and config."""
    return not is_replay(name) and name not in (HISTORY, CONFIG)


class Manifest(BaseModel):
    steps: int
    files: dict[str, int]
    """Their sizes."""
    sha256: dict[str, str] = {}
    """Format 1 has none."""

    @classmethod
    def of(cls, folder: Path, steps: int, known: Mapping[str, str]) -> Manifest:
        """`known` are the checksums of files that need not be read again."""
        sizes = {name: (folder / name).stat().st_size for name in files_under(folder)}
        checksums = {name: known.get(name) or sha256_of(folder / name) for name in sizes}
        return cls(steps=steps, files=sizes, sha256=checksums)

    @classmethod
    def parse(cls, content: bytes) -> Manifest:
        """Raises ValueError if it is damaged."""
        manifest = cls.model_validate_json(content)
        if manifest.sha256 and manifest.sha256.keys() != manifest.files.keys():
            raise ValueError("its sizes and checksums are of different files")
        if any(name.startswith("/") or ".." in name.split("/") for name in manifest.files):
            raise ValueError("it names a file outside its folder")
        return manifest

    def names(self, wanted: Callable[[str], bool]) -> list[str]:
        return list(filter(wanted, self.files))

    def damage(self, folder: Path, names: Iterable[str]) -> str | None:
        """What is wrong with the first of these files that is not as it was written. A failed read raises."""
        for name in names:
            with reporting("read", folder / name):
                try:
                    if (size := (folder / name).stat().st_size) != self.files[name]:
                        return f"{name} is damaged: it has {size:,} bytes, not {self.files[name]:,}"
                    if self.sha256 and sha256_of(folder / name) != self.sha256[name]:
                        return f"{name} is damaged: it does not match its checksum"
                    if not (self.sha256 or _parses(folder / name)):
                        return f"{name} is damaged: it cannot be parsed"
                except ABSENT:
                    return f"{name} is missing"
        return None


def _parses(file: Path) -> bool:
    """Without a checksum, only damage to a file's structure shows."""
    try:
        if file.suffix == ".json":
            json.loads(file.read_bytes())
        elif file.suffix == ".safetensors":
            file.open("rb").close()  # safetensors reports any failure to open as "not found"
            safe_open(file, "numpy")
    except ValueError, SafetensorError:
        return False
    return True
