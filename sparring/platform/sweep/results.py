"""Mean and 95% interval across seeds: as rows, as CSV and as a plot."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from sparring.platform.sweep.trials import DONE, State, Trial

Row = dict[str, Any]
_CURVE_POINTS = 100
_MOST_CURVES = 10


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
        """A run that broke off says nothing about its settings."""
        return self.state in DONE and len(self.curve) > 0

    def row(self) -> Row:
        cell, (steps, value) = self.trial.cell, self.curve[-1].tolist() if len(self.curve) else (0, None)
        names = {"task": cell.task, "variant": cell.variant, "seed": self.trial.seed}
        measured = {"metric": self.trial.measure.name, "value": value, "steps": int(steps)}
        return names | measured | {"state": self.state, "run": self.path}


def mean_and_margin(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over the first axis, by Student's t. A single seed has no interval: NaN."""
    mean, seeds = values.mean(0), len(values)
    if seeds == 1:
        return mean, np.full_like(mean, np.nan)
    return mean, stats.t.ppf(0.975, seeds - 1) * values.std(0, ddof=1) / math.sqrt(seeds)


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


def to_csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def plot(cells: Sequence[Sequence[Outcome]]) -> bytes:
    """A PNG with a panel for each task, which shows its best variants."""
    tasks = list(dict.fromkeys(seeds[0].trial.cell.task for seeds in cells))
    columns = min(len(tasks), 3)
    rows = math.ceil(len(tasks) / columns)
    figure = Figure(figsize=(6 * columns, 4 * rows), layout="constrained")
    colours: dict[str, str] = {}
    for index, task in enumerate(tasks, 1):
        axes = figure.add_subplot(rows, columns, index)
        shown = [seeds for seeds in cells if seeds[0].trial.cell.task == task][:_MOST_CURVES]
        for seeds in shown:
            if curves := [outcome.curve for outcome in seeds if outcome.counts]:
                variant = seeds[0].trial.cell.variant
                colour = colours.setdefault(variant, f"C{len(colours)}")
                steps, mean, margin = _band(curves)
                label = f"{_literal(variant)} (n={len(curves)})"
                axes.plot(steps, mean, color=colour, label=label, marker="o", markevery=[-1], markersize=4)
                axes.fill_between(steps, mean - margin, mean + margin, color=colour, alpha=0.2, linewidth=0)
        metric = shown[0][0].trial.measure.name
        axes.set(title=_literal(task), xlabel="steps", ylabel=f"{_literal(metric)}: mean and 95% interval")
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend(fontsize="small")
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=120)
    return image.getvalue()


def _band(curves: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From where every seed has a value. A seed that ends sooner keeps its last, as in the table."""
    first, last = max(curve[0, 0] for curve in curves), max(curve[-1, 0] for curve in curves)
    steps = np.linspace(first, last, _CURVE_POINTS)
    return steps, *mean_and_margin(np.array([np.interp(steps, *curve.T) for curve in curves]))


def _literal(text: str) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return text.replace("$", r"\$")
