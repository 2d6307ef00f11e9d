"""Arguments and options that several commands take."""

import os
from pathlib import Path
from typing import Annotated

import typer

from sparring.errors import InputError
from sparring.platform.cli.overrides import keys_set_by, overridden
from sparring.platform.config import Config
from sparring.platform.config.unused import warn_of
from sparring.platform.loading import find_policy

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


def config_and_policy(run: str, assignments: list[str] | None, command: str) -> tuple[Config, Path]:
    """The run's config with the user's changes, and the folder of its policy."""
    saved, folder = find_policy(run)
    return overridden(saved, assignments, command), folder


def episodes_asked(option: int | None, config: Config, assignments: list[str] | None) -> int | None:
    """The option, or else an `evaluation.episodes` among the command's own arguments."""
    if option or "evaluation.episodes" not in keys_set_by(assignments):
        return option
    if not config.evaluation.episodes:
        raise InputError("evaluation.episodes must be at least 1 here, or there is nothing to play.")
    return config.evaluation.episodes


def opponent_asked(option: str | None, config: Config, assignments: list[str] | None) -> str | None:
    """The option, or else an `evaluation.against` among the command's own arguments."""
    named = config.evaluation.against if "evaluation.against" in keys_set_by(assignments) else []
    opponents = [*filter(None, [option]), *(str(each) for each in named if each != option)]
    if len(opponents) > 1:
        raise InputError("This command plays one opponent at a time. Name it with --against alone.")
    return next(iter(opponents), None)


def warn_if_search_ignores(greedy: bool | None, search: int | None) -> None:
    if search and greedy is False:
        warn_of({"--sample": "--search always plays the move that it prefers"})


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
