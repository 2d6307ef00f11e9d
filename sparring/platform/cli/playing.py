"""`sparring play`."""

from __future__ import annotations

import io
import sys
from typing import Annotated

import typer

from sparring.imports import loading_libraries
from sparring.platform.cli.options import RunName, Search, warn_if_search_ignores
from sparring.platform.loading import locate_policy


def play(
    run: RunName,
    first: Annotated[
        bool | None,
        typer.Option(
            "--first/--second", help="Who you are. Else the first, if you can be.", show_default=False
        ),
    ] = None,
    greedy: Annotated[bool, typer.Option("--greedy/--sample", help="How the policy picks its moves.")] = True,
    search: Search = None,
) -> None:
    """Play connect four or tic-tac-toe against a run's policy."""
    folder = locate_policy(run).folder
    warn_if_search_ignores(greedy, search)
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")

    with loading_libraries():
        from sparring.platform.cli.terminal_game.match import Match
        from sparring.policies.files import load_policy

    try:
        Match(load_policy(folder, trust=True, search=search), first, greedy).play()
    except EOFError:
        print()
    except KeyboardInterrupt:
        print()
        raise
