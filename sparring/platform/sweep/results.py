"""Mean and 95% interval across seeds, as rows and as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.platform.evaluation.intervals import mean_and_margin
from sparring.platform.reports.wording import interval, number
from sparring.platform.sweep.trials import DONE, State, Trial

Row = dict[str, Any]
HEADINGS = ["task", "variant", "metric", "mean", "95% interval", "seeds"]


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    state: State
    path: str | None
    curve: np.ndarray
    """Rows of steps and the measure."""

    @classmethod
    def read(cls, trial: Trial) -> Outcome:
        folder = trial.folder
        points = [
            (record["steps"], trial.measure.of(record)) for record in (folder.history() if folder else [])
        ]
        curve = np.array([point for point in points if point[1] is not None], float).reshape(-1, 2)
        return cls(trial, trial.state(), folder.path if folder else None, curve)

    @property
    def counts(self) -> bool:
        """Whether it is included in the mean: a run that did not finish is not."""
        return self.state in DONE and len(self.curve) > 0

    def row(self) -> Row:
        cell, (steps, value) = self.trial.cell, self.curve[-1].tolist() if len(self.curve) else (0, None)
        names = {"task": cell.task, "variant": cell.variant, "seed": self.trial.seed}
        measured = {"metric": self.trial.measure.name, "value": value, "steps": int(steps)}
        return names | measured | {"state": self.state, "run": self.path}


def by_cell(outcomes: Iterable[Outcome], mode: str) -> list[list[Outcome]]:
    """The seeds of each cell; within a task the best cell comes first, and those stopped early last."""
    tasks: dict[str, dict[str, list[Outcome]]] = {}
    for outcome in outcomes:
        cell = outcome.trial.cell
        tasks.setdefault(cell.task, {}).setdefault(cell.variant, []).append(outcome)

    def rank(seeds: list[Outcome]) -> tuple[bool, int, float]:
        row = summarise(seeds)
        return not row["seeds"], row["stopped_early"], (row["mean"] or 0) * (-1 if mode == "max" else 1)

    return [seeds for variants in tasks.values() for seeds in sorted(variants.values(), key=rank)]


def summarise(seeds: Sequence[Outcome]) -> Row:
    trial = seeds[0].trial
    finals = np.array([outcome.curve[-1, 1] for outcome in seeds if outcome.counts])
    mean, margin = mean_and_margin(finals) if len(finals) else (np.nan, np.nan)
    figures = {"mean": mean, "low": mean - margin, "high": mean + margin}
    return {
        "task": trial.cell.task,
        "variant": trial.cell.variant,
        "metric": trial.measure.name,
        **{name: None if np.isnan(value) else float(value) for name, value in figures.items()},
        "seeds": len(finals),
        "stopped_early": sum(outcome.state == "stopped early" for outcome in seeds),
    }


def in_words(row: Row) -> list[str]:
    """A summary under the HEADINGS."""
    seeds = f"{row['seeds']}" + (f" ({row['stopped_early']} stopped early)" if row["stopped_early"] else "")
    return [
        row["task"],
        row["variant"],
        row["metric"],
        number(row["mean"]),
        interval([row["low"], row["high"]]),
        seeds,
    ]


def to_csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
