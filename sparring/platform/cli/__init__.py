"""The `sparring` command. Each command checks its input before it imports torch, Ray or MLflow."""

from __future__ import annotations

import errno
import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

import typer

from sparring.errors import EnvError, InputError, StorageError
from sparring.imports import exit_as_error
from sparring.isolation import Isolation
from sparring.platform.cli import (
    competing,
    exporting,
    inspecting,
    playing,
    recording,
    scoring,
    solving,
    sweeping,
    tracking,
    training,
)
from sparring.platform.config.credentials import redacted, show_redacted
from sparring.platform.process import supervisor

_COMMANDS: dict[str, Callable[..., None]] = {
    "train": training.train,
    "resume": training.resume,
    "evaluate": scoring.evaluate,
    "tournament": competing.tournament,
    "exploitability": competing.exploitability,
    "play": playing.play,
    "record": recording.record,
    "export": exporting.export,
    "solve": solving.solve,
    "sweep": sweeping.sweep,
    "check": inspecting.check,
    "list": inspecting.list_choices,
    "ui": tracking.ui,
    "sync": tracking.sync,
}
_UNSUPERVISED = ("list", "ui", "sync")
"""They run none of the user's code."""
_STORAGE_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

app = typer.Typer(
    help="Fast multi-agent reinforcement learning and self-play on RLlib.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name, _command in _COMMANDS.items():
    app.command(_name)(_command)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Exit with 0 if done, 2 for wrong input, 1 for a failure, or 128 plus the signal's number."""
    if arguments is None:
        arguments, sys.excepthook = sys.argv[1:], show_redacted
        if arguments and arguments[0] in _COMMANDS and arguments[0] not in _UNSUPERVISED:
            supervisor.supervise(on_failure=training.mark_failed)
    try:
        with Isolation().entered():  # once, so that the Algorithm need not for each iteration
            _run(arguments)
    finally:
        supervisor.report_explained()


def _run(arguments: Sequence[str]) -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an agent's id need not suit the locale
    try:
        with exit_as_error("Your code"):
            status = app(arguments or ["--help"], prog_name="sparring", standalone_mode=False)
        sys.exit(status or 0)
    except typer.TyperException as error:
        _fail(error.format_message(), 2)
    except InputError as error:
        _fail(str(error), 2)
    except EnvError as error:
        if error.__cause__:  # the user's own exception, whose traceback they need
            raise
        _fail(str(error), 1)
    except Exception as error:
        # Matched by its message, since safetensors reports a full disk in an exception of its own.
        if not (full := [reason for reason in map(os.strerror, _STORAGE_FULL) if reason in str(error)]):
            if isinstance(error, StorageError):
                _fail(str(error), 1)
            raise
        _fail(
            f"Cannot write: {full[0]}. Make room, and `sparring resume` goes on from the last checkpoint.", 1
        )


def _fail(message: str, status: int) -> NoReturn:
    print(redacted(message), file=sys.stderr)
    sys.exit(status)
