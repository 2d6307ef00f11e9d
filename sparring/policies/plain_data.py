"""Python values as plain data that brings them back with their types, and imports nothing to do so."""

from __future__ import annotations

import base64
import math
import re
import zlib
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from sparring.errors import InputError
from sparring.imports import CodeName

MARKER = re.compile(r"<(unsaved .*|secret( in .*)?)>", re.DOTALL)
_LONGEST_LISTED_ARRAY = 1000
_MAX_PACKED_BYTES, _MAX_ARRAY_BYTES = 2**19, 2**25
"""Each checkpoint writes the config, so larger values are asked for again."""
_KEY_TYPES = (str, int, bool, type(None))


class Withheld(str):
    """The marker that is saved in place of a secret, or of an object that text cannot hold."""


class Private:
    """An argument that is saved as `shown`: with markers for its secrets, and variables by their names."""

    _values: ClassVar[dict[tuple[str, str], Any]] = {}
    """Those that this process was given, for the policies that it reads back."""

    def __init__(self, name: str, shown: Any, *value: Any) -> None:
        self.name, self.shown, key = name, shown, (name, repr(shown))
        if value:
            self._values[key] = value[0]
        self.is_known, self.value = key in self._values, self._values.get(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return Private, (self.name, self.shown, *[self.value] * self.is_known)

    def __repr__(self) -> str:
        return repr(self.shown)


def is_typed(value: Any) -> bool:
    """Whether it is a value in the form {py/tuple: [2, 1]}, and not a table of keys."""
    return type(value) is dict and len(value) == 1 and str(next(iter(value))).startswith("py/")


def encode(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, float):
        return value
    if kind is Withheld:
        return str(value)
    if kind is Private:
        return encode(value.shown)
    if kind is CodeName:
        return {"py/code": str(value)}
    if kind is str:
        return {"py/str": value} if MARKER.fullmatch(value) else value
    if kind is list:
        return [encode(part) for part in value]
    if kind is tuple:
        return {"py/tuple": encode(list(value))}
    if kind in (set, frozenset):
        members = sorted(encode(list(value)), key=repr)
        return {f"py/{kind.__name__}": members} if is_whole(members) else _unsaved(value)
    if kind in (dict, OrderedDict):
        return _encode_table(value)
    if kind is np.ndarray or (isinstance(value, np.generic) and kind.__module__ == "numpy"):
        return _encode_array(value)
    if kind is bytes and len(value) <= _MAX_PACKED_BYTES:
        return {"py/bytes": base64.b64encode(value).decode()}
    if kind is complex:
        return {"py/complex": [value.real, value.imag]}
    if kind is range:
        return {"py/range": [value.start, value.stop, value.step]}
    return {"py/path": str(value)} if kind is type(Path()) else _unsaved(value)


def decode(data: Any, markers: bool = True, path: tuple[Any, ...] = ()) -> Any:
    """Without `markers`, text is only ever text."""
    if markers and type(data) is str and MARKER.fullmatch(data):
        return Withheld(data)
    if is_typed(data) and (kind := next(iter(data))) in _DECODERS:
        is_plain = kind in ("py/str", "py/path", *_ARRAYS)
        content = data[kind] if is_plain else decode(data[kind], markers, path)
        try:
            return _DECODERS[kind](content)
        except (TypeError, ValueError, OverflowError, zlib.error) as error:
            key = ".".join(map(str, path)) or "A value"
            raise InputError(f"{key} is not a valid {kind}: {error}.") from None
    if type(data) not in (dict, OrderedDict, list, tuple):
        return data
    old = dict(data.items() if isinstance(data, dict) else enumerate(data))
    new = {name: decode(part, markers, (*path, name)) for name, part in old.items()}
    if all(new[name] is part for name, part in old.items()):
        return data  # the same object, which the user may share with their code
    return type(data)(new if isinstance(data, dict) else new.values())


def _unsaved(value: Any, detail: str = "") -> str:
    return f"<unsaved {type(value).__name__}{detail}>"


def is_whole(data: Any) -> bool:
    if isinstance(data, dict):
        return "py/str" in data or all(map(is_whole, data.values()))
    if isinstance(data, list):
        return all(map(is_whole, data))
    return not (isinstance(data, str) and MARKER.fullmatch(data))


def _encode_table(table: dict[Any, Any]) -> Any:
    names, parts = encode(list(table)), encode(list(table.values()))
    if not is_whole(names):
        return _unsaved(table)
    if type(table) is dict and not is_typed(table) and all(type(name) in _KEY_TYPES for name in names):
        return dict(zip(names, parts, strict=True))
    return {f"py/{type(table).__name__}": [list(pair) for pair in zip(names, parts, strict=True)]}


def _encode_array(array: Any) -> Any:
    dtype = array.dtype
    if dtype.kind not in "biufcUSmM" or array.nbytes > _MAX_ARRAY_BYTES:
        return _unsaved(array)
    is_listed = dtype.kind == "U" or (dtype.kind in "biuf" and dtype.itemsize <= 8)
    content: dict[str, Any] = {"dtype": str(dtype), "shape": list(array.shape)}
    if is_listed and array.size <= _LONGEST_LISTED_ARRAY:
        content["values"] = array.tolist()
    elif len(packed := zlib.compress(array.tobytes())) <= _MAX_PACKED_BYTES:
        content["zlib"] = base64.b64encode(packed).decode()
    else:
        return _unsaved(array, f" {zlib.crc32(packed):08x}")
    return {"py/array" if isinstance(array, np.ndarray) else "py/scalar": content}


def _decode_array(dtype: Any = None, shape: Any = None, values: Any = None, **packed: str) -> np.ndarray:
    if packed.keys() != {"zlib"}:
        array = np.array(values, dtype, **packed)  # type: ignore[call-overload]
    else:
        size = min(math.prod(shape) * np.dtype(dtype).itemsize, _MAX_ARRAY_BYTES)
        content = zlib.decompressobj().decompress(base64.b64decode(packed["zlib"]), size)
        array = np.frombuffer(content, dtype).copy()
    if array.dtype.hasobject:
        raise ValueError("it must hold numbers or text")
    return array if shape is None else array.reshape(shape)


_ARRAYS: dict[str, Callable[[Any], Any]] = {
    "py/array": lambda content: _decode_array(**content),
    "py/scalar": lambda content: _decode_array(**content)[()],
}
_DECODERS: dict[str, Callable[[Any], Any]] = {
    **{f"py/{kind.__name__}": kind for kind in (str, tuple, set, frozenset, dict, OrderedDict)},
    **_ARRAYS,
    "py/bytes": base64.b64decode,
    "py/complex": lambda parts: complex(*parts),
    "py/range": lambda parts: range(*parts),
    "py/path": Path,
    "py/code": CodeName,
}
