"""A trained policy, as users call it: observations and actions exactly as the environment has them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch

from sparring.envs.masks import OTHER_KEYS, find_mask
from sparring.envs.protocol import MASK_KEY
from sparring.envs.spaces import ActionLayout
from sparring.envs.spaces.space import of_copy
from sparring.errors import InputError, did_you_mean
from sparring.policies.networks import Network
from sparring.policies.networks.base import Choice, Inputs, Mode, to_numpy
from sparring.policies.networks.exact import InFloat64
from sparring.policies.temperature import Distribution, check_temperature, from_values, tempered

if TYPE_CHECKING:
    from sparring.policies.search.searching import SearchingNetwork


class Policy:
    """Plays every agent that the run trained. Only `act` and `act_batch` advance its memory."""

    def __init__(
        self,
        networks: dict[str, Network],
        seed: int | None = None,
        attachments: Mapping[str, str] | None = None,
    ) -> None:
        """`attachments` are text files, by name, that `save` writes beside it."""
        self.networks, self.attachments = networks, dict(attachments or {})
        self._seats = {
            agent: (network, seat)
            for network in networks.values()
            for seat, agent in enumerate(network.spec.agents)
        }
        self._layouts = {
            agent: network.spec.actions_of(seat) if network.spec.own_actions else network.layout
            for agent, (network, seat) in self._seats.items()
        }
        self._share_an_order = len({layout.own for layout in self._layouts.values()}) == 1
        self._rng = np.random.default_rng(seed)
        self._executors = {network: network.new_executor() for network in networks.values()}
        self._memories: dict[str, np.ndarray] = {}

    @property
    def agents(self) -> list[str]:
        return list(self._seats)

    def network_of(self, agent: Any) -> Network:
        return self._seats[self._name(agent)][0]

    def fork(self, seed: int | None = None) -> Policy:
        """The same weights, with its own memory and random generator: one for each game or thread."""
        fork = Policy(self.networks, seed, self.attachments)
        fork._executors = self._executors
        return fork

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it into a new or empty local folder, which then serves as a RUN."""
        from sparring.policies.files import save_to_new_folder

        save_to_new_folder(Path(path).expanduser(), self)

    def reset(self, games: Sequence[int] | np.ndarray | None = None) -> None:
        """Forget at the start of an episode: everything, or these games of `act_batch`."""
        if games is None:
            self._memories.clear()
            return
        for memory in self._memories.values():
            memory[list(games)] = 0

    def act(
        self,
        observation: Any,
        agent: Any = None,
        mask: Any = None,
        greedy: bool = False,
        *,
        state: Any = None,
        temperature: float | None = None,
    ) -> Any:
        """`state` is the live AEC environment or the OpenSpiel state, on copies of which search plays.

        A higher `temperature` plays weaker and more varied moves, and 0 is greedy.
        """
        network, rows = self._act([observation], agent, _listed(mask), greedy, _listed(state), temperature)
        return network.layout.unpack(rows[0])

    def act_batch(
        self,
        observations: Any,
        agent: Any = None,
        mask: Any = None,
        greedy: bool = False,
        *,
        state: Sequence[Any] | None = None,
        temperature: float | None = None,
    ) -> Any:
        """One action for each of many games. `observations` is a list, or stacked as a vector
        environment stacks them; `mask` and `state` have one for each game. Game i keeps memory i.
        """
        network, rows = self._act(observations, agent, mask, greedy, state, temperature)
        if network.spec.action.kind == "Discrete":
            return rows[:, 0] + int(network.layout.low[0])
        actions = [network.layout.unpack(row) for row in rows]
        return actions if network.spec.action.nested else np.stack(actions)

    @torch.no_grad()
    def probabilities(
        self,
        observation: Any,
        agent: Any = None,
        mask: Any = None,
        *,
        state: Any = None,
        temperature: float | None = None,
    ) -> np.ndarray:
        """What `act` draws from. With several choices: each one's options in turn, as in a mask."""
        name, network, arrays = self._arrays([observation], agent, _listed(mask))
        if temperature is None and network is network.unwrapped:
            with _exactly(network, arrays) as given:
                found = to_numpy(network.probabilities(network.on_device(given)))
        else:
            found = _distribution(network, arrays, _listed(state), temperature).by_option(network.layout)
        probabilities = self._layouts[name].to_own_order(found[0].astype(np.float64))
        # Callers such as numpy's choice want a sum that is exact in double precision.
        return probabilities * (len(network.layout.choices) / probabilities.sum())

    @torch.no_grad()
    def value(self, observation: Any, agent: Any = None, mask: Any = None) -> float:
        network, inputs = self._peek(observation, agent, mask)
        return network.value(inputs).item()

    @torch.no_grad()
    def q_values(
        self, observation: Any, agent: Any = None, mask: Any = None, actions: Any = None
    ) -> np.ndarray:
        """One for each action, -inf where illegal; with an axis for each choice if there are several.

        On a Box, one for each of `actions`: a list or a stack of them, with any leading axes.
        """
        network, inputs = self._peek(observation, agent, mask)
        if actions is not None or network.assesses_given_actions:
            return to_numpy(network.assess_actions(inputs, actions)[0])
        layout = self._layouts[self._name(agent)]
        return to_numpy(network.q_values(inputs)).reshape(layout.choices).transpose(layout.own_choices)

    @torch.no_grad()
    def return_distribution(
        self, observation: Any, agent: Any = None, mask: Any = None, actions: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rising values and their probabilities, each [action, atom]. A scalar head has one atom."""
        network, inputs = self._peek(observation, agent, mask)
        network = network.unwrapped
        if actions is not None or network.assesses_given_actions:
            _, values, weights = network.assess_actions(inputs, actions)
        else:
            layout = self._layouts[self._name(agent)]
            values, weights = (
                each.reshape(*layout.choices, -1).permute(*layout.own_choices, -1).flatten(0, -2)
                for each in network.return_distribution(inputs)
            )
        values, order = values.sort()
        return to_numpy(values), to_numpy(weights.gather(1, order))

    def _act(
        self, observations: Any, agent: Any, masks: Any, greedy: bool, states: Any, temperature: float | None
    ) -> tuple[Network, np.ndarray]:
        name, network, arrays = self._arrays(observations, agent, masks)
        if temperature is not None:
            check_temperature(temperature)
            if greedy and temperature:
                raise InputError("greedy=True means temperature=0. Give only one of them.")
            greedy = not temperature
        if not temperature and network is network.unwrapped:
            return network, self._choose(name, network, arrays, greedy).action
        rows = _distribution(network, arrays, states, temperature).sample(network.layout, self._rng)
        if network.memory_size:
            self._choose(name, network, arrays, True)
        return network, rows

    def _choose(self, name: str, network: Network, arrays: Inputs, greedy: bool) -> Choice:
        """And remember."""
        mode: Mode = "greedy" if greedy else "sample"
        rounding_shows = network.memory_size or (greedy and not network.layout.discrete)
        if rounding_shows and network.needs_float64:
            with _exactly(network, arrays) as given:
                choice = network.act(given, self._rng, mode)
        else:
            choice = network.act(arrays, self._rng, mode, self._executors[network])
        if network.memory_size:
            self._memories[name] = choice.memory.astype(np.float32)
        return choice

    def _peek(self, observation: Any, agent: Any, mask: Any) -> tuple[Network, Inputs]:
        _, network, arrays = self._arrays([observation], agent, _listed(mask))
        return network, network.on_device(arrays)

    def _arrays(self, observations: Any, agent: Any, masks: Any) -> tuple[str, Network, Inputs]:
        name = self._name(agent)
        network, seat = self._seats[name]
        try:
            rows = _rows(network, observations)
            mask_rows = _mask_rows(self._layouts[name], network.spec.masked, observations, masks, len(rows))
        except (TypeError, ValueError) as error:
            raise InputError(f'For agent "{name}", {error}.') from None
        memory = self._memories.get(name)
        if memory is None:
            memory = np.zeros((len(rows), network.memory_size), np.float32)
        elif len(memory) != len(rows):
            raise InputError(
                f"This policy remembers {len(memory)} games, not {len(rows)}. Call reset() or fork()."
            )
        seats = np.array(seat).repeat(len(rows))  # np.full takes a twentieth of a whole `act`
        return name, network, Inputs(rows, mask_rows, seats, memory)

    def _name(self, agent: Any) -> str:
        if agent is None:
            first, *others = self.networks.values()
            differ = others or first.knows_seat or first.memory_size or not self._share_an_order
            if len(self._seats) > 1 and differ:
                raise InputError(f"Say which agent acts, as in agent={self.agents[0]!r}.")
            return first.spec.agents[0]
        if (name := str(agent)) not in self._seats:
            hint = did_you_mean(name, self._seats) or f" It plays {', '.join(self.agents[:10])}."
            raise InputError(f'This policy does not play "{name}".{hint}')
        return name


def _listed(one: Any) -> list[Any] | None:
    return None if one is None else [one]


@torch.no_grad()
def _distribution(network: Network, arrays: Inputs, states: Any, temperature: float | None) -> Distribution:
    """Of a network that searches, or at a temperature."""
    if temperature is not None:
        check_temperature(temperature)
    if network is network.unwrapped:
        with _exactly(network, arrays) as given:
            return tempered(network, network.on_device(given), temperature or 0)
    if states is not None and not (isinstance(states, Sequence) and len(states) == len(arrays.seat)):
        raise InputError(f"state must be a list of {len(arrays.seat)}, one for each observation.")
    best, values, _ = cast("SearchingNetwork", network).search(arrays, states)
    return from_values(values[:, : network.layout.mask_width], best, temperature or 0)


@contextmanager
def _exactly(network: Network, arrays: Inputs) -> Iterator[Inputs]:
    """Work it out as its exported model does."""
    if not network.needs_float64:
        yield arrays
        return
    layout = network.preprocessor.layout
    with InFloat64():
        yield arrays._replace(
            observation=np.concatenate(layout.split(arrays.observation), 1, dtype=layout.float_dtype)
        )


def _rows(network: Network, observations: Any) -> np.ndarray:
    layout = network.preprocessor.layout
    rows = layout.pack_many(observations)
    if not len(rows):
        raise ValueError("there are no observations")
    if fault := layout.fault_in(rows):
        raise ValueError(fault[1])
    return rows


def _masks_in(layout: ActionLayout, masked: bool, observations: Any) -> Any:
    """Other keys than `action_mask` count only for a policy that was trained with masks."""
    if isinstance(observations, dict):
        others = [key for key in observations if masked and key in OTHER_KEYS]
        fitting = (key for key in others if find_mask(layout, {key: of_copy(observations[key], 0)}, None))
        return observations.get(MASK_KEY if MASK_KEY in observations else next(fitting, MASK_KEY))
    if not (isinstance(observations, list) and isinstance(observations[0], dict)):
        return None
    found = [find_mask(layout, each, None, other_keys=masked) for each in observations]
    return [each and each[1] for each in found] if any(found) or MASK_KEY in observations[0] else None


def _mask_rows(layout: ActionLayout, masked: bool, observations: Any, masks: Any, count: int) -> np.ndarray:
    if not layout.choices:
        return np.empty((count, 0), bool)
    if masks is None and (masks := _masks_in(layout, masked, observations)) is None:
        if masked:
            raise ValueError(
                "an action mask is needed, as in training: pass mask=, or have it in the observation"
            )
        return np.empty((count, 0), bool)
    if isinstance(masks, Mapping):  # stacked key by key
        masks = [of_copy(masks, game) for game in range(count)]
    rows = np.array([layout.pack_mask(mask) for mask in masks])
    if len(rows) != count:
        raise ValueError(f"there are {len(rows)} masks for {count} observations")
    if not layout.has_options(rows).all():
        raise ValueError("the action mask is empty")
    return rows
