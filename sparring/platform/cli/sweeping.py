"""`sparring sweep`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from functools import partial
from typing import Annotated

import typer

from sparring.imports import loading_libraries
from sparring.platform.cli.options import AsJson, Assignments
from sparring.platform.cli.output import Output, table
from sparring.platform.sweep.spec import read_sweep


def sweep(
    file: Annotated[str, typer.Argument(metavar="FILE.yaml", help="A config with a `sweep` block.")],
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Compare settings over seeds. Run it again to resume."""
    output = Output(as_json)
    wanted = read_sweep(file, assignments or [])
    with loading_libraries():
        from sparring.platform.sweep.results import HEADINGS, in_words
        from sparring.platform.sweep.session import run_sweep

    say = partial(print, file=sys.stderr, flush=True)
    with redirect_stdout(sys.stderr):  # where Ray reports lost workers, and forwards what runs print
        report = run_sweep(wanted, say)
    output.result(
        report.summary,
        table(map(in_words, report.summary["results"]), HEADINGS),
        table((name, report.summary[name]) for name in ("sweep", "csv", "plot")),
    )
    if not report.complete:
        say("Some runs did not finish. The same command goes on with them.")
        raise typer.Exit(128 + report.signal_number if report.signal_number else 1)
