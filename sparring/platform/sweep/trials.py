"""The runs of a sweep. Their folders alone say how far it has come."""

from __future__ import annotations

import hashlib
import json
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from sparring.errors import InputError, did_you_mean
from sparring.platform.config import Config
from sparring.platform.runs import RunFolder
from sparring.platform.runs.metrics import Record
from sparring.platform.runs.places import home, open_storage
from sparring.platform.runs.storage import Storage
from sparring.platform.sweep.spec import Cell, Sweep
from sparring.platform.tracking.names import safe

State = Literal["finished", "stopped early", "failed", "unfinished"]
DONE = ("finished", "stopped early")
FILES = {"csv": "results.csv", "runs_csv": "runs.csv", "plot": "results.png"}
_ABOUT, _STOPPED_EARLY = "sweep.json", "stopped-early"


@dataclass(frozen=True)
class Measure:
    """The metric by which runs are compared."""

    name: str
    agents: tuple[str, ...]
    """Those that learn."""
    key: str | None = None
    """Of `metrics`, if the measure is the user's."""

    @classmethod
    def choose(cls, name: str, config: Config, agents: tuple[str, ...]) -> Measure:
        scored = bool(config.evaluation.against and config.evaluation.episodes)
        ours = [*(["score"] if scored else []), "return", "reward_per_step", "episode_length"]
        # `metrics.KEY` tells a key of `metrics` from a measure of the same name.
        theirs = {f"metrics.{key}" if key in ours else key: key for key in config.metrics}
        known = [*ours, *theirs]
        if name not in ("auto", *known):
            hint = did_you_mean(name, known)
            raise InputError(f'sweep.metric "{name}" is not measured.{hint} These are: {", ".join(known)}.')
        name = known[0] if name == "auto" else name
        return cls(name, agents, theirs.get(name))

    def of(self, record: Record) -> float | None:
        if self.key is not None:
            values = [record["metrics"].get(self.key)]
        elif self.name == "score":
            values = [result.get("score") for result in (record.get("evaluation") or {}).values()]
        elif self.name in ("return", "reward_per_step"):
            values = [(record[self.name] or {}).get(agent) for agent in self.agents]
        else:
            values = [record.get(self.name)]
        known = [value for value in values if value is not None]
        return fmean(known) if known else None


@dataclass(frozen=True)
class Trial:
    cell: Cell
    seed: int
    output: str
    measure: Measure

    @property
    def name(self) -> str:
        return f"{self.cell.name}/seed-{self.seed}"

    @property
    def folder(self) -> RunFolder | None:
        return RunFolder.open(self.output) if RunFolder.exists(self.output) else None

    def state(self) -> State:
        folder = self.folder
        status = folder.about.get("status") if folder else None
        if status == "FINISHED":
            return "finished"
        if folder and folder.read_text(_STOPPED_EARLY) is not None:
            return "stopped early"
        return "failed" if status == "FAILED" else "unfinished"

    def note_early_stop(self) -> None:
        RunFolder.open(self.output).write_text(_STOPPED_EARLY, "")


def location_of(sweep: Sweep) -> str:
    """The default follows from the configs, so that running the same file again resumes it."""
    digest = hashlib.sha256("".join(cell.name + cell.digest for cell in sweep.cells).encode()).hexdigest()
    location = sweep.shared.output or str(home() / "sweeps" / f"{sweep.name}-{digest[:8]}")
    return location if "://" in location else open_storage(location).path


def trials_of(cell: Cell, seeds: list[int], location: str, measure: Measure) -> list[Trial]:
    root, mark, options = location.partition("?") if "://" in location else (location, "", "")
    folder = f"{root.rstrip('/')}/{safe(cell.task)}/{safe(cell.variant)}"
    return [Trial(cell, seed, f"{folder}/seed-{seed}{mark}{options}", measure) for seed in seeds]


def register(sweep: Sweep, storage: Storage) -> dict[str, Any]:
    """Record the cells in the sweep's folder, which may gain cells but not change one."""
    about = _registered(sweep, storage)
    for cell in sweep.cells:
        if about["cells"].setdefault(cell.name, cell.digest) != cell.digest:
            raise InputError(
                f"{storage.path} holds {cell.name} with other settings. Choose another `output`."
            )
    storage.write(_ABOUT, json.dumps(about, indent=1).encode())
    return about


def _registered(sweep: Sweep, storage: Storage) -> dict[str, Any]:
    if (saved := storage.read(_ABOUT)) is not None:
        with suppress(ValueError):
            match about := json.loads(saved):
                case {"id": str(), "created": float(), "cells": dict()}:
                    return dict(about)
        raise InputError(f"{storage.path_of(_ABOUT)} is damaged. Choose another `output`.")
    # Without the file, nothing shows that runs and results in a folder of the user's choice are this sweep's.
    ours = {*FILES.values(), *(safe(cell.task) for cell in sweep.cells)}
    if sweep.shared.output and (clashes := ours & set(storage.names())):
        raise InputError(f"{storage.path} holds {min(clashes)}, but no {_ABOUT}. Choose another `output`.")
    return {"id": uuid.uuid4().hex, "created": time.time(), "cells": {}}
