"""`sparring tournament` and `sparring exploitability`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Annotated, Any

import typer
from rich.table import Table

from sparring.imports import loading_libraries
from sparring.platform.cli.options import (
    AsJson,
    Assignments,
    Greedy,
    RunName,
    Search,
    config_and_policy,
    episodes_asked,
    warn_if_search_ignores,
)
from sparring.platform.cli.output import Output, table
from sparring.platform.cli.overrides import keys_set_by, overridden
from sparring.platform.cli.progress import Progress
from sparring.platform.config.unused import warn_of
from sparring.platform.loading import find_run
from sparring.platform.reports.wording import interval, number

_ASSIGNMENT = re.compile(r"[\w.]+=")
_MOST_WITH_INTERVALS = 6
_GAMES = 200


def tournament(
    run: RunName,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[OPPONENT | KEY=VALUE]...",
            help="random, mcts:N, perfect, a RUN or module:function; and config keys.",
            show_default=False,
        ),
    ] = None,
    games: Annotated[
        int | None,
        typer.Option(
            "--games", "--episodes", min=2, metavar="N", help=f"For each pair of players; else {_GAMES}."
        ),
    ] = None,
    snapshots: Annotated[
        int, typer.Option(min=0, metavar="N", help="The most of the run's own policies to enter.")
    ] = 20,
    greedy: Greedy = None,
    search: Search = None,
    as_json: AsJson = False,
) -> None:
    """Play a run's snapshots and other opponents against each other."""
    output, folder = Output(as_json), find_run(run)
    assignments = [word for word in words or [] if _ASSIGNMENT.match(word)]
    config = overridden(folder.config, assignments, "tournament")
    warn_if_search_ignores(greedy, search)
    games = episodes_asked(games, config, assignments) or _GAMES
    opponents = [word for word in words or [] if word not in assignments]
    if "evaluation.against" in (keys := keys_set_by(assignments)):
        opponents += map(str, config.evaluation.against)
    if "resources.address" in keys and not config.resources.runners:
        warn_of({"resources.address": "resources.runners is 0, so this process plays all games"})

    with loading_libraries():
        from sparring.platform.competition.tournament import matches, report
        from sparring.platform.competition.tournament.standings import standings

    entrants = matches.line_up(
        matches.snapshots_of(folder, snapshots),
        opponents,
        config.evaluation.greedy if greedy is None else greedy,
        search,
    )
    returns, cut = matches.play_all(config, entrants, games + games % 2)  # each side equally often
    result = standings([entrant.name for entrant in entrants], returns)
    result["cut"] = cut
    report.publish(config, folder, entrants, result)
    ratings, intervals = result["ratings"], result["rating_intervals"]
    rows = [
        (
            str(index),
            name,
            f"{ratings[name]:.0f}",
            "{:.0f} to {:.0f}".format(*intervals[name]),
            f"{share:.3f}",
        )
        for index, (name, share) in enumerate(result["nash"].items(), 1)
    ]
    notes = [
        result["verdict"],
        "The sides are uneven, so each pair of games went to the higher total return." * result["paired"],
        f"{cut:,} games were cut off before their end." if cut else "",
        f"Intervals and pictures: {folder.path}/{report.FOLDER}",
    ]
    output.result(
        result,
        table(rows, ["", "player", "rating", "95% interval", "Nash share"]),
        _grid(result, "score", "{:.2f}".format),
        _grid(result, "return", number),
        table((line,) for line in notes if line),
    )


def _grid(result: dict[str, Any], key: str, show: Callable[[float], str]) -> Table:
    count = len(result["players"])

    def cell(row: int, column: int) -> str:
        if row == column:
            return "-"
        ends = f" ({interval(result[f'{key}_interval'][row][column])})" * (count <= _MOST_WITH_INTERVALS)
        return show(result[key][row][column]) + ends

    rows = [[str(row + 1), *(cell(row, column) for column in range(count))] for row in range(count)]
    return table(rows, [key, *map(str, range(1, count + 1))])


def exploitability(
    run: RunName,
    assignments: Assignments = None,
    best_response: Annotated[
        bool,
        typer.Option(
            "--best-response", help="In any environment: train responses until `stop`, for a lower bound."
        ),
    ] = False,
    episodes: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="To measure each trained response.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """What best responses gain against a run's policy: exactly, in a small OpenSpiel game."""
    output = Output(as_json)
    config, folder = config_and_policy(
        run, assignments, "exploitability" + " --best-response" * best_response
    )
    if best_response:
        episodes = episodes_asked(episodes, config, assignments)
        with loading_libraries():
            from sparring.platform.competition.best_response import lower_bound

        with Progress() as progress:
            result = lower_bound(config, folder, episodes, progress.show)
    else:
        if episodes:
            warn_of({"--episodes": "without --best-response, the result is exact"})
        with loading_libraries():
            from sparring.platform.selfplay.exploitability import exact
            from sparring.policies.files import load_policy

        result = exact(config, load_policy(folder, trust=True).networks)
    bound = "" if result["exact"] else "at least "
    players = [
        (name, number(own), number(result["best_response"][name])) for name, own in result["return"].items()
    ]
    output.result(
        result,
        table([(name, bound + number(result[name])) for name in ("exploitability", "nash_conv")]),
        table(players, ["player", "return", "best response"]),
    )
