"""Work out an environment's spec. Spaces do not say where masks come from, so a copy plays a few moves."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.envs.adapters.copy import Agent, Breach, Copy, Turn, is_from_a_library, layers, own_attribute
from sparring.envs.adapters.declarations import apply_declarations, declarations
from sparring.envs.adapters.masks import Ask, MaskAttribute, MaskReader
from sparring.envs.adapters.rows import describe_space
from sparring.envs.masks import OTHER_KEYS, Found
from sparring.envs.protocol import MASK_KEY, EnvSpec, Group, MaskSource
from sparring.envs.random_play import random_rows
from sparring.envs.spaces import UNBOUNDED, ActionLayout, ObservationLayout, Space
from sparring.envs.spaces.observations import exact_for
from sparring.errors import InputError

FEWEST_MOVES, MOST_MOVES = 4, 64

MASK_OUTSIDE_SPACE = Breach(
    f'Observations hold an "{MASK_KEY}" that the observation space lacks.',
    f'Make the space Dict({{"observation": ..., "{MASK_KEY}": MultiBinary(actions)}}).',
)
STATE_OF_A_WRAPPER = Breach(
    "Only a wrapper has state(), which is not used: team algorithms get the joined observations.",
    "Define state() on the environment itself as well.",
)


class Probed(NamedTuple):
    spec: EnvSpec
    agents: list[Agent]
    """Their own ids, by seat."""
    readers: list[MaskReader]


class Sighting:
    """What is known of the agents that have one pair of spaces."""

    def __init__(self, observation: Space, action: Space) -> None:
        self.observation, self.actions = observation, ActionLayout(action)
        self.readers: dict[int, MaskReader] = {}
        """By seat."""
        self.mask: MaskSource | None = None
        self.mask_by_key = False
        self.mask_in_space = MASK_KEY in observation.keys
        if self.mask_in_space and self.actions.mask_width:
            self.mask = "observation"
        self.mask_outside_space = False
        self._unused_masks: dict[str, None] = {}
        self._unused_keys: dict[str, None] = {}

    @property
    def settled(self) -> bool:
        return self.mask is not None or not self.actions.mask_width

    def see(self, seat: int, observation: Any, info: Any, ask: Ask | None) -> Found | None:
        reader = self.readers[seat]
        found = reader.find(observation, info, ask)
        if found:
            self.mask_by_key |= _holds_a_dict(found[1])
            if not self.mask:
                self._adopt(found, observation)
        elif not self.mask:
            self.look_for_unused_masks({"observation": observation, "info": info})
        # Many environments declare float32, and return float64 or Python's numbers.
        self.observation = exact_for(self.observation, observation)
        self._unused_keys |= dict.fromkeys(_keys_outside(self.observation, observation, "observation"))
        return found

    def look_for_unused_masks(self, holders: Mapping[str, Any]) -> None:
        self._unused_masks |= dict.fromkeys(next(iter(self.readers.values())).unused(holders))

    def look_for_unused_attributes(self, env: Any) -> None:
        if not self.mask:
            self._unused_masks |= dict.fromkeys(next(iter(self.readers.values())).unused_attributes(env))

    def _adopt(self, found: Found, observation: Any) -> None:
        self.mask = found[0]
        self.mask_outside_space = self.mask == "observation" and MASK_KEY in observation
        if self.mask_outside_space and self.observation.kind != "Dict" and len(observation) == 2:
            # As in PettingZoo's tutorial, the space describes only what lies beside the mask.
            self.observation = Space.dict_of(
                {key: self.observation for key in observation if key != MASK_KEY}
            )

    def conclude(self, declared: Mapping[str, Any]) -> Group:
        """Tells the readers what to expect, and the user what is not used."""
        space, mask = self.observation, self.mask
        if mask and self.mask_in_space and len(space.keys) > 1:
            space = Space.dict_of(
                {k: part for k, part in zip(space.keys, space.parts, strict=True) if k != MASK_KEY}
            )
        if not mask and self.actions.mask_width and (promised := declared.get(MASK_KEY)):
            mask = "observation" if promised == "observation" and space.kind == "Dict" else "info"
        for reader in self.readers.values():
            reader.source = mask
        if not self.mask:
            reader.warn_of(self._unused_masks)
        if unseen := [place for place in self._unused_keys if place not in self._unused_masks]:
            problem = f"The policy does not see {', '.join(unseen)}, which the observation space lacks."
            Breach(problem, "Add it to the space, or move it to the info.").warn()
        return Group(tuple(self.readers), space, self.actions.space, mask, self.mask_by_key)


def _holds_a_dict(mask: Any) -> bool:
    return isinstance(mask, Mapping) or (isinstance(mask, tuple) and any(map(_holds_a_dict, mask)))


def _keys_outside(space: Space, value: Any, path: str) -> Iterator[str]:
    parts = dict(enumerate(value)) if isinstance(value, tuple | list) else value
    known = dict(zip(space.keys, space.parts, strict=True))
    for key, part in parts.items() if space.nested and isinstance(parts, Mapping) else ():
        if key in known:
            yield from _keys_outside(known[key], part, f"{path}[{key!r}]")
        elif key not in (MASK_KEY, *OTHER_KEYS):
            yield f"{path}[{key!r}]"


class Sightings:
    """The sighting of each seat, from its Gymnasium spaces."""

    def __init__(
        self, env: Any, spaces: Mapping[Agent, tuple[Any, Any]], attribute: MaskAttribute | None
    ) -> None:
        self._declared, self._names = declarations(env), tuple(map(str, spaces))
        self.by_seat: list[Sighting] = []
        self.readers: list[MaskReader] = []
        by_spaces: dict[tuple[Space, Space], Sighting] = {}
        for seat, (agent, own) in enumerate(spaces.items()):
            observation, action = _describe_spaces(*own, agent)
            pair = observation.in_row_order(), action.in_row_order()
            if pair not in by_spaces:
                by_spaces[pair] = Sighting(*pair)
                _check_precision(action)
            reader = MaskReader(ActionLayout(pair[1], action), attribute, looks_for_masks(env))
            by_spaces[pair].readers[seat] = reader
            self.by_seat.append(by_spaces[pair])
            self.readers.append(reader)

    def spec(self, state: Space | None = None) -> EnvSpec:
        groups = tuple(sighting.conclude(self._declared) for sighting in dict.fromkeys(self.by_seat))
        own = tuple(reader.layout.own for reader in self.readers)
        has_parts = any(len(space.leaves) > 1 for space in own)
        spec = EnvSpec(self._names, groups, state, own_actions=own if has_parts else ())
        return apply_declarations(spec, self._declared)


def looks_for_masks(env: Any) -> bool:
    """Whether anything but an `action_mask` in the observation or the info may be a mask."""
    return declarations(env).get(MASK_KEY) is not False


def _describe_spaces(observation: Any, action: Any, agent: Agent) -> tuple[Space, Space]:
    spaces = (
        describe_space(observation, f'observation space of agent "{agent}"'),
        describe_space(action, f'action space of agent "{agent}"'),
    )
    if not all(space.size for space in spaces):
        raise InputError(
            f'Agent "{agent}" has an empty space. Where there is nothing to see, use Discrete(1).'
        )
    return spaces


def _check_precision(action: Space) -> None:
    """A policy chooses a Box's numbers as float32."""
    for _, leaf in action.leaves:
        if leaf.kind != "Box" or leaf.dtype in ("float16", "float32"):
            continue
        low, high = (bound[np.abs(leaf.bounds).max(0) < UNBOUNDED] for bound in leaf.bounds)
        gaps = np.spacing(np.maximum(-low, high).astype(np.float32)) / 2
        finest = (high - low) / 10_000 if np.dtype(leaf.dtype).kind == "f" else 1
        if ((gaps > finest) & (high > low)).any():
            problem = f"Actions in {leaf} are chosen as float32, in steps of up to {2 * gaps.max():g}."
            Breach(problem, "Use a Box around 0 with smaller bounds, and scale it in step.").warn()


def asks_of(env: Any, agents: Sequence[Agent], readers: Sequence[MaskReader]) -> list[Ask | None]:
    """By seat. Where there are no choices, there is nothing to ask for."""
    several = agents if len(agents) > 1 or hasattr(env, "possible_agents") else ()
    return [
        reader.attribute.asking(env, agent, several, width)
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
    sightings = Sightings(env, {agent: copy.spaces(agent) for agent in agents}, attribute)
    state = _state_space(copy) if len(agents) > 1 else None
    _watch_for_masks(copy, turn, agents, sightings, np.random.default_rng(seed))
    if any(sighting.mask_outside_space for sighting in sightings.by_seat):
        copy.breaches.add(MASK_OUTSIDE_SPACE)
    return Probed(sightings.spec(state), agents, sightings.readers)


def _watch_for_masks(
    copy: Copy, turn: Turn, agents: list[Agent], sightings: Sightings, rng: np.random.Generator
) -> None:
    """At anything amiss it just stops: the real run meets the same fault, and names it."""
    seats, asks = {a: seat for seat, a in enumerate(agents)}, asks_of(copy.env, agents, sightings.readers)
    unseen = set(sightings.by_seat)
    for move in range(MOST_MOVES):
        if not turn.acting or not turn.acting.keys() <= seats.keys():
            break
        found, common = {}, {key: part for key, part in turn.infos.items() if key not in seats}
        for agent, observation in turn.acting.items():
            sighting = sightings.by_seat[seat := seats[agent]]
            found[agent] = sighting.see(seat, observation, turn.infos.get(agent), asks[seat])
            unseen.discard(sighting)
        for sighting in dict.fromkeys(sightings.by_seat):
            sighting.look_for_unused_masks({"infos": common})
            sighting.look_for_unused_attributes(copy.env)
        unsettled = {sighting for sighting in sightings.by_seat if not sighting.settled}
        if not (unsettled if move < FEWEST_MOVES else unsettled & unseen):
            break
        try:
            actions = {a: _random_action(sightings.readers[seats[a]].layout, found[a], rng) for a in found}
        except (TypeError, ValueError):
            break
        turn = copy.step(actions)
    for source in ("info", "method"):
        if any(sighting.mask == source for sighting in sightings.by_seat):
            for sighting in (sighting for sighting in unseen if not sighting.settled):
                sighting.mask = source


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
        copy.warn(Breach(problem, "Return a value of self.state_space from state()."))
        return None
    return None if state is None else space
