"""`sparring play`."""

from __future__ import annotations

import io
import secrets
import sys
from typing import Annotated

import typer

from sparring.errors import InputError
from sparring.imports import loading_libraries
from sparring.platform.cli.options import (
    Assignments,
    RunName,
    Search,
    config_and_policy,
    warn_if_search_ignores,
)
from sparring.platform.cli.overrides import keys_set_by
from sparring.platform.loading import locate_policy


def play(
    run: RunName,
    assignments: Assignments = None,
    first: Annotated[
        bool | None,
        typer.Option(
            "--first/--second", help="Who you are. Else the first, if you can be.", show_default=False
        ),
    ] = None,
    agent: Annotated[str | None, typer.Option(metavar="ID", help="Who you are, by name.")] = None,
    greedy: Annotated[
        bool | None,
        typer.Option("--greedy/--sample", help="How the policy picks. Else greedily.", show_default=False),
    ] = None,
    temperature: Annotated[
        float | None, typer.Option(metavar="T", min=0, help="Higher is weaker and more varied; 0 is greedy.")
    ] = None,
    search: Search = None,
) -> None:
    """Play a game of turns against a run's policy."""
    folder = locate_policy(run).folder
    if agent is not None and first is not None:
        raise InputError("Give either --agent, or --first or --second.")
    if temperature is None:
        warn_if_search_ignores(greedy, search)
        temperature = None if greedy is False else 0
    elif greedy is not None and greedy != (temperature == 0):
        raise InputError("Give either --temperature, or --greedy or --sample.")
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")

    with loading_libraries():
        from sparring.platform.cli.terminal_game.match import Match, persons_seat
        from sparring.platform.cli.terminal_game.tables import table_for
        from sparring.policies.files import load_policy
        from sparring.policies.temperature import check_temperature

    check_temperature(temperature or 0)
    policy = load_policy(folder, trust=True, search=search)
    config = config_and_policy(run, assignments, "play")[0] if assignments else None
    seed = config.seed if config and "seed" in keys_set_by(assignments) else secrets.randbits(31)
    table = table_for(policy, config or run, seed)
    try:
        table.admit(policy)
        Match(table, policy.fork(seed), persons_seat(table, policy, first, agent), temperature).play()
    except EOFError:
        print()
    except KeyboardInterrupt:
        print()
        raise
    finally:
        table.env.close()
