"""What the trainer's process and the sending process tell each other."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

Status = Literal["FINISHED", "FAILED", "KILLED"]
Say = Callable[[str], None]
"""Tells the user."""
FOLDER_TAG, ID_TAG, PARENT_TAG = "sparring.folder", "sparring.id", "mlflow.parentRunId"
POLICY_TAG, DIGEST_TAG = "sparring.policy", "sparring.policy_digest"
"""The URI of a run's latest logged policy, and the checksum of its files."""
FINISH_SECONDS = 120
"""How long the sending may go on after a run has ended."""


class Asked(BaseModel):
    """The keys of `tracking` that say where a run goes, as the user set them."""

    uri: str | None = None
    experiment: str | None = None
    name: str | None = None


class Job(BaseModel):
    """Sent through a pipe, since the URI may hold credentials."""

    uri: str
    asked: Asked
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
    asked: Asked = Asked()
    """At the time, so that a later change shows."""

    @classmethod
    def read(cls, content: str | bytes | None) -> Link | None:
        """Without a sound link, the run is found by its tag."""
        try:
            return cls.model_validate_json(content or "")
        except ValueError:
            return None
