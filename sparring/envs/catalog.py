"""From whatever a config gives as `env` to a batch. Gymnasium and the rest load only when they are needed."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from sparring.envs import registered, spiel
from sparring.envs.factories import Wrapper, build, name_of, parameters, resolve, wrap
from sparring.envs.rendering import off_screen
from sparring.errors import InputError, did_you_mean
from sparring.imports import import_module

if TYPE_CHECKING:
    from sparring.envs.protocol import BatchedEnv, Request

Env = str | Callable[..., Any]

BUILT_IN = {
    "connect-four": "sparring.envs.builtin.connect_four:ConnectFour",
    "tic-tac-toe": "sparring.envs.builtin.tic_tac_toe:TicTacToe",
    "spread": "sparring.envs.builtin.spread:Spread",
    "tag": "sparring.envs.builtin.tag:Tag",
    "rock-paper-scissors": "sparring.envs.builtin.matrix_game:MatrixGame",
    "multi-goal": "sparring.envs.builtin.multi_goal:MultiGoal",
    "bandit": "sparring.envs.builtin.bandit:Bandit",
    "gridworld": "sparring.envs.finite.gridworld:Gridworld",
    "deep-sea": "sparring.envs.finite.deep_sea:DeepSea",
    "bit-flip": "sparring.envs.builtin.bit_flip:BitFlip",
}
ORIGINALS = {
    "connect-four": "classic/connect_four-v3",
    "tic-tac-toe": "classic/tictactoe-v3",
    "spread": "mpe/simple_spread",
    "tag": "mpe/simple_tag",
}
"""The environment that each compiled one reimplements. Wrappers need Python objects, so they get this."""

FEWEST_COPIES_FOR_A_NATIVE_VECTOR = 4


def make_env(
    env: Env, env_args: Mapping[str, Any], request: Request, wrappers: Sequence[Wrapper] = ()
) -> BatchedEnv:
    """The batch's own `request.copies` is the true number: a VectorEnv brings its own."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if not isinstance(env, str):
        return _from_factory(env, name_of(env), env_args, request, wrappers)
    if creator := registered.find(env, env_args, partial(_is_known, env)):
        return _from_factory(creator, env, env_args, request, wrappers)
    if wrappers and env in ORIGINALS:
        return _from_registry(ORIGINALS[env], env_args, request, wrappers)
    if env in BUILT_IN:
        return _from_factory(BUILT_IN[env], env, env_args, request, wrappers)
    if env.startswith(spiel.PREFIX):
        from sparring.envs.spiel.batches import make_batch

        return _from_factory(partial(make_batch, env), env, env_args, request, wrappers)
    module, _, name = env.rpartition(":")
    if module and not name.replace(".", "_").isidentifier() and not module.endswith(".py"):
        import_module(module)  # Gymnasium's form, module:Name-v0, for a module that registers the id
        return _from_registry(name, env_args, request, wrappers)
    if module or env.endswith(".py"):
        return _from_factory(env, env, env_args, request, wrappers)
    return _from_registry(env, env_args, request, wrappers)


def _is_known(name: str) -> bool:
    from sparring.envs import registries

    return name in BUILT_IN or registries.is_id(name)


def _from_factory(
    reference: Env, name: str, env_args: Mapping[str, Any], request: Request, wrappers: Sequence[Wrapper]
) -> BatchedEnv:
    from sparring.envs.finite import FiniteEnv, FiniteMDP
    from sparring.envs.protocol import BatchedEnv

    factory = resolve(reference, "env")

    def make(request: Request, **more: Any) -> Any:
        made = build(factory, {**env_args, **more}, name, request)
        return FiniteEnv(request, made) if isinstance(made, FiniteMDP) else made

    first = make(request)
    if not isinstance(first, BatchedEnv):
        return _adapt(first, partial(make, request), request, wrappers, parameters(factory))
    if not wrappers:
        return first
    first.close()
    if len(first.spec.agents) > 1:
        raise InputError(
            f"{name} is a batch of several agents, which wrappers cannot wrap. Change the class instead."
        )

    from sparring.envs.views import GymnasiumView, OneCopy

    def make_view() -> GymnasiumView:
        return GymnasiumView(OneCopy(lambda own: make(replace(own, render=request.render)), request.metrics))

    return _adapt(make_view(), make_view, request, wrappers)


def _from_registry(
    name: str, env_args: Mapping[str, Any], request: Request, wrappers: Sequence[Wrapper]
) -> BatchedEnv:
    from sparring.envs import registries
    from sparring.envs.adapters.copy import ApiViolation

    found = registries.find(name, env_args)
    if found is None:
        hint = did_you_mean(name, [*BUILT_IN, *registries.known_ids()])
        raise InputError(
            f'There is no environment "{name}".'
            + (hint or " Give a name from `sparring list`, a Gymnasium or PettingZoo id, or module:callable.")
            + " A name from register_env must be registered again in each process that uses it."
        )
    native = request.copies >= FEWEST_COPIES_FOR_A_NATIVE_VECTOR and not wrappers and not request.openings[1]

    def make(**more: Any) -> Any:
        return found.make({**env_args, **more}, request.copies if native else None)

    batch = _adapt(make(), make, request, wrappers, found.parameters())
    traits = {**found.traits, "frames": 1, "vectorised": False} if wrappers else found.traits
    batch.spec = replace(batch.spec, **traits)
    if wrappers and batch.spec.clip_rewards and "clip_rewards" not in env_args:
        problem = "Atari is learned from the sign of each reward, also of those that wrappers have changed."
        ApiViolation(
            problem, "Set env_args.clip_rewards to false to keep their size, or else to true."
        ).warn()
    return batch


def _adapt(
    first: Any,
    make: Callable[..., Any],
    request: Request,
    wrappers: Sequence[Wrapper],
    keywords: Sequence[str] = (),
) -> BatchedEnv:
    """`keywords` are those that `make` takes."""
    from sparring.envs.adapters import adapt
    from sparring.envs.adapters.copy import ApiViolation

    if request.render:
        first, make = off_screen(first, make, keywords, request.for_a_person)
    batch = adapt(wrap(first, wrappers), lambda: wrap(make(), wrappers), request)
    if wrappers and batch.spec.symmetries:
        problem = (
            "Its symmetries are not used, since wrappers may change the observations that they apply to."
        )
        ApiViolation(problem, "If they still hold, wrap it in the function that builds it.").warn()
        batch.spec = replace(batch.spec, symmetries=())
    return batch
