"""Work out an environment's spec. Spaces do not say where masks come from, so a copy plays a few moves."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.envs.adapters.copy import Agent, Breach, Copy, Turn, own_attribute
from sparring.envs.adapters.declarations import apply_declarations, declarations
from sparring.envs.adapters.rows import MaskSource, describe_space, find_mask
from sparring.envs.protocol import MASK_KEY, EnvSpec, Group
from sparring.envs.random_play import random_rows
from sparring.envs.spaces import ActionLayout, ObservationLayout, Space
from sparring.errors import InputError

FEWEST_MOVES, MOST_MOVES = 4, 64

MASK_OUTSIDE_SPACE = Breach(
    f'Observations hold an "{MASK_KEY}" that the observation space lacks.',
    f'Make the space Dict({{"observation": ..., "{MASK_KEY}": MultiBinary(actions)}}).',
)


class Sighting:
    """What is known of the agents that have one pair of spaces."""

    def __init__(self, observation: Space, action: Space) -> None:
        self.observation, self.actions = observation, ActionLayout(action)
        self.seats: list[int] = []
        self.mask: MaskSource | None = None
        self.mask_in_space = MASK_KEY in observation.keys
        if self.mask_in_space and self.actions.mask_width:
            self.mask = "observation"
        self.settled = self.mask is not None or not self.actions.mask_width

    def see(self, observation: Any, info: Any) -> None:
        found = find_mask(observation, info)
        if not found or self.mask or not self.actions.mask_width:
            return
        self.mask, self.settled = found[0], True
        if self.mask == "observation" and self.observation.kind != "Dict" and len(observation) == 2:
            # As in PettingZoo's tutorial, the space describes only what lies beside the mask.
            self.observation = Space.dict_of(
                {key: self.observation for key in observation if key != MASK_KEY}
            )

    def group(self, declared: Mapping[str, Any]) -> Group:
        space, mask = self.observation, self.mask
        if mask and self.mask_in_space and len(space.keys) > 1:
            space = Space.dict_of(
                {k: part for k, part in zip(space.keys, space.parts, strict=True) if k != MASK_KEY}
            )
        if not mask and self.actions.mask_width and declared.get(MASK_KEY) == "info":
            mask = "info"
        return Group(tuple(self.seats), space, self.actions.space, mask)


def describe_spaces(observation: Any, action: Any, agent: Agent) -> tuple[Space, Space]:
    spaces = (
        describe_space(observation, f'observation space of agent "{agent}"'),
        describe_space(action, f'action space of agent "{agent}"'),
    )
    if not all(space.size for space in spaces):
        raise InputError(
            f'Agent "{agent}" has an empty space. Where there is nothing to see, use Discrete(1).'
        )
    return spaces


def probe(copy: Copy, seed: int) -> tuple[EnvSpec, list[Agent]]:
    """The spec, and the agents' own ids by seat."""
    turn = copy.reset(seed)
    agents = copy.agents(turn)
    names = tuple(map(str, agents))
    if not names or len(set(names)) < len(names):
        raise InputError(f"An environment needs agents whose ids differ as text, but this one has {agents}.")

    by_spaces: dict[tuple[Space, Space], Sighting] = {}
    sightings: dict[Agent, Sighting] = {}
    for seat, agent in enumerate(agents):
        spaces = describe_spaces(*copy.spaces(agent), agent)
        if spaces not in by_spaces:
            by_spaces[spaces] = Sighting(*spaces)
        sightings[agent] = by_spaces[spaces]
        sightings[agent].seats.append(seat)

    state = _state_space(copy) if len(agents) > 1 else None
    _watch_for_masks(copy, turn, sightings, np.random.default_rng(seed))
    if any(s.mask == "observation" and not s.mask_in_space for s in by_spaces.values()):
        copy.breaches.add(MASK_OUTSIDE_SPACE)
    declared = declarations(copy.env)
    groups = tuple(sighting.group(declared) for sighting in by_spaces.values())
    return apply_declarations(EnvSpec(names, groups, state), declared), agents


def _watch_for_masks(
    copy: Copy, turn: Turn, sightings: dict[Agent, Sighting], rng: np.random.Generator
) -> None:
    """At anything amiss it just stops: the real run meets the same fault, and names it."""
    unseen = set(sightings.values())
    for move in range(MOST_MOVES):
        if not turn.acting or not turn.acting.keys() <= sightings.keys():
            break
        for agent, observation in turn.acting.items():
            sightings[agent].see(observation, turn.infos.get(agent))
            unseen.discard(sightings[agent])
        unsettled = {sighting for sighting in sightings.values() if not sighting.settled}
        if not (unsettled if move < FEWEST_MOVES else unsettled & unseen):
            break
        try:
            actions = {
                agent: _random_action(
                    sightings[agent].actions, find_mask(observation, turn.infos.get(agent)), rng
                )
                for agent, observation in turn.acting.items()
            }
        except (TypeError, ValueError):
            break
        turn = copy.step(actions)
    if any(sighting.mask == "info" for sighting in sightings.values()):
        for sighting in unseen:
            if not sighting.settled:
                sighting.mask = "info"


def _random_action(
    layout: ActionLayout, found: tuple[MaskSource, Any] | None, rng: np.random.Generator
) -> Any:
    mask = layout.pack_mask(found[1]) if found and layout.mask_width else np.ones(layout.mask_width, bool)
    if mask.size and not mask.any():
        raise ValueError("no action is legal")
    return layout.unpack(random_rows(layout, mask, rng))


def _state_space(copy: Copy) -> Space | None:
    """Most algorithms need no state, so a faulty one stops nothing."""
    if not callable(own_attribute(copy.unwrapped, "state")):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            state = copy.env.state()
        if (declared := getattr(copy.env, "state_space", None)) is None:
            image = np.asarray(state).dtype == np.uint8
            low, high, dtype = (0, 255, "uint8") if image else (-np.inf, np.inf, "float32")
            space = Space.box(low, high, np.shape(state), dtype)
        else:
            space = describe_space(declared, "state space")
        ObservationLayout(space).pack_many([state])
    except NotImplementedError:
        return None
    except Exception as error:
        problem = f"state() is unusable ({error!r}), so team algorithms get the joined observations."
        copy.breaches.add(Breach(problem, "Return a value of self.state_space from state()."))
        return None
    return None if state is None else space
