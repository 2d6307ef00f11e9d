"""A sweep from start to end: check every config, run what is not done, and report."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from sparring.errors import InputError
from sparring.platform.cluster import connected_with_code
from sparring.platform.config import Config
from sparring.platform.config.credentials import without_credentials
from sparring.platform.config.unused import holding_warnings, warn_of
from sparring.platform.planning.planner import make_plan
from sparring.platform.process.watchdog import watching
from sparring.platform.runs.places import open_storage
from sparring.platform.runs.storage import Storage
from sparring.platform.sweep import results
from sparring.platform.sweep.parent import ParentRun
from sparring.platform.sweep.placement import check_room
from sparring.platform.sweep.plot import plot
from sparring.platform.sweep.spec import Sweep, in_cell
from sparring.platform.sweep.trials import DONE, FILES, Measure, Trial, location_of, register, trials_of
from sparring.platform.sweep.tuning import run_trials
from sparring.platform.sweep.unused import unused_in
from sparring.platform.tracking.store import sqlite_file, store_uri
from sparring.platform.training.signals import Interrupted, Signals

Say = Callable[[str], None]


@dataclass(frozen=True)
class Report:
    summary: dict[str, Any]
    """The --json object."""
    complete: bool
    signal_number: int | None


def run_sweep(sweep: Sweep, say: Say) -> Report:
    location = location_of(sweep)
    sweep, measures = planned(sweep)
    trials = [
        trial
        for cell, measure in zip(sweep.cells, measures, strict=True)
        for trial in trials_of(cell, sweep.seeds_of(cell), location, measure)
    ]
    storage = open_storage(location)
    with connected_with_code(sweep.shared):
        for resources in {cell.config.resources for cell in sweep.cells}:
            check_room(resources, _is_shared(sweep))
        with storage.lock():
            about, tracking = register(sweep, storage), sweep.shared.tracking
            parent = ParentRun(sweep.shared, sweep.name, about) if tracking else None
            say(f"sweep: {storage.path}")
            if parent:
                say(f"mlflow: {without_credentials(parent.uri)}")
            signal_number = _train(sweep, trials, parent, say)
            return _report(sweep, trials, storage, parent, signal_number)


def _is_shared(sweep: Sweep) -> bool:
    """Whether every node can reach the results."""
    output, tracking = sweep.shared.output, sweep.shared.tracking
    return "://" in (output or "") and not (tracking and sqlite_file(store_uri(tracking)))


def planned(sweep: Sweep) -> tuple[Sweep, list[Measure]]:
    """Planning also shows whatever is wrong with a cell, before any run starts."""
    cells, measures, unused = [], [], []
    is_named = sweep.settings.variants or sweep.settings.search
    for cell in sweep.cells:
        try:
            with watching(cell.config), holding_warnings() as held:
                plan = make_plan(cell.config)
            measures.append(Measure.choose(sweep.settings.metric, cell.config, plan.learning_agents))
        except InputError as error:
            raise in_cell(error, cell.name) from None
        algorithm = plan.config.algorithm.name
        cells.append(replace(cell, variant=cell.variant if is_named else algorithm, algorithm=algorithm))
        unused.append(held)
    sweep = replace(sweep, cells=cells)
    warn_of(unused_in(sweep, unused))
    return sweep, measures


def _train(sweep: Sweep, trials: list[Trial], parent: ParentRun | None, say: Say) -> int | None:
    """Returns the number of the signal that stopped the runs, if one did."""
    waiting = [trial for trial in trials if trial.state() not in DONE]
    ended = len(trials) - len(waiting)
    say(f"{len(trials)} runs, of which {ended} are done")

    def on_end(trial: Trial, failure: str | None) -> None:
        nonlocal ended
        ended += 1
        row = results.Outcome.read(trial).row()
        value = "" if row["value"] is None else f", {row['metric']} {row['value']:.4g}"
        outcome = f"failed\n{failure.rstrip()}" if failure else f"{row['state']}{value}"
        say(f"[{ended}/{len(trials)}] {trial.name}: {outcome}")

    def config_of(trial: Trial) -> Config:
        tracking = parent.tracking_for(trial) if parent else False
        return trial.cell.config.model_copy(
            update={"seed": trial.seed, "output": trial.output, "tracking": tracking}
        )

    try:
        with Signals() as signals:
            if parent:
                parent.start()
            if waiting:
                run_trials(
                    [(t, config_of(t)) for t in waiting], sweep.settings, _is_shared(sweep), signals, on_end
                )
    except Interrupted as interrupted:
        return interrupted.signal_number
    return None


def _report(
    sweep: Sweep, trials: list[Trial], storage: Storage, parent: ParentRun | None, signal_number: int | None
) -> Report:
    outcomes = [results.Outcome.read(trial) for trial in trials]
    cells = results.by_cell(outcomes, sweep.settings.mode)
    rows, runs = [results.summarise(seeds) for seeds in cells], [outcome.row() for outcome in outcomes]
    contents = [results.to_csv(rows), results.to_csv(runs), plot(cells)]
    files = dict(zip(FILES.values(), contents, strict=True))
    for name, content in files.items():
        storage.write(name, content)
    complete = all(outcome.state in DONE for outcome in outcomes)
    if parent:
        parent.finish(
            "KILLED" if signal_number else "FINISHED" if complete else "FAILED", trials, rows, files
        )
    summary = {
        "sweep": storage.path,
        **{kind: f"{storage.path}/{name}" for kind, name in FILES.items()},
        "results": rows,
        "runs": runs,
        "mlflow_run_id": parent.run_id if parent else None,
    }
    return Report(summary, complete, signal_number)
