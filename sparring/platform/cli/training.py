"""`sparring train` and `sparring resume`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from sparring.errors import InputError
from sparring.imports import loading_libraries
from sparring.platform.cli.options import AsJson, Assignments, RunName
from sparring.platform.cli.output import Output, table
from sparring.platform.cli.progress import Progress, standing
from sparring.platform.cli.scoring import score_line
from sparring.platform.config import Config, load_config
from sparring.platform.config.credentials import without_credentials
from sparring.platform.loading import find_run
from sparring.platform.process import supervisor
from sparring.platform.reports.wording import by_agent, duration, number
from sparring.platform.runs import RunFolder
from sparring.platform.tracking import head_start, store_of

if TYPE_CHECKING:
    from sparring.platform.training import Run


def train(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RECIPE | FILE.yaml] [KEY=VALUE]...",
            help="Dotted keys override, as in: connect-four stop.seconds=60",
            show_default=False,
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train a policy."""
    output = Output(as_json)
    config = load_config(*_source_and_assignments(arguments or []))
    with head_start(config):
        with loading_libraries():
            from sparring.platform import training

        _watch(partial(training.train, config), config, output)


def resume(run: RunName, assignments: Assignments = None, as_json: AsJson = False) -> None:
    """Go on from a run's newest checkpoint."""
    output = Output(as_json)
    config = load_config(find_run(run).config, assignments or [])
    with head_start(config):
        with loading_libraries():
            from sparring.platform import training

        _watch(partial(training.resume, run, assignments or []), config, output)


def mark_failed(run: str) -> None:
    """For a run whose process died. MLflow hears of it from the run's own sender."""
    folder = find_run(run)
    if folder.about.get("status") == "RUNNING":
        folder.set_status("FAILED")


def _source_and_assignments(arguments: list[str]) -> tuple[str | None, list[str]]:
    sources = [word for word in arguments if "=" not in word or os.path.isfile(word)]
    if len(sources) > 1:
        raise InputError(f'Expected key=value, such as stop.seconds=60, not "{sources[1]}".')
    return next(iter(sources), None), [word for word in arguments if word not in sources]


def _watch(start: Callable[..., Run], config: Config, output: Output) -> None:
    from sparring.platform.training import Interrupted

    def announce(folder: RunFolder) -> None:
        supervisor.report_run(folder.path)
        places["run"] = folder.path
        if config.tracking:
            places["mlflow"] = without_credentials(store_of(config.tracking, folder))
        for name, place in places.items():
            progress.say(f"{name}: {place}")
        if game := folder.about.get("game"):
            progress.say(f"game: {game}")

    places: dict[str, str] = {}
    status = 0
    with Progress() as progress:
        try:
            run = start(on_iteration=progress.show, on_start=announce)
        except Interrupted as interrupted:
            status = 128 + interrupted.signal_number
            if interrupted.run is None or not interrupted.run.history:
                raise typer.Exit(status) from None
            run = interrupted.run
            progress.say(
                f"Interrupted, and saved. Go on with: {shlex.join(['sparring', 'resume', run.path])}"
            )
    output.result(run.summary, table([*_results(run), *places.items()]))
    raise typer.Exit(status)


def _results(run: Run) -> Iterator[tuple[str, str]]:
    summary, last = run.summary, run.history[-1] if run.history else {}
    wall_seconds = summary["steps"] / (summary["steps_per_second"] or 1)
    yield (
        "trained",
        f"{summary['steps']:,} steps, {summary['episodes']:,} episodes and {summary['updates']:,} updates "
        f"in {duration(wall_seconds)} "
        f"({number(summary['steps_per_second'])} steps/s)",
    )
    if summary["limit"]:
        yield "limited by", summary["limit"]
    if summary["return"]:
        yield "return", by_agent(summary["return"])
    elif last:
        yield "reward per step", by_agent(last["reward_per_step"])
    for name, value in last.get("metrics", {}).items():
        yield name, number(value)
    for opponent, result in (last.get("evaluation") or {}).items():
        if "score" in result:
            yield f"against {opponent}", score_line(result)
        elif result["return"]:
            yield "evaluation", f"return {by_agent(result['return'])} over {result['episodes']:,} episodes"
    yield from standing(last)
    if summary["mlflow_run_id"]:
        yield "mlflow run", summary["mlflow_run_id"]
