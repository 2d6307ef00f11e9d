"""What the trainer's process and the sending process tell each other."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

Status = Literal["FINISHED", "FAILED", "KILLED"]
FOLDER_TAG, ID_TAG = "sparring.folder", "sparring.id"


class Job(BaseModel):
    """Sent through a pipe, since the URI may hold credentials."""

    uri: str
    experiment: str
    name: str
    tags: dict[str, str]
    created: float
    config: dict[str, Any]
    config_text: str
    metrics_file: Path
    link_file: Path


class Ending(BaseModel):
    status: Status
    policy: Path | None = None
    pictures: Path | None = None


class Link(BaseModel):
    """mlflow.json in a run folder: which MLflow run shows it."""

    uri: str
    run_id: str
