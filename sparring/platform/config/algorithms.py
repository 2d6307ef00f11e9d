"""Validates the `algorithm` and `model` blocks, by what their dataclasses declare."""

from __future__ import annotations

import dataclasses
import inspect
import math
import operator
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial, reduce
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    PydanticSchemaGenerationError,
    ValidationError,
    create_model,
)
from pydantic_core import PydanticCustomError

from sparring.errors import InputError, did_you_mean
from sparring.imports import CodeName
from sparring.introspection import signature
from sparring.platform.config.block import Block, ClassName, key, key_of, named, refusal
from sparring.platform.config.own_algorithm import Unloaded, is_users, own_algorithm
from sparring.policies.algorithms import Algorithm
from sparring.policies.algorithms.presets import BUILT_IN, PRESETS
from sparring.policies.arguments import saved_setting
from sparring.policies.plain_data import is_whole
from sparring.policies.settings import OwnClass, Schedule

_SYNONYMS = {"learning_rate": "lr", "discount": "gamma", "batch_size": "minibatch", "buffer_size": "replay"}
_DECLARED = ("description", "ge", "gt", "le", "lt")
_is_tolerant: ContextVar[bool] = ContextVar("tolerating lost classes", default=False)


def canonical_name(name: Any) -> str:
    """A class of the user's goes by `module:Name`, as it is written."""
    if isinstance(name, type) and issubclass(name, Algorithm) and name in BUILT_IN:
        return next(iter(name.presets))
    if isinstance(name := named(name), CodeName) or ":" in (name := str(name).strip()):
        return name
    return name.lower().replace("_", "-").replace(" ", "-")


def as_table(algorithm: Any) -> Any:
    """`algorithm: ppo` is short for `algorithm: {name: ppo}`, and an instance for what it changes."""
    if isinstance(algorithm, Algorithm):
        name = algorithm.name or canonical_name(type(algorithm))
        usual = as_settings(type(algorithm).named(name))
        return {k: value for k, value in as_settings(algorithm).items() if value != usual[k]} | {"name": name}
    return {"name": algorithm} if isinstance(algorithm, str | type) else algorithm


def as_settings(block: Any) -> dict[str, Any]:
    """A dataclass's values, by their keys."""
    if isinstance(block, Unloaded):
        return dict(block.table)
    return {key_of(field.name): getattr(block, field.name) for field in dataclasses.fields(block)}


@contextmanager
def tolerating_lost_classes() -> Iterator[None]:
    """For a saved config, which is also read by commands that run none of the user's code."""
    token = _is_tolerant.set(True)
    try:
        yield
    finally:
        _is_tolerant.reset(token)


def build_algorithm(block: Any, base: Algorithm | None = None) -> Algorithm:
    """The block's keys over `base`, or over its preset if it names another algorithm."""
    if isinstance(block, Algorithm) and block.name:
        return block
    block = as_table(block)
    if not isinstance(block, Mapping):
        raise refusal(f"must be a name ({', '.join(PRESETS)}) or a table of settings.")
    given = {key_of(str(name)): value for name, value in block.items()}
    name = str(given.get("name") or (base.name if base else ""))
    try:
        return _with_settings(dict(given), base)
    except Exception as error:  # the user's file may raise anything as it is imported
        if not (":" in name and _is_tolerant.get()):
            raise
        return Unloaded(name=name, table=given, problem=f"{name} cannot be used: {error}")


def _with_settings(given: dict[str, Any], base: Algorithm | None) -> Algorithm:
    name = given.pop("name", None)
    if name is None:
        fitting = (preset for preset in PRESETS.values() if given.keys() <= _keys(preset))
        base = base or next(fitting, max(PRESETS.values(), key=lambda p: len(given.keys() & _keys(p))))
    elif base is None or base.name != canonical_name(name):
        base = _preset(canonical_name(name))
    for foreign in (name for name in given if name not in _keys(base)):
        if hasattr(base, foreign) and is_users(type(base)) and not hasattr(Algorithm, foreign):
            raise refusal(f"is no setting of {base.name}: a setting has a type, as in `x: int = 1`.", foreign)
        if owners := [preset.name for preset in PRESETS.values() if foreign in _keys(preset)]:
            raise refusal(f"is not a setting of {base.name}. These have it: {', '.join(owners)}.", foreign)
        if foreign in _SYNONYMS:
            raise refusal(f'is not a known key. Did you mean "{_SYNONYMS[foreign]}"?', foreign)
    return replace_checked(base, given)


def replace_checked[Dataclass](base: Dataclass, block: Any) -> Dataclass:
    """`base` with the block's keys replaced, each checked against its field's type and bounds."""
    if isinstance(block, type(base)):
        return block
    kind: type = type(base)
    if isinstance(block, Mapping):
        block = {key_of(str(name)).replace("-", "_"): value for name, value in block.items()}
    checked = block_for(kind).model_validate(block)
    names = {_field_name(kind, field.name): field.name for field in dataclasses.fields(kind)}
    changes = {names[name]: getattr(checked, name) for name in checked.model_fields_set}
    return dataclasses.replace(base, **changes)  # type: ignore[type-var]


@cache
def block_for(kind: type) -> type[Block]:
    hints, fields = get_type_hints(kind), dict[str, Any]()
    ours = {name for base in kind.__mro__ if not is_users(base) for name in inspect.get_annotations(base)}
    for field in dataclasses.fields(kind):
        if (name := _field_name(kind, field.name)) in fields:
            raise InputError(f"{kind.__name__} has two settings whose key is {key_of(field.name)}.")
        hint = hints[field.name]
        has_shape = field.name in ours or {*get_args(Schedule)} <= {*get_args(hint)}
        about = {name: each for name, each in field.metadata.items() if name in _DECLARED}
        fields[name] = _checked(hint, has_shape), key(None, **{"description": "", **about})
        if isinstance(field.default, float) and math.isinf(field.default):
            fields[name] = Annotated[fields[name][0], Field(allow_inf_nan=True)], fields[name][1]
    return create_model(kind.__name__, __base__=Block, **fields)


def _field_name(kind: type, name: str) -> str:
    """The "_" lets a user's setting have a name that pydantic uses, as `copy`."""
    return f"{key_of(name)}_" if is_users(kind) else name


def _preset(name: str) -> Algorithm:
    if name not in PRESETS and ":" not in name:
        hint = did_you_mean(name, PRESETS)
        raise refusal(f'"{name}" is unknown.{hint} The algorithms are: {", ".join(PRESETS)}.')
    try:
        return PRESETS.get(name) or _checked_defaults(name)
    except ValidationError, PydanticCustomError:
        raise
    except InputError as error:
        raise refusal(f"cannot be used: {str(error).removeprefix('algorithm: ')}") from None
    except ValueError, AssertionError:  # from the user's file; pydantic would take it for a wrong value
        raise refusal(f"cannot be used, since {name} failed:\n{traceback.format_exc(-2)}") from None


def _checked_defaults(name: str) -> Algorithm:
    algorithm = own_algorithm(name)
    defaults = as_settings(algorithm)
    del defaults["name"]
    for setting_key in (each for each, value in defaults.items() if not is_whole(saved_setting(value))):
        raise refusal(
            f"has a default in {name} that cannot be saved. A setting holds numbers, text, enums, or lists, "
            "tables and dataclasses of them. For a class, give it the type OwnClass, which holds its name.",
            setting_key,
        )
    try:
        return replace_checked(algorithm, defaults)
    except PydanticSchemaGenerationError as error:
        reason = error.message.partition(". ")[0]
        raise InputError(f"{name} has a setting whose type a config cannot hold. {reason}.") from None


def _keys(settings: Algorithm) -> set[str]:
    return set(as_settings(settings))


def _checked(annotation: Any, has_shape: bool) -> Any:
    """The annotation with its checks. With `has_shape`, a list is a schedule and a pair is a range."""
    if isinstance(annotation, type) and _has_defaults(annotation):
        return Annotated[annotation, PlainValidator(partial(replace_checked, annotation()))]
    if annotation is OwnClass:
        return ClassName
    if has_shape and annotation in _SHAPE_CHECKS:
        return Annotated[annotation, AfterValidator(_SHAPE_CHECKS[annotation])]
    parts = [_checked(part, has_shape) for part in get_args(annotation)]
    if get_origin(annotation) is Union:
        return reduce(operator.or_, parts)
    return list[parts[0]] if get_origin(annotation) is list else annotation  # type: ignore[valid-type]


def _has_defaults(kind: type) -> bool:
    """Whether it is a dataclass that can be made without arguments."""
    if not dataclasses.is_dataclass(kind):
        return False
    return all(each.default is not each.empty for each in signature(kind).parameters.values())


def _check_values(values: list[Any]) -> list[Any]:
    if not values:
        raise refusal("is an empty schedule.")
    return values


def _check_points(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    shares = [share for share, _ in _check_values(points)]
    if shares != sorted(shares) or shares[0] < 0 or shares[-1] > 1:
        raise refusal("needs [share of the run, value] points whose shares rise from 0 to 1.")
    return points


def _check_range(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise refusal(f"must be [lowest, highest], not {list(ends)}.")
    return ends


_SHAPE_CHECKS: dict[Any, Any] = {
    list[float]: _check_values,
    list[tuple[float, float]]: _check_points,
    tuple[float, float]: _check_range,
}
