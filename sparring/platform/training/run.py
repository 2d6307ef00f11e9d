"""What `train` and `resume` return."""

from dataclasses import dataclass, field
from typing import Any

from sparring.platform.runs.metrics import Record


@dataclass(frozen=True)
class Run:
    path: str
    summary: dict[str, Any]
    history: list[Record] = field(repr=False)
