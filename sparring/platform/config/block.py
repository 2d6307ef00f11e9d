"""What every block of the config has in common: which values it takes, and how it refuses others."""

from __future__ import annotations

import dataclasses
import operator
import re
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Self, get_args

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import PydanticCustomError

from sparring.errors import InputError, did_you_mean
from sparring.imports import name_of, portable
from sparring.platform.config.credentials import masked, redacted
from sparring.platform.config.wording import describe
from sparring.policies.settings import OwnClass

_REFUSAL = "refusal"
_COMPARISONS = {"ge": operator.ge, "gt": operator.gt, "le": operator.le, "lt": operator.lt}


def named(code: Any) -> Any:
    """A class as its name, which brings the class to actors that could not import it."""
    if hasattr(code, "__qualname__"):
        return name_of(code)
    return portable(code) if isinstance(code, str) else code


def _class_name(code: Any) -> str:
    if not (isinstance(name := named(code), str) and re.fullmatch(CLASS_NAME, name)):
        raise ValueError(name)
    return name


CLASS_NAME = r"^.+:([^\s:<>]|<locals>)+$"
ClassName = Annotated[OwnClass, PlainValidator(_class_name)]


def key(default: Any, description: str, **bounds: float) -> Any:
    """A field whose bounds hold for every number inside its value. `...` makes it required."""
    return Field(default, description=description, json_schema_extra=dict(bounds))


def bounds_of(field: FieldInfo) -> dict[str, Any]:
    return field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}


def spelling(name: str) -> str:
    """A field's key in configs, where `lambda_` is `lambda`."""
    return name.removesuffix("_")


def key_of(name: str) -> str:
    """A setting's key. Keys are read in any case, so a setting `K` is `k`."""
    return spelling(name).lower()


def refusal(problem: str, *path: str) -> PydanticCustomError:
    """An error that reads as the key's full name, followed by `problem`."""
    return PydanticCustomError(_REFUSAL, "{problem}", {"problem": problem, "path": path})


@contextmanager
def located(*path: str) -> Iterator[None]:
    """Refusals from within are about the keys under `path`."""
    try:
        yield
    except (ValidationError, PydanticCustomError) as error:
        problem, inner = _first_refusal(error)
        raise refusal(problem, *path, *inner) from None


def _first_refusal(error: ValidationError | PydanticCustomError) -> tuple[str, list[str]]:
    context: Any
    if isinstance(error, PydanticCustomError):
        context, location = error.context, []
    else:
        fault = next(fault for fault in error.errors() if fault["type"] == _REFUSAL)
        # Pydantic also lists the branches of unions on the way, as "list[int]" or "Tracking".
        blocks = {block.__name__ for block in Block.__subclasses__()}
        location = [part for part in map(str, fault["loc"]) if "[" not in part and part not in blocks]
        context = fault["ctx"]
    return context["problem"], [*location, *context["path"]]


class Block(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        alias_generator=spelling,
        validate_by_name=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @classmethod
    def parse(cls, data: Any, *path: str) -> Self:
        """Validate the block that lies at `path`, or raise an InputError about its first fault."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            problem, inner = _first_refusal(error)
        raise InputError(f"{'.'.join([*path, *inner]) or 'The config'} {problem}")

    @classmethod
    def config_keys(cls) -> list[str]:
        return [spelling(name) for name in cls.model_fields]

    @classmethod
    def hint_for(cls, unknown: str) -> str:
        """What to tell someone who wrote a key that this block lacks."""
        nested = [
            f'"{spelling(name)}.{unknown}"'
            for name, field in cls.model_fields.items()
            if unknown in _keys_of(field.default)
        ]
        if nested:
            return f" Did you mean {' or '.join(nested)}?"
        return did_you_mean(unknown, cls.config_keys()) or f" These are: {', '.join(cls.config_keys())}."

    @classmethod
    def prepare(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Turn what users write into the block's fields."""
        return data

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if isinstance(data, cls):
            return data
        if not isinstance(data, Mapping):
            raise refusal(f"must be a table of keys ({', '.join(cls.config_keys())}), not {_shown(data)}.")
        data = cls.prepare({spelling(str(name)): value for name, value in data.items()})
        for name in data:
            if name not in cls.config_keys():
                raise refusal(f"is not a known key.{cls.hint_for(name)}", name)
        for name, field in cls.model_fields.items():
            if field.is_required() and data.get(spelling(name)) is None:
                raise refusal(f"is missing. {field.description}", spelling(name))
        return data

    @field_validator("*", mode="wrap")
    @classmethod
    def _check_value(cls, value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        field = cls.model_fields[str(info.field_name)]
        if value is None and (isinstance(field.default, dict | list) or _keys_of(field.default)):
            return field.get_default()  # a heading with nothing under it
        try:
            checked = validate(_as_listed(value, _types_in(field.annotation)))
            if not _takes_boolean_for_number(value, field) and _is_within(checked, bounds_of(field)):
                return checked
        except ValidationError as error:
            if any(fault["type"] == _REFUSAL for fault in error.errors()):
                raise
        raise refusal(f"must be {describe(field.annotation, bounds_of(field))}, not {_shown(value)}.")


def _keys_of(block: Any) -> list[str]:
    if dataclasses.is_dataclass(block):
        return [spelling(field.name) for field in dataclasses.fields(block)]
    return block.config_keys() if isinstance(block, Block) else []


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for part in value:
            yield from _leaves(part)
    else:
        yield value


def _types_in(annotation: Any) -> list[Any]:
    return [annotation, *(inner for part in get_args(annotation) for inner in _types_in(part))]


def _as_listed(value: Any, choices: list[Any]) -> Any:
    """One of the words that a key takes, whatever its case."""
    if type(value) is dict:
        return {
            name: _as_listed(part, choices) if isinstance(part, str) else part for name, part in value.items()
        }
    return word if isinstance(value, str) and (word := value.strip().lower()) in choices else value


def _takes_boolean_for_number(value: Any, field: FieldInfo) -> bool:
    types = _types_in(field.annotation)
    wants_number = bool not in types and (int in types or float in types)
    given = list(value.values()) if isinstance(value, dict) else value
    return wants_number and any(isinstance(leaf, bool | np.bool_) for leaf in _leaves(given))


def _is_within(value: Any, bounds: dict[str, float]) -> bool:
    numbers = [leaf for leaf in _leaves(value) if type(leaf) in (int, float)]
    return all(_COMPARISONS[name](number, bound) for name, bound in bounds.items() for number in numbers)


def _shown(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return repr(redacted(masked(value))[:80]) if isinstance(value, str) else reprlib.repr(masked(value))
