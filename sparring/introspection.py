"""Looking at the user's code, whose annotations may use names that only a type checker knows."""

import inspect
from collections.abc import Callable
from typing import Any


def signature(function: Callable[..., Any]) -> inspect.Signature:
    return _or_as_text(inspect.signature, function, "annotation_format")


def own_annotations(kind: type) -> dict[str, Any]:
    return _or_as_text(inspect.get_annotations, kind, "format")


def _or_as_text[Found](look: Callable[..., Found], code: Any, option: str) -> Found:
    try:
        return look(code)
    except NameError:
        from annotationlib import Format  # an older Python has neither this module nor this error

        return look(code, **{option: Format.STRING})
