"""The config's keys as a JSON schema, by which an editor completes and checks a file."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import NoneType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from sparring.platform.config import Config, Stop
from sparring.platform.config.algorithms import block_for
from sparring.platform.config.block import CLASS_NAME, Block, bounds_of, spelling
from sparring.platform.config.schema import ONE_OR_MORE
from sparring.platform.sweep.search import Domain
from sparring.platform.sweep.spec import SweepSettings
from sparring.policies.algorithms.presets import PRESETS
from sparring.policies.settings import ModelSettings, OwnClass

Schema = dict[str, Any]

_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_GROUPED_DIGITS = {"type": "string", "pattern": r"^-?\d+(_\d+)+$"}
"""Editors take 1_000 for text."""
_PLAIN: dict[Any, Schema] = {
    Any: {},
    bool: {"type": "boolean"},
    str: {"type": ["string", "number"]},
    NoneType: {"type": "null"},
    Callable: {"type": "string"},
    OwnClass: {"type": "string", "pattern": CLASS_NAME},
}


def json_schema() -> Schema:
    """`env` is not required, since an argument or a sweep's tasks may give it."""
    algorithm, model, config = _algorithm(), _block(block_for(ModelSettings)), _block(Config)
    keys = config["properties"] | {"sweep": _block(SweepSettings)}
    tables = {name: _table_in(schema) for name, schema in keys.items()}
    tables |= {"algorithm": _table_in(algorithm), "model": model}
    dotted = {
        f"{name}.{key}": schema
        for name, table in tables.items()
        for key, schema in table.get("properties", {}).items()
    }
    open_ended = [
        name for name, table in tables.items() if table.get("additionalProperties", False) is not False
    ]
    patterns: Schema = {rf"^({'|'.join([*open_ended, 'tracking.tags', 'model.network_args'])})\.": {}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Sparring config",
        "definitions": {
            "algorithm": algorithm,
            "model": model,
            "config": config | {"properties": keys | dotted, "patternProperties": patterns},
        },
        "allOf": [_reference("config")],
        "if": {"propertyNames": {"not": {"pattern": "^metrics"}}},
        "then": {"properties": {"stop": {"propertyNames": {"enum": Stop.config_keys()}}}},
    }


def _algorithm() -> Schema:
    """Any family's keys, and with a name only those of its family."""
    keys: dict[str, list[Schema]] = {}
    rules = []
    for family in dict.fromkeys(map(type, PRESETS.values())):
        own = _block(block_for(family))["properties"]
        for key, schema in own.items():
            keys[key] = [*(other for other in keys.get(key, []) if other != schema), schema]
        names = [name for name, preset in PRESETS.items() if type(preset) is family]
        named = {"properties": {"name": {"enum": names}}, "required": ["name"]}
        rules.append({"if": named, "then": {"propertyNames": {"enum": list(own)}}})
    name, own_name = {"enum": list(PRESETS)}, _PLAIN[OwnClass]
    table = _table({key: _either(schemas) for key, schemas in keys.items()} | {"name": name})
    # The settings of the user's class are not known without importing it.
    own_table = {"type": "object", "properties": {"name": own_name}, "required": ["name"]}
    return _either([name, own_name, table | {"allOf": rules}, own_table])


def _block(block: type[Block]) -> Schema:
    table = _table({spelling(name): _field(name, field) for name, field in block.model_fields.items()})
    if required := [
        name for name, field in block.model_fields.items() if field.is_required() and name != "env"
    ]:
        table["required"] = required
    if block is Stop:
        table["additionalProperties"] = _schema(float, {})
    return _either([table, {"type": "array"}]) if block is Domain else table


def _field(name: str, field: FieldInfo) -> Schema:
    if name in ("algorithm", "model"):
        schema = _either([_reference(name), _PLAIN[NoneType]])
    elif name in ("variants", "tasks"):
        schema = {"type": "object", "additionalProperties": _reference("config")}
    else:
        schema = _schema(field.annotation, bounds_of(field))
    if ONE_OR_MORE in field.metadata:
        schema = _either([schema, schema["items"]])
    return schema | {"description": field.description}


def _schema(annotation: Any, bounds: Mapping[str, float]) -> Schema:
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        return _schema(parts[0], bounds)
    if origin is Union:
        return _either([_schema(part, bounds) for part in parts])
    if origin is Literal:
        return {"enum": list(parts)}
    if origin in (int, float):
        limits = {_BOUNDS[name]: bound for name, bound in bounds.items()}
        return _either([{"type": "integer" if origin is int else "number", **limits}, _GROUPED_DIGITS])
    if origin in (list, tuple):
        length = {"minItems": len(parts), "maxItems": len(parts)} if origin is tuple else {}
        return {"type": "array", "items": _schema(parts[0], bounds), **length}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(parts[1], bounds)}
    if origin in _PLAIN:
        return _PLAIN[origin]
    return _block(origin if issubclass(origin, Block) else block_for(origin))


def _table(properties: Schema) -> Schema:
    """Null is a heading with nothing under it."""
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}


def _table_in(schema: Schema) -> Schema:
    return next((each for each in schema.get("anyOf", [schema]) if "additionalProperties" in each), {})


def _either(schemas: list[Schema]) -> Schema:
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


def _reference(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}
