"""Call what builds or wraps an environment, telling wrong arguments from a fault in its code."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from sparring.errors import InputError, did_you_mean
from sparring.imports import import_object
from sparring.introspection import signature

Wrapper = str | Callable[..., Any] | Mapping[Any, Any]

_CONFIG_PARAMETERS = (["config"], ["env_config"])


def resolve(reference: Any, what: str) -> Callable[..., Any]:
    found = import_object(reference) if isinstance(reference, str) else reference
    if not callable(found):
        raise InputError(
            f"{what} must be a function or a class that can be called for each copy, not {found!r:.80}."
        )
    return found


def parameters(function: Callable[..., Any]) -> list[str]:
    try:
        every = signature(function).parameters.values()
    except ValueError:  # compiled code has no signature
        return []
    return [p.name for p in every if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def call(function: Callable[..., Any], arguments: Mapping[str, Any], what: str, known: Iterable[str]) -> Any:
    """`known` are the names that it is meant to take. Any other may be passed on, and refused further in."""
    try:
        return function(**arguments)
    except TypeError as error:
        known = list(known)
        unexpected = re.search(r"unexpected keyword argument '(.+?)'", str(error))
        if unexpected and unexpected[1] in arguments and unexpected[1] not in known:
            hint = did_you_mean(unexpected[1], known) or (f" It takes: {', '.join(known)}." if known else "")
            raise InputError(f'{what} takes no argument "{unexpected[1]}".{hint}') from None
        never_entered = error.__traceback__ is not None and error.__traceback__.tb_next is None
        if never_entered:
            raise InputError(
                f"{what} cannot be called with {sorted(arguments) or 'no arguments'}: {error}."
            ) from None
        raise


def build(factory: Callable[..., Any], env_args: Mapping[str, Any], name: str, request: Any) -> Any:
    known = parameters(factory)
    if known in _CONFIG_PARAMETERS and known[0] not in env_args:
        # RLlib's convention: one dict of settings.
        required = signature(factory).parameters[known[0]].default is inspect.Parameter.empty
        env_args = {known[0]: dict(env_args)} if env_args or required else {}
    if "request" in known:
        known.remove("request")
        factory = partial(factory, request=request)
    return call(factory, env_args, f"The environment {name}", known)


def wrap(env: Any, wrappers: Iterable[Wrapper]) -> Any:
    for wrapper in wrappers:
        reference, arguments = wrapper, None
        if isinstance(wrapper, Mapping):
            if len(wrapper) != 1 or not isinstance(next(iter(wrapper.values())), Mapping | None):
                raise InputError(
                    "A wrapper is module:callable or {module:callable: {arguments}}, "
                    f"not a table with the keys {list(wrapper)}."
                )
            ((reference, arguments),) = wrapper.items()
        function, what = resolve(reference, "A wrapper"), f"The wrapper {name_of(reference)}"
        env = call(partial(function, env), arguments or {}, what, parameters(function)[1:])
        if env is None:
            raise InputError(f"{what} returned None. It must return the wrapped environment.")
    return env


def name_of(reference: Any) -> str:
    return reference if isinstance(reference, str) else getattr(reference, "__name__", repr(reference))
