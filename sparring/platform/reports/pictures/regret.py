"""Total regret against pulls. On a logarithmic axis, a good bandit's is a straight line."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sparring.platform.reports.figures import new_figure
from sparring.platform.reports.pictures.finished_run import FinishedRun

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def picture(run: FinishedRun) -> Figure | None:
    if run.plan.config.metrics.get("regret") != "sum":
        return None
    records = [record for record in run.folder.history() if "regret" in record.get("totals", {})]
    steps, regret = [r["steps"] for r in records], [r["totals"]["regret"] for r in records]
    figure = new_figure(8.0, 3.4)
    linear, logarithmic = figure.subplots(1, 2, sharey=True)
    linear.plot([0, *steps], [0, *regret])
    logarithmic.semilogx(steps, regret)
    linear.set(xlabel="steps", ylabel="total regret")
    logarithmic.set(xlabel="steps, on a logarithmic scale")
    figure.suptitle(f"Regret of {run.plan.config.algorithm.name}")
    return figure
