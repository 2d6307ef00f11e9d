"""Learning curves of a sweep, each with its 95% interval across seeds."""

import math
from collections.abc import Sequence

import numpy as np

from sparring.platform.evaluation.intervals import mean_and_margin
from sparring.platform.reports.figures import literal, new_figure, to_png
from sparring.platform.sweep.results import Outcome

_CURVE_POINTS = 100
_MOST_CURVES = 10


def plot(cells: Sequence[Sequence[Outcome]]) -> bytes:
    """A PNG with a panel for each task, which shows its best variants."""
    tasks = list(dict.fromkeys(seeds[0].trial.cell.task for seeds in cells))
    columns = min(len(tasks), 3)
    rows = math.ceil(len(tasks) / columns)
    figure = new_figure(6 * columns, 4 * rows)
    colours: dict[str, str] = {}
    for index, task in enumerate(tasks, 1):
        axes = figure.add_subplot(rows, columns, index)
        shown = [seeds for seeds in cells if seeds[0].trial.cell.task == task][:_MOST_CURVES]
        for seeds in shown:
            if curves := [outcome.curve for outcome in seeds if outcome.counts]:
                variant = seeds[0].trial.cell.variant
                colour = colours.setdefault(variant, f"C{len(colours)}")
                steps, mean, margin = _band(curves)
                label = f"{literal(variant)} (n={len(curves)})"
                axes.plot(steps, mean, color=colour, label=label, marker="o", markevery=[-1], markersize=4)
                axes.fill_between(steps, mean - margin, mean + margin, color=colour, alpha=0.2, linewidth=0)
        metric = shown[0][0].trial.measure.name
        axes.set(title=literal(task), xlabel="steps", ylabel=f"{literal(metric)}: mean and 95% interval")
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend(fontsize="small")
    return to_png(figure)


def _band(curves: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From where every seed has a value. A seed that ends sooner keeps its last, as in the table."""
    first, last = max(curve[0, 0] for curve in curves), max(curve[-1, 0] for curve in curves)
    steps = np.linspace(first, last, _CURVE_POINTS)
    return steps, *mean_and_margin(np.array([np.interp(steps, *curve.T) for curve in curves]))
