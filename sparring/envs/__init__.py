"""What is played: the batched protocol, adapters in and out, and the built-in environments."""

from collections.abc import Callable
from typing import Any


def rllib_env(env: str | Callable[..., Any], /, *, flatten: bool = True, **env_args: Any) -> Any:
    """Any environment as a Gymnasium Env, or with several agents a MultiAgentEnv, for stock RLlib.

    Pass it to `config.environment`, or return it from a creator given to `register_env`. `flatten`
    gives it the plain spaces that RLlib's default models take; without it, it keeps its own.
    """
    from sparring.envs.rllib import build_for_rllib

    return build_for_rllib(env, env_args, flatten)


def __getattr__(name: str) -> Any:
    if name == "FiniteMDP":
        from sparring.envs.finite import FiniteMDP

        return FiniteMDP
    raise AttributeError(f"module 'sparring.envs' has no attribute {name!r}")
