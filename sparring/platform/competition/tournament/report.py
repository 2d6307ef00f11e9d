"""A tournament's results and pictures, in the run folder and in MLflow."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sparring.platform.competition.tournament.matches import Entrant
from sparring.platform.config import Config
from sparring.platform.reports.figures import literal, new_figure, to_png
from sparring.platform.runs import RunFolder
from sparring.platform.runs.metrics import to_json
from sparring.platform.tracking.store import connect, explain
from sparring.platform.tracking.tracker import check_tracking, link_of, store_of

FOLDER = "tournament"
MOST_LABELLED = 12
LONGEST_NAME = 30

logger = logging.getLogger(__name__)


def publish(config: Config, run: RunFolder, entrants: Sequence[Entrant], result: dict[str, Any]) -> None:
    """The results are also printed, so a place that cannot be written costs only a warning."""
    files = {
        "results.json": to_json(result),
        "scores.png": to_png(_heat_map(result)),
        "ratings.png": to_png(_rating_curve(entrants, result)),
    }
    try:
        for name, content in files.items():
            run.storage.write(f"{FOLDER}/{name}", content)
        if config.tracking and (link := link_of(run)):
            check_tracking(config)
            curve = {each.steps: result["ratings"][each.name] for each in entrants if each.steps is not None}
            _log(store_of(config.tracking, run), link.run_id, str(run.storage.fetch(FOLDER, files)), curve)
    except Exception as error:  # stores raise all kinds
        logger.warning("The tournament could not be saved everywhere: %s", explain(error))


def _log(uri: str, run_id: str, folder: str, curve: dict[int, float]) -> None:
    client, now = connect(uri), int(1000 * time.time())
    from mlflow.entities import Metric

    client.log_batch(
        run_id, [Metric(f"{FOLDER}/rating", rating, now, step) for step, rating in curve.items()]
    )
    client.log_artifacts(run_id, folder, FOLDER)


def _heat_map(result: dict[str, Any]) -> Figure:
    names, scores = list(map(_label, result["players"])), np.array(result["score"], float)
    side = min(4 + 0.22 * len(names), 20)
    figure = new_figure(side + 1, side)
    axes = figure.subplots()
    figure.colorbar(axes.imshow(scores, cmap="RdBu", vmin=0, vmax=1))
    axes.set_title("Score of the row against the column")
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), names)
    if len(names) <= MOST_LABELLED:
        for row, column in np.argwhere(~np.isnan(scores)):
            colour = "white" if abs(scores[row, column] - 0.5) > 0.3 else "black"
            axes.text(
                column, row, f"{scores[row, column]:.2f}", ha="center", va="center", color=colour, size=8
            )
    return figure


def _rating_curve(entrants: Sequence[Entrant], result: dict[str, Any]) -> Figure:
    figure = new_figure(7, 4.5)
    axes = figure.subplots()
    ratings, intervals = result["ratings"], result["rating_intervals"]
    if curve := [(e.steps, ratings[e.name], *intervals[e.name]) for e in entrants if e.steps is not None]:
        steps, middle, low, high = zip(*curve, strict=True)
        axes.plot(steps, middle, "o-", label="snapshots")
        axes.fill_between(steps, low, high, alpha=0.2)
    for number, entrant in enumerate((each for each in entrants if each.steps is None), 1):
        axes.axhline(ratings[entrant.name], color=f"C{number}", linestyle="--", label=_label(entrant.name))
    axes.set(xlabel="steps", ylabel="rating (Elo)", title="The results are cyclic" * result["cyclic"])
    axes.legend()
    return figure


def _label(name: str) -> str:
    return literal(name[-LONGEST_NAME:])
