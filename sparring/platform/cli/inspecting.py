"""`sparring check` and `sparring list`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table

from sparring.envs.catalog import BUILT_IN, ORIGINALS
from sparring.platform.cli.options import AsJson, Assignments
from sparring.platform.cli.output import Output, table
from sparring.platform.cli.overrides import warn_of_unused
from sparring.platform.config import load_config, recipes
from sparring.platform.config.credentials import redacted, redacting_errors
from sparring.platform.config.loader import recipe_file
from sparring.platform.config.text import read_table
from sparring.platform.reports.wording import listed, number
from sparring.policies.algorithms.presets import PRESETS

if TYPE_CHECKING:
    from sparring.envs.check import Report

_OTHER_ENVIRONMENTS = {
    "CartPole-v1, ALE/Pong-v5, ...": "any Gymnasium id",
    "classic/connect_four-v3, ...": "any PettingZoo id",
    "openspiel/leduc_poker, ...": "any OpenSpiel game",
    "my_envs:make, envs/maze.py:Maze": "your own; `sparring check` examines it",
}


def list_choices(
    recipe: Annotated[
        str | None, typer.Argument(metavar="[RECIPE]", help="Print this recipe, to start a config from.")
    ] = None,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON schema of configs.")] = False,
    as_json: AsJson = False,
) -> None:
    """List recipes, algorithms and environments, or print one recipe."""
    if schema:
        from sparring.platform.cli.json_schema import json_schema

        print(json.dumps(json_schema(), indent=1))
    elif recipe is None:
        _list_all(Output(as_json))
    elif as_json:
        Output(as_json).result(read_table(recipe_file(recipe)))
    else:
        print(recipe_file(recipe).read_text("utf-8"), end="")


def _list_all(output: Output) -> None:
    families: dict[str, list[str]] = {}
    for name, preset in PRESETS.items():
        families.setdefault(preset.family, []).append(name)
    built_in = {
        name: f"compiled twin of {ORIGINALS[name]}" if name in ORIGINALS else "built in" for name in BUILT_IN
    }
    output.result(
        {"recipes": list(recipes()), "algorithms": list(PRESETS), "environments": list(BUILT_IN)},
        table(recipes().items(), ["Recipes", ""]),
        table(((family, ", ".join(names)) for family, names in families.items()), ["Algorithms", ""]),
        table((built_in | _OTHER_ENVIRONMENTS).items(), ["Environments", ""]),
    )


def check(
    env: Annotated[str, typer.Argument(metavar="ENV", help="A name, an id or module:callable.")],
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Examine an environment: its spaces, its API violations, and the algorithms that fit."""
    output = Output(as_json)
    config = load_config({"env": env.removeprefix("env=")}, assignments or [])
    warn_of_unused(config, assignments, "check")
    from sparring.envs.check import check_env
    from sparring.platform.process.watchdog import watching

    with watching(config), redacting_errors():
        report = check_env(config.env, config.env_args, config.wrappers)
    findings = _findings(report)
    output.result(findings, *_tables(findings))
    if any(violation.fatal for violation in report.violations):
        raise typer.Exit(1)


def _findings(report: Report) -> dict[str, Any]:
    from sparring.envs.builtin.boards import game_for
    from sparring.platform.planning.compatibility import fitting

    spec = report.spec
    groups: list[dict[str, Any]] = [
        {
            "agents": [spec.agents[seat] for seat in group.seats],
            "observation": str(group.observation),
            "action": str(group.action),
            "mask": group.mask,
            "algorithms": fitting(
                group.observation, group.action, bool(game_for(spec)) or not spec.unsearchable
            ),
        }
        for group in (spec.groups if spec else ())
        if spec
    ]
    return {
        "api": report.api,
        "agents": spec.agents if spec else (),
        "groups": groups,
        "state": str(spec.state) if spec and spec.state else None,
        "teams": spec and spec.teams,
        "negamax": bool(spec and spec.negamax),
        "symmetries": report.symmetries,
        "algorithms": [name for name in PRESETS if groups and all(name in g["algorithms"] for g in groups)],
        "steps": report.steps,
        "episodes": report.episodes,
        "steps_per_second": report.steps_per_second,
        "breaches": [
            asdict(violation) | {"problem": redacted(violation.problem)} for violation in report.violations
        ],
    }


def _tables(findings: dict[str, Any]) -> Iterator[Table]:
    for group in findings["groups"]:
        yield table(
            [
                ("agents", listed(group["agents"])),
                ("observation", group["observation"]),
                ("action", group["action"]),
                ("action mask", f"in the {group['mask']}" if group["mask"] else "none"),
                ("algorithms that fit", ", ".join(group["algorithms"])),
            ]
        )
    played = "{steps:,} steps, {episodes:,} episodes".format_map(findings)
    overall = {
        "api": findings["api"],
        "global state": findings["state"],
        "teams": " against ".join(map(listed, findings["teams"] or ())),
        "negamax": findings["negamax"] and "declared",
        "symmetries": "; ".join(f"{count} {what}" for what, count in Counter(findings["symmetries"]).items()),
        "random play": f"{played}, {number(findings['steps_per_second'])} steps per second on one copy",
        "problems": not findings["breaches"] and "none found",
    }
    yield table((name, text) for name, text in overall.items() if text)
    for violation in findings["breaches"]:
        yield table(
            [("error" if violation["fatal"] else "warning", violation["problem"]), ("fix", violation["fix"])]
        )
