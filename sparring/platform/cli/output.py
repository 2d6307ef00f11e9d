"""Results go to stdout, and everything else to stderr."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sparring.errors import InputError
from sparring.platform.runs.metrics import to_json

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout, and nothing else.")]
Assignments = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Config keys.", show_default=False)
]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run folder, or runs:/MLFLOW_RUN_ID.")]
Against = Annotated[
    str | None, typer.Option(metavar="OPPONENT", help="random, mcts:N, perfect, a RUN or module:function.")
]
Greedy = Annotated[
    bool | None, typer.Option("--greedy/--sample", help="Else evaluation.greedy.", show_default=False)
]
Search = Annotated[
    int | None, typer.Option(metavar="N", help="Simulations of a tree search before each move.")
]
Rows = Iterable[Sequence[str]]

_MAX_AGENTS_SHOWN, _MOST_AGENTS_LISTED = 4, 8


class Output:
    """Create it before any user code runs."""

    def __init__(self, as_json: bool) -> None:
        self._json_stream = None
        if as_json:
            # For good, and at the level of descriptors: C libraries, children and exit hooks print too.
            sys.stdout.flush()
            self._json_stream = os.fdopen(os.dup(1), "wb")
            os.dup2(2, 1)

    def result(self, data: Mapping[str, Any], *tables: Table) -> None:
        """The data for programs, or else the tables for people."""
        if self._json_stream:
            with self._json_stream as stream:
                stream.write(to_json(data) + b"\n")
            return
        # The terminal wraps long lines itself, so that a path can still be copied in one piece.
        screen = Console(markup=False, emoji=False, highlight=False, width=10_000)
        for index, shown in enumerate(tables):
            if index:
                screen.line()
            for line in screen.render_lines(shown, pad=False):
                text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
                text.rstrip()
                screen.print(text)


def check_destination(file: Path, *suffixes: str) -> Path:
    """The file that `--to` names, once it is known that it can be written."""
    file = Path(os.path.expanduser(file))
    if file.suffix.lower() not in suffixes:
        raise InputError(f"The name after --to must end in {' or '.join(suffixes)}, and {file} does not.")
    if os.path.isdir(file) or not os.path.isdir(file.parent):
        raise InputError(f"Cannot write {file}: it must be a file in a folder that exists.")
    if not os.access(file.parent, os.W_OK):
        raise InputError(f"Cannot write {file}: its folder is read-only.")
    return file


def table(rows: Rows, header: Sequence[str] = ()) -> Table:
    shown = Table(*header, box=None, show_header=bool(header), pad_edge=False)
    for row in rows:
        shown.add_row(*row)
    return shown


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}" if abs(value) < 100 else f"{value:.1f}"


def interval(ends: Sequence[float | None] | None) -> str:
    return " to ".join(map(number, ends)) if ends and None not in ends else "-"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{rest:02d}" if minutes >= 60 else f"{minutes}:{rest:02d}"


def by_agent(values: Mapping[str, float | None]) -> str:
    known = {agent: value for agent, value in values.items() if value is not None}
    if len(values) == 1 or not known:
        return number(next(iter(known.values()), None))
    if len(known) > _MAX_AGENTS_SHOWN:
        return f"{number(fmean(known.values()))} (mean of {len(known)} agents)"
    return ", ".join(f"{agent} {number(value)}" for agent, value in known.items())


def listed(agents: Sequence[str]) -> str:
    if len(agents) <= _MOST_AGENTS_LISTED:
        return ", ".join(agents)
    return f"{agents[0]}, {agents[1]}, ..., {agents[-1]} ({len(agents)})"
