"""metrics.jsonl: a line for each iteration. A kill or a full disk may leave a torn line behind."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import pydantic_core

from sparring.paths import exists

METRICS = "metrics.jsonl"
Record = dict[str, Any]


def to_json(data: Any) -> bytes:
    """Strict JSON: NumPy's numbers become plain ones, and NaN becomes null."""
    return pydantic_core.to_json(data, inf_nan_mode="null", fallback=lambda value: value.tolist())


def to_line(record: Record) -> bytes:
    return to_json(record) + b"\n"


def whole_records(content: bytes) -> list[Record]:
    return list(filter(None, map(record_in, content.split(b"\n")[:-1])))


def record_in(line: bytes) -> Record | None:
    with suppress(ValueError):
        if isinstance(record := pydantic_core.from_json(line), dict) and "steps" in record:
            return record
    return None


class Tail:
    """Reads a metrics file as it grows, and from the start again if it was rewound."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._offset, self._last_read = 0, b""

    def new_records(self) -> list[Record]:
        if not exists(self._file):
            return []
        with self._file.open("rb") as file:
            file.seek(self._offset - len(self._last_read))
            if file.read(len(self._last_read)) != self._last_read:
                self._offset, self._last_read = file.seek(0), b""
            content = file.read()
        if lines := content[: content.rfind(b"\n") + 1]:
            self._offset, self._last_read = self._offset + len(lines), lines[-4096:]
        return whole_records(lines)
