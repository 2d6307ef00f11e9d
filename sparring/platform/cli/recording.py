"""`sparring record`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from sparring.platform.cli.output import AsJson, Assignments, Output, RunName, by_agent, table
from sparring.platform.config import load_config
from sparring.platform.runs import find_policy


def record(
    run: RunName,
    to: Annotated[Path, typer.Option(metavar="FILE.npz", help="Where to write them.", show_default=False)],
    assignments: Assignments = None,
    episodes: Annotated[int, typer.Option(metavar="N", min=1, max=10**7, help="How many to play.")] = 100,
    greedy: Annotated[
        bool | None, typer.Option("--greedy/--sample", help="Else evaluation.greedy.", show_default=False)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Save episodes of a run's policy, to imitate."""
    output = Output(as_json)
    if to.suffix.lower() != ".npz":
        raise typer.BadParameter("the file's name must end in .npz.", param_hint="--to")
    saved, folder = find_policy(run)
    config = load_config(saved, assignments or [])

    from sparring.platform import recording
    from sparring.platform.watchdog import watching
    from sparring.policies.files import load_policy

    networks = load_policy(folder, trust=True).networks
    with watching(config):
        result = recording.record(
            config, networks, to, episodes, config.evaluation.greedy if greedy is None else greedy
        )
    overview = [
        ("recorded", f"{result['decisions']:,} decisions in {episodes:,} episodes"),
        ("return", by_agent(result["return"])),
        ("file", result["file"]),
    ]
    output.result(result, table(overview))
