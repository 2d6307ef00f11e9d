"""Reward shaping, hindsight relabelling (HER) and demonstrations: their checks and their construction."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing

import numpy as np

from sparring.envs.protocol import BatchedEnv, Request
from sparring.errors import InputError
from sparring.imports import import_object
from sparring.platform.config import Config
from sparring.platform.rollout.stages import make_stage
from sparring.policies.algorithms import Algorithm
from sparring.policies.algorithms.presets import PRESETS
from sparring.policies.experience.transitions import Transitions
from sparring.policies.networks import Network
from sparring.policies.spec import PolicySpec
from sparring.policies.wrappers.episodes import demonstrations_for, read_file
from sparring.policies.wrappers.hindsight import Hindsight
from sparring.policies.wrappers.shaping import Shaping

Postprocessor = Callable[[Transitions], Transitions]


def postprocessors(
    config: Config, env: BatchedEnv, policy_spec: PolicySpec, rng: np.random.Generator
) -> list[Postprocessor]:
    """What a runner applies to a policy's transitions before it sends them to the learner."""
    hindsight = [Hindsight(env, policy_spec.observation, rng)] if config.hindsight else []
    return [*hindsight, *_shaping(config, policy_spec)]


def check_wrappers(config: Config, policy_specs: dict[str, PolicySpec]) -> None:
    for policy_spec in policy_specs.values():
        _shaping(config, policy_spec)
        algorithm = policy_spec.algorithm
        if not algorithm.learns_from_rewards and (config.curiosity or config.shaping):
            raise InputError(
                f"{algorithm.name} does not learn from rewards, so it takes no curiosity or shaping."
            )
        if config.hindsight:
            _require_off_policy("hindsight", policy_spec.algorithm)
            with closing(make_stage(config, 0, Request(1, config.seed))) as env:
                Hindsight(env, policy_spec.observation, np.random.default_rng(0))


def load_demonstrations(config: Config, networks: dict[str, Network]) -> dict[str, Transitions]:
    """By policy, for those whose agents appear in the file."""
    arrays, by_policy = read_file(config.demonstrations) if config.demonstrations else None, {}
    for name, network in networks.items():
        policy_spec = network.spec
        clones = not policy_spec.algorithm.learns_from_rewards
        transitions = (
            None if arrays is None else demonstrations_for(network, arrays, needs_outcomes=not clones)
        )
        if transitions is None and clones:
            raise InputError(
                f"{policy_spec.algorithm.name} needs demonstrations=FILE.npz with decisions of "
                f'"{policy_spec.agents[0]}". `sparring record` writes such a file.'
            )
        if transitions is not None:
            if not clones:
                _require_off_policy("demonstrations", policy_spec.algorithm, "bc")
            for shaping in _shaping(config, policy_spec):
                transitions = shaping(transitions)
            by_policy[name] = transitions
    if arrays is not None and not by_policy:
        raise InputError(
            f"demonstrations: {config.demonstrations} holds no decision of an agent that learns here."
        )
    return by_policy


def _shaping(config: Config, policy_spec: PolicySpec) -> list[Postprocessor]:
    if config.shaping is None:
        return []
    potential = import_object(config.shaping) if isinstance(config.shaping, str) else config.shaping
    if not callable(potential):
        raise InputError(f"shaping: {config.shaping} is not a function from an observation to a number.")
    return [Shaping(potential, policy_spec)]


def _require_off_policy(wrapper: str, algorithm: Algorithm, *others: str) -> None:
    if not algorithm.off_policy:
        fitting = [*others, *(name for name, preset in PRESETS.items() if preset.off_policy)]
        raise InputError(
            f"`{wrapper}` needs an algorithm that learns off-policy from single agents' transitions, "
            f"which {algorithm.name} as set here does not. These do: {', '.join(fitting)}."
        )
