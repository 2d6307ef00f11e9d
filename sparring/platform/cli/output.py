"""Results go to stdout, and everything else to stderr."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sparring.platform.runs.metrics import to_json

Rows = Iterable[Sequence[str]]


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


def table(rows: Rows, header: Sequence[str] = ()) -> Table:
    shown = Table(*header, box=None, show_header=bool(header), pad_edge=False)
    for row in rows:
        shown.add_row(*row)
    return shown
