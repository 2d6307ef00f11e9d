"""Environments by a name from `ray.tune.register_env`."""

import pickle
import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from sparring.errors import InputError

_being_tried: ContextVar[str | None] = ContextVar("being_tried", default=None)


class _SameEnvironment(Exception):
    """The creator under a name asked Sparring for the environment of that name."""


def creator_of(name: str) -> Callable[..., Any] | None:
    """Nothing can have been registered unless Tune is loaded, so this imports nothing."""
    tune = sys.modules.get("ray.tune.registry")
    if tune is None or not name.isascii():
        return None
    registry, key = tune._global_registry, (tune.ENV_CREATOR, name)
    if sys.modules["ray"].is_initialized():
        return registry.get(*key) if registry.contains(*key) else None
    # Asked now, the registry would connect to any cluster that this process has started.
    return pickle.loads(registry._to_flush[key]) if key in registry._to_flush else None


def find(name: str, env_args: Mapping[str, Any], is_taken: Callable[[], bool]) -> Callable[..., Any] | None:
    """A factory for the registered name. `is_taken` says whether Sparring knows that name too."""
    if _being_tried.get() == name:
        raise _SameEnvironment
    if (creator := creator_of(name)) is None:
        return None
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
