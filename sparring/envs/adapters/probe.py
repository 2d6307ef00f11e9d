"""Infers an environment's spec. Spaces do not say where masks come from, so a copy plays a few moves."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.envs.adapters.copy import (
    Agent,
    ApiViolation,
    Copy,
    Turn,
    is_from_a_library,
    layers,
    own_attribute,
)
from sparring.envs.adapters.masks import MaskAttribute, MaskGetter, MaskReader, looks_for_masks
from sparring.envs.adapters.rows import describe_space
from sparring.envs.adapters.spec_builder import SpecBuilder
from sparring.envs.masks import Found
from sparring.envs.protocol import MASK_KEY, EnvSpec
from sparring.envs.random_play import random_rows
from sparring.envs.spaces import ActionLayout, ObservationLayout, Space
from sparring.envs.spaces.observations import exact_for
from sparring.errors import InputError

FEWEST_MOVES, MOST_MOVES = 4, 64

MASK_OUTSIDE_SPACE = ApiViolation(
    f'Observations hold an "{MASK_KEY}" that the observation space lacks.',
    f'Make the space Dict({{"observation": ..., "{MASK_KEY}": MultiBinary(actions)}}).',
)
STATE_OF_A_WRAPPER = ApiViolation(
    "Only a wrapper has state(), which is not used: team algorithms get the joined observations.",
    "Define state() on the environment itself as well.",
)


class Probed(NamedTuple):
    spec: EnvSpec
    agents: list[Agent]
    """Their own ids, by seat."""
    readers: list[MaskReader]


def mask_getters_of(
    env: Any, agents: Sequence[Agent], readers: Sequence[MaskReader]
) -> list[MaskGetter | None]:
    """By seat. None where the actions are not discrete, and so have no mask."""
    several = agents if len(agents) > 1 or hasattr(env, "possible_agents") else ()
    return [
        reader.attribute.getter(env, agent, several, width)
        if reader.attribute and (width := reader.layout.mask_width)
        else None
        for agent, reader in zip(agents, readers, strict=True)
    ]


def probe(copy: Copy, seed: int) -> Probed:
    turn, env = copy.reset(seed), copy.env
    agents = copy.agents(turn)
    if not agents or len(set(map(str, agents))) < len(agents):
        raise InputError(f"An environment needs agents whose ids differ as text, but this one has {agents}.")
    several = len(agents) > 1 or hasattr(env, "possible_agents")
    attribute = MaskAttribute.of(env, several) if looks_for_masks(env) else None
    spec_builder = SpecBuilder(env, {agent: copy.spaces(agent) for agent in agents}, attribute)
    state = _state_space(copy) if len(agents) > 1 else None
    _watch_for_masks(copy, turn, agents, spec_builder, np.random.default_rng(seed))
    if any(group_probe.mask_outside_space for group_probe in spec_builder.by_seat):
        copy.violations.add(MASK_OUTSIDE_SPACE)
    return Probed(spec_builder.spec(state), agents, spec_builder.readers)


def _watch_for_masks(
    copy: Copy, turn: Turn, agents: list[Agent], spec_builder: SpecBuilder, rng: np.random.Generator
) -> None:
    """It stops silently at any error: the real run will hit the same one, and report it."""
    seats, mask_getters = (
        {a: seat for seat, a in enumerate(agents)},
        mask_getters_of(copy.env, agents, spec_builder.readers),
    )
    unseen = set(spec_builder.by_seat)
    for move in range(MOST_MOVES):
        if not turn.acting or not turn.acting.keys() <= seats.keys():
            break
        found, common = {}, {key: part for key, part in turn.infos.items() if key not in seats}
        for agent, observation in turn.acting.items():
            group_probe = spec_builder.by_seat[seat := seats[agent]]
            found[agent] = group_probe.observe(seat, observation, turn.infos.get(agent), mask_getters[seat])
            unseen.discard(group_probe)
        for group_probe in dict.fromkeys(spec_builder.by_seat):
            group_probe.look_for_unused_masks({"infos": common})
            group_probe.look_for_unused_attributes(copy.env)
        unsettled = {group_probe for group_probe in spec_builder.by_seat if not group_probe.settled}
        if not (unsettled if move < FEWEST_MOVES else unsettled & unseen):
            break
        try:
            actions = {a: _random_action(spec_builder.readers[seats[a]].layout, found[a], rng) for a in found}
        except (TypeError, ValueError):
            break
        turn = copy.step(actions)
    for source in ("info", "method"):
        if any(group_probe.mask == source for group_probe in spec_builder.by_seat):
            for group_probe in (group_probe for group_probe in unseen if not group_probe.settled):
                group_probe.mask = source


def _random_action(layout: ActionLayout, found: Found | None, rng: np.random.Generator) -> Any:
    mask = layout.pack_mask(found and found[1])
    if mask.size and not mask.any():
        raise ValueError("no action is legal")
    return layout.unpack(random_rows(layout, mask, rng))


def _state_space(copy: Copy) -> Space | None:
    """Most algorithms need no state, so a faulty one stops nothing."""
    if not callable(own_attribute(copy.unwrapped, "state")):
        own = [getattr(type(layer), "state", None) for layer in layers(copy.env)]
        if any(callable(method) and not is_from_a_library(method) for method in own):
            copy.warn(STATE_OF_A_WRAPPER)
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            state = copy.env.state()
        if (declared := getattr(copy.env, "state_space", None)) is None:
            image = np.asarray(state).dtype == np.uint8
            low, high, dtype = (0, 255, "uint8") if image else (-np.inf, np.inf, "float32")
            space = Space.box(low, high, np.shape(state), dtype)
        else:
            space = describe_space(declared, "state space").in_row_order()
        space = exact_for(space, state)
        ObservationLayout(space).pack_many([state])
    except NotImplementedError:
        return None
    except Exception as error:
        problem = f"state() is unusable ({error!r}), so team algorithms get the joined observations."
        copy.warn(ApiViolation(problem, "Return a value of self.state_space from state()."))
        return None
    return None if state is None else space
