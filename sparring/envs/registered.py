"""Environments by a name from `ray.tune.register_env`."""

import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from sparring.errors import InputError

_being_tried: ContextVar[str | None] = ContextVar("being_tried", default=None)


class _SameEnvironment(Exception):
    """The creator under a name asked Sparring for the environment of that name."""


def is_registered(name: str) -> bool:
    """Nothing can have been registered unless Tune is loaded, so this imports nothing."""
    registry = sys.modules.get("ray.tune.registry")
    if registry is None or not name.isascii():
        return False
    return bool(registry._global_registry.contains(registry.ENV_CREATOR, name))


def find(name: str, env_args: Mapping[str, Any], is_taken: Callable[[], bool]) -> Callable[..., Any] | None:
    """A factory for the registered name. `is_taken` says whether Sparring knows that name too."""
    if _being_tried.get() == name:
        raise _SameEnvironment
    if not is_registered(name):
        return None
    from ray.tune.registry import ENV_CREATOR, _global_registry

    creator = _global_registry.get(ENV_CREATOR, name)
    if not is_taken():
        return lambda env_config: creator(env_config)
    # A process without the registration would take the other environment, and say nothing.
    token = _being_tried.set(name)
    try:
        creator(dict(env_args)).close()
    except _SameEnvironment:
        return None
    finally:
        _being_tried.reset(token)
    raise InputError(
        f'"{name}" was given to register_env, but is also the name of a built-in or installed '
        "environment. Register yours under another name."
    )
