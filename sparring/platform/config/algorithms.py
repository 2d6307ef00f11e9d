"""Validates the `algorithm` and `model` blocks, by what their dataclasses declare."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Mapping
from functools import cache, partial, reduce
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import AfterValidator, PlainValidator, create_model

from sparring.errors import did_you_mean
from sparring.platform.config.block import Block, ClassName, key, named, refusal, spelling
from sparring.policies.algorithms import Algorithm
from sparring.policies.algorithms.presets import PRESETS, algorithm_named
from sparring.policies.settings import OwnClass

Dataclass = TypeVar("Dataclass")
_SYNONYMS = {"learning_rate": "lr", "discount": "gamma", "batch_size": "minibatch", "buffer_size": "replay"}


def canonical_name(name: Any) -> str:
    """A class of the user's goes by `module:Name`, as it is written."""
    if ":" in (name := str(named(name)).strip()):
        return name
    return name.lower().replace("_", "-").replace(" ", "-")


def as_table(algorithm: Any) -> Any:
    """`algorithm: ppo` is short for `algorithm: {name: ppo}`."""
    return {"name": algorithm} if isinstance(algorithm, str | type) else algorithm


def build_algorithm(block: Any, base: Algorithm | None = None) -> Algorithm:
    """The block's keys over `base`, or over its preset if it names another algorithm."""
    if isinstance(block, Algorithm):
        return block
    block = as_table(block)
    if not isinstance(block, Mapping):
        raise refusal(f"must be a name ({', '.join(PRESETS)}) or a table of settings.")
    given = {spelling(str(name)): value for name, value in block.items()}
    name = given.pop("name", None)
    if name is None:
        fitting = (preset for preset in PRESETS.values() if given.keys() <= _keys(preset))
        base = base or next(fitting, max(PRESETS.values(), key=lambda p: len(given.keys() & _keys(p))))
    elif base is None or base.name != canonical_name(name):
        base = _preset(canonical_name(name))
    for foreign in (name for name in given if name not in _keys(base)):
        if owners := [preset.name for preset in PRESETS.values() if foreign in _keys(preset)]:
            raise refusal(f"is not a setting of {base.name}. These have it: {', '.join(owners)}.", foreign)
        if foreign in _SYNONYMS:
            raise refusal(f'is not a known key. Did you mean "{_SYNONYMS[foreign]}"?', foreign)
    return replace_checked(base, given)


def replace_checked(base: Dataclass, block: Any) -> Dataclass:
    """`base` with the block's keys replaced, each checked against its field's type and bounds."""
    if isinstance(block, type(base)):
        return block
    kind: type = type(base)
    checked = block_for(kind).model_validate(block)
    changes = {name: getattr(checked, name) for name in checked.model_fields_set}
    return dataclasses.replace(base, **changes)  # type: ignore[type-var]


@cache
def block_for(kind: type) -> type[Block]:
    hints = get_type_hints(kind)
    fields: dict[str, Any] = {
        field.name: (_checked(hints[field.name]), key(None, **{"description": "", **field.metadata}))
        for field in dataclasses.fields(kind)
    }
    return create_model(kind.__name__, __base__=Block, **fields)


def _preset(name: str) -> Algorithm:
    if name not in PRESETS and ":" not in name:
        hint = did_you_mean(name, PRESETS)
        raise refusal(f'"{name}" is unknown.{hint} The algorithms are: {", ".join(PRESETS)}.')
    return algorithm_named(name)


def _keys(settings: Algorithm) -> set[str]:
    return {spelling(field.name) for field in dataclasses.fields(settings)}


def _checked(annotation: Any) -> Any:
    """The annotation, with the checks that its shape implies."""
    if dataclasses.is_dataclass(annotation) and isinstance(annotation, type):
        return Annotated[annotation, PlainValidator(partial(replace_checked, annotation()))]
    if annotation is OwnClass:
        return ClassName
    if annotation in _SHAPE_CHECKS:
        return Annotated[annotation, AfterValidator(_SHAPE_CHECKS[annotation])]
    parts = [_checked(part) for part in get_args(annotation)]
    if get_origin(annotation) in (Union, UnionType):
        return reduce(operator.or_, parts)
    return list[parts[0]] if get_origin(annotation) is list else annotation  # type: ignore[valid-type]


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
