"""The user's own algorithm class: what is checked as a config names it, and what stands in if it is gone."""

from __future__ import annotations

import copyreg
import difflib
import inspect
import sys
import typing
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields
from types import CodeType
from typing import Any, ClassVar, NoReturn

from sparring.errors import InputError
from sparring.imports import import_subclass
from sparring.introspection import own_annotations
from sparring.policies import settings
from sparring.policies.algorithms import Algorithm, GradientAlgorithm, ReplayAlgorithm, setting
from sparring.policies.algorithms.presets import BUILT_IN

_MISSPELT = 0.85
"""How alike two names are if one is a slip for the other."""
_MAY_BE_SETTINGS = ("rounds_kept", "learns_as_team", "sees_state")
"""Properties that are there to be chosen."""


class Unloaded(Algorithm):
    """A saved run's algorithm whose class cannot be used here. The rest of its config can still be read."""

    table: Mapping[str, Any] = setting({})
    problem: str = ""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(self.problem)

    choose_copies = choose_batch = choose_model = build_network = build_trainer = unmet_need = _refuse


def own_algorithm(name: str) -> Algorithm:
    """The class of that name, with its defaults."""
    kind: Any = import_subclass(name, Algorithm, "algorithm", check=lambda kind: _check(kind, name))
    if name.rpartition(":")[0].endswith(".py"):
        copyreg.pickle(kind, _by_name)
    return typing.cast(Algorithm, kind.named(name))


def refuse_unchosen(algorithm: Algorithm) -> None:
    """A built-in algorithm may settle one of its own settings later, as it does `support`."""
    kind = type(algorithm)
    settled = {each.name for base in kind.__mro__ if base in BUILT_IN for each in fields(base)}
    settled -= {each.name for each in fields(ReplayAlgorithm) if issubclass(kind, GradientAlgorithm)}
    for name in (each.name for each in fields(kind) if is_users(kind) and each.name not in settled):
        value = getattr(algorithm, name)
        if (
            isinstance(value, str)
            and value == "auto"
            and {int, float, bool} & {*typing.get_args(typing.get_type_hints(kind)[name])}
        ):
            raise InputError(
                f"{algorithm.name} leaves its setting {name} at auto. Give it a value, or `fill` it in "
                "`choose_settings`, which must also call that of the base class."
            )


def is_users(kind: type) -> bool:
    return not kind.__module__.startswith("sparring.")


def _by_name(algorithm: Algorithm) -> Any:
    """An actor finds a file's class by its path, as this process did, and not by its module's name."""
    return (_rebuilt, (algorithm.name,), vars(algorithm)) if algorithm.name else algorithm.__reduce_ex__(2)


def _rebuilt(name: str) -> Algorithm:
    return own_algorithm(name)


def _check(kind: type[Algorithm], name: str) -> None:
    classes = [each for each in kind.__mro__ if is_users(each) and each.__module__ not in ("abc", "builtins")]
    for each in classes:
        _evaluate_annotations(each, name)
    _refuse_misspelt(kind, classes, name)
    for field in fields(kind):
        if field.default is MISSING and field.default_factory is MISSING:
            raise InputError(f"algorithm: {name} needs a default for its setting {field.name}.")
        hidden = (vars(base).get(field.name) for base in kind.__mro__ if base not in classes)
        is_code = any(inspect.isfunction(each) or isinstance(each, property) for each in hidden)
        if is_code and field.name not in _MAY_BE_SETTINGS:
            raise InputError(
                f"algorithm: the setting {field.name} of {name} would hide the method or property of that "
                "name, which Sparring calls. Give the setting another name."
            )


def _evaluate_annotations(kind: type, name: str) -> None:
    """An actor has no script in which to look up those that are text."""
    known = {**vars(typing), **vars(settings), **getattr(sys.modules.get(kind.__module__), "__dict__", {})}
    annotations = own_annotations(kind)
    texts = {attribute: each for attribute, each in annotations.items() if isinstance(each, str)}
    for attribute, text in texts.items():
        if "ClassVar" in text:
            annotations[attribute] = ClassVar[Any]
            continue
        try:
            annotations[attribute] = eval(text, known)
        except NameError as error:
            raise InputError(
                f"algorithm: the type of {attribute} in {name} must be known at the top of its file: {error}."
            ) from None
    if texts:
        kind.__annotations__ = annotations


def _refuse_misspelt(kind: type, classes: list[type], name: str) -> None:
    """A name that nothing of the user's refers to, and that is nearly one of those it could override."""
    inherited = {each for base in kind.__mro__ if base not in classes for each in vars(base)}
    defined = {each for own in classes for each in vars(own)}
    unchanged = sorted(each for each in inherited - defined if not each.startswith("_"))
    for attribute in sorted(defined - inherited):
        meant = difflib.get_close_matches(attribute, unchanged, 1, _MISSPELT)
        if meant and not attribute.startswith("_") and attribute not in _names_used_near(classes):
            raise InputError(
                f'algorithm: {name} defines "{attribute}", which nothing uses. Did you mean "{meant[0]}"?'
            )


def _names_used_near(classes: list[type]) -> set[str]:
    """In their code, and in that of the classes and functions that their files define or import."""
    modules = (getattr(sys.modules.get(each.__module__), "__dict__", {}) for each in classes)
    near = [each for module in modules for each in module.values()]
    owners = [*classes, *(each for each in near if isinstance(each, type) and is_users(each))]
    members = [*near, *(member for owner in owners for member in vars(owner).values())]
    functions = [each.fget if isinstance(each, property) else each for each in members]
    return {name for each in functions if inspect.isfunction(each) for name in _names_in(each.__code__)}


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
