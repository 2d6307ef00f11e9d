"""The errors that Sparring raises on purpose."""

import difflib
import shlex
from collections.abc import Iterable


class InputError(ValueError):
    """The user's config, command or file is wrong. Shown without a traceback; exit status 2."""


class EnvError(RuntimeError):
    """An environment broke its contract while it ran; exit status 1."""


class StorageError(OSError):
    """A disk or store failed to read or write a run's file; exit status 1."""


def not_installed(what: str, *requirements: str, needs_swig: bool = False) -> InputError:
    """It names an extra's own packages, since no index has Sparring for pip to find them by."""
    problem, command = f"{what} needs packages that are not installed.", "pip install"
    if needs_swig:
        problem += " Building them takes a C++ compiler."
        command = "pip install swig setuptools && pip install --no-build-isolation"
    return InputError(f"{problem} Run: {command} {shlex.join(requirements)}")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """' Did you mean "x"?' for the closest choice, or nothing if none is close."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""
