"""`sparring record`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sparring.errors import InputError
from sparring.imports import loading_libraries
from sparring.platform.cli.options import (
    Against,
    AsJson,
    Assignments,
    Greedy,
    RunName,
    Search,
    check_destination,
    config_and_policy,
    episodes_asked,
    opponent_asked,
    warn_if_search_ignores,
)
from sparring.platform.cli.output import Output, table
from sparring.platform.config import Config
from sparring.platform.reports.wording import by_agent
from sparring.platform.runs.storage import write_atomically

if TYPE_CHECKING:
    from sparring.policies.networks import Network

EPISODES_TO_IMITATE = 100
Written = tuple[dict[str, Any], list[tuple[str, str]]]
"""The result for --json, and its rows for the terminal."""


def record(
    run: RunName,
    to: Annotated[
        Path, typer.Option(metavar="FILE", help="A .gif to watch, or a .npz to imitate.", show_default=False)
    ],
    assignments: Assignments = None,
    episodes: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=10**7, help="Else five seconds' worth, or 100 for a .npz."),
    ] = None,
    against: Against = None,
    greedy: Greedy = None,
    search: Search = None,
    as_json: AsJson = False,
) -> None:
    """Save episodes of a run's policy, to watch or to imitate."""
    output = Output(as_json)
    to = check_destination(to, ".gif", ".npz")
    is_film = to.suffix.lower() == ".gif"
    config, folder = config_and_policy(run, assignments, "record")
    episodes = episodes_asked(episodes, config, assignments)
    if (against := opponent_asked(against, config, assignments)) and not is_film:
        raise InputError("--against is for a .gif. To imitate, fix the other seats under `policies`.")
    warn_if_search_ignores(greedy, search)
    greedy = config.evaluation.greedy if greedy is None else greedy

    with loading_libraries():
        from sparring.platform.process.seeding import own_globals
        from sparring.platform.process.watchdog import watching
        from sparring.policies.files import load_policy

    networks = load_policy(folder, trust=True, search=search).networks
    with watching(config), own_globals(config.seed):
        if is_film:
            result, overview = _to_watch(config, networks, to, episodes, greedy, against)
        else:
            result, overview = _to_imitate(config, networks, to, episodes or EPISODES_TO_IMITATE, greedy)
    output.result(result, table([*overview, ("file", str(to))]))


def _to_watch(
    config: Config,
    networks: dict[str, Network],
    to: Path,
    episodes: int | None,
    greedy: bool,
    against: str | None,
) -> Written:
    from sparring.platform.reports.video import MOST_FRAMES, record_video

    video = record_video(config, networks, greedy=greedy, against=against, episodes=episodes)
    write_atomically(to, video.gif)
    overview = [
        ("recorded", f"{video.frames:,} frames ({video.seconds:.1f} s)"),
        ("whole episodes", f"{video.episodes:,}"),
    ]
    if video.frames == MOST_FRAMES:
        overview.append(("cut short", f"a GIF holds at most {MOST_FRAMES:,} frames"))
    elif video.cut:
        overview.append(("cut off", f"{video.cut:,} episodes, at evaluation.max_steps"))
    return {
        "file": str(to),
        "episodes": video.episodes,
        "cut": video.cut,
        "frames": video.frames,
        "seconds": video.seconds,
    }, overview


def _to_imitate(
    config: Config, networks: dict[str, Network], to: Path, episodes: int, greedy: bool
) -> Written:
    from sparring.platform.reports import recording

    result = recording.record(config, networks, to, episodes, greedy)
    return result, [
        ("recorded", f"{result['decisions']:,} decisions in {episodes:,} episodes"),
        *([("cut off", f"{result['cut']:,} of them, before their end")] if result["cut"] else []),
        ("return", by_agent(result["return"])),
    ]
