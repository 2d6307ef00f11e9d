"""Sparring: fast multi-agent reinforcement learning and self-play on RLlib.

Each function imports what it needs when it is called, so that `import sparring` is instant.
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Iterable
from functools import wraps
from types import ModuleType
from typing import TYPE_CHECKING, Any

from sparring.caches import use_writable_caches
from sparring.errors import EnvError, InputError, StorageError

if TYPE_CHECKING:
    from ray.rllib.algorithms import AlgorithmConfig

    from sparring import envs
    from sparring.platform.config import Source
    from sparring.platform.training import Run
    from sparring.platform.training.solving import Solved
    from sparring.policies.policy import Policy

__all__ = [
    "EnvError",
    "InputError",
    "StorageError",
    "compose",
    "envs",
    "load",
    "resume",
    "rllib_config",
    "solve",
    "train",
]

use_writable_caches()

OnIteration = Callable[[dict[str, Any]], None]


def _isolated[**Parameters, Result](function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Leaves the caller's generators and other process-wide settings as they were."""

    @wraps(function)
    def call(*arguments: Parameters.args, **keys: Parameters.kwargs) -> Result:
        from sparring.isolation import Isolation

        with Isolation().entered() as isolation:
            if callable(callback := keys.get("on_iteration")):
                keys["on_iteration"] = isolation.outside(callback)
            return function(*arguments, **keys)

    return call


@_isolated
def train(source: Source = None, /, *, on_iteration: OnIteration | None = None, **keys: Any) -> Run:
    """Train from a recipe, a YAML file or a mapping, with `keys` of the config on top."""
    from sparring.platform.config import load_config
    from sparring.platform.config.credentials import redacting_errors
    from sparring.platform.tracking import head_start

    config = load_config(source, keys)
    with head_start(config), redacting_errors():
        from sparring.platform import training

        return training.train(config, on_iteration)


@_isolated
def resume(run: str | os.PathLike[str], /, *, on_iteration: OnIteration | None = None, **keys: Any) -> Run:
    """Go on from the run's newest checkpoint, with `keys` of its config changed."""
    from sparring.platform import training
    from sparring.platform.config.credentials import redacting_errors

    with redacting_errors():
        return training.resume(os.fspath(run), keys, on_iteration)


@_isolated
def load(run: str | os.PathLike[str], *, trust: bool = False, search: int | None = None) -> Policy:
    """The policy of RUN, RUN@best, RUN@STEP or runs:/ID.

    `trust` allows importing the network or head class that it names. With `search`, it makes that many
    simulations of a tree search before each move.
    """
    from sparring.isolation import lasting
    from sparring.platform.loading import locate_policy
    from sparring.platform.runs.folder import CONFIG

    folder, config, _ = locate_policy(run)
    from sparring.policies.files import load_policy

    with lasting():  # the user's network may import more from its folder as it acts
        policy = load_policy(folder, trust, search)
    if config:
        policy.attachments[CONFIG] = config.decode(errors="replace")
    return policy


@_isolated
def compose(policies: Iterable[Policy | str | os.PathLike[str]]) -> Policy:
    """Soft Q policies, or their runs, as one that acts on the mean of their Q functions."""
    from sparring.policies.algorithms.q_learning import composition
    from sparring.policies.policy import Policy

    if isinstance(policies, str) or not isinstance(policies, Iterable):
        raise InputError("compose takes a list, as in compose([first, second]).")
    return composition.compose([each if isinstance(each, Policy) else load(each) for each in policies])


@_isolated
def solve(
    env: str | Callable[..., Any],
    /,
    *,
    method: str = "value-iteration",
    gamma: float = 0.99,
    temperature: float = 0.0,
    **keys: Any,
) -> Solved:
    """The exact values and best policy of an environment that has a table `P` or is a FiniteMDP."""
    from sparring.platform.config import load_config

    algorithm = {"name": "model-based", "gamma": gamma, "temperature": temperature}
    config = load_config({"env": env, "algorithm": algorithm}, keys)
    from sparring.platform.training import solving

    return solving.solve(config, method)


@_isolated
def rllib_config(source: Source = None, /, **keys: Any) -> AlgorithmConfig:
    """The config as RLlib's own, to call `build_algo()` on or to hand to Tune."""
    from sparring.platform.config import load_config

    config = load_config(source, keys)
    from sparring.platform import rllib

    return rllib.rllib_config(config)


def __getattr__(name: str) -> ModuleType:
    if name == "envs":
        return importlib.import_module("sparring.envs")
    raise AttributeError(f"module 'sparring' has no attribute {name!r}")
