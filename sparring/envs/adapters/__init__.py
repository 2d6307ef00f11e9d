"""Adapters from Gymnasium's, PettingZoo's and RLlib's APIs to the batched protocol."""

import inspect
from collections.abc import Callable
from typing import Any

import gymnasium

from sparring.envs.adapters.aec import AECCopy
from sparring.envs.adapters.batch import CopyBatch
from sparring.envs.adapters.copy import Copy, GymnasiumCopy, only_asserts
from sparring.envs.adapters.multi_agent import ParallelCopy, RLlibCopy
from sparring.envs.adapters.vector import VectorBatch
from sparring.envs.protocol import BatchedEnv, Request
from sparring.errors import InputError
from sparring.introspection import signature


def adapt(first: Any, make: Callable[[], Any], request: Request) -> BatchedEnv:
    """A batch of environments such as `first`, which `make` builds more of."""
    if isinstance(first, gymnasium.vector.VectorEnv):
        return VectorBatch(first, request)
    kind = _copy_class(first)
    if inspect.ismethod(first.reset) and not _takes_a_seed(first.reset):
        raise InputError(
            "The environment's reset takes no seed. Define it as reset(self, seed=None, options=None)."
        )
    return CopyBatch(kind(_without_assertions(first)), lambda: kind(_without_assertions(make())), request)


def _takes_a_seed(reset: Callable[..., Any]) -> bool:
    return any(p.name == "seed" or p.kind == p.VAR_KEYWORD for p in signature(reset).parameters.values())


def _copy_class(env: Any) -> type[Copy]:
    """Chosen by duck typing, since environments do not always inherit, and importing RLlib takes seconds."""
    if isinstance(env, type) or not (hasattr(env, "reset") and hasattr(env, "step")):
        raise InputError(
            "env must build a Gymnasium Env or VectorEnv, a PettingZoo AEC or parallel environment, "
            f"an RLlib MultiAgentEnv or a BatchedEnv, but it returned {env!r:.80}."
        )
    if isinstance(env, gymnasium.Env):
        return RLlibCopy if hasattr(env.unwrapped, "with_agent_groups") else GymnasiumCopy
    if hasattr(env, "observe") and hasattr(env, "last"):
        return AECCopy
    by_agent = hasattr(env, "possible_agents") or callable(getattr(env, "observation_space", None))
    return ParallelCopy if by_agent else GymnasiumCopy


def _without_assertions(env: Any) -> Any:
    while only_asserts(env):
        env = env.env
    if type(env).__name__ == "aec_to_parallel_wrapper":
        env.aec_env = _without_assertions(env.aec_env)
    return env
