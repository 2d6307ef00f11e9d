"""Recorded episodes as a .npz file, and as transitions to learn from.

A row of the file is one agent's decision, and each episode of an agent is a run of rows.
"""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sparring.envs.protocol import EnvSpec
from sparring.envs.spaces import ActionLayout, ObservationLayout, Path, Space
from sparring.errors import InputError
from sparring.policies.experience.transitions import CUT, END, NO_RUNNER, Transitions
from sparring.policies.networks import Network
from sparring.policies.spec import PolicySpec

Arrays = Mapping[str, np.ndarray]


class Recording(NamedTuple):
    """The decisions of agents that have the same spaces, as rows."""

    agents: np.ndarray
    observations: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    final_observations: np.ndarray
    """One for each truncated row."""

    def in_own_order(self, spec: EnvSpec) -> Recording:
        """With each agent's masks in the order of its own action space's keys."""
        masks = self.masks.copy()
        for agent in np.unique(self.agents):
            rows = self.agents == agent
            masks[rows] = spec.actions_of(spec.agents.index(agent)).to_own_order(masks[rows])
        return self._replace(masks=masks)

    def arrays(self, observation: Space, action: Space) -> dict[str, np.ndarray]:
        """As the file has them: observations and actions in the environment's own terms."""
        arrays = {name: getattr(self, name) for name in ("agents", "rewards", "terminated", "truncated")}
        layout = ObservationLayout(observation)
        for name in ("observations", "final_observations"):
            arrays |= _named(name, observation, layout.unpack_many(getattr(self, name)))
        arrays |= _named("actions", action, ActionLayout(action).unpack_many(self.actions))
        return arrays | ({"masks": self.masks} if self.masks.size else {})


def _key(name: str, path: Path) -> str:
    return "/".join([name, *map(str, path)])


def _named(name: str, space: Space, leaves: list[np.ndarray]) -> dict[str, np.ndarray]:
    return {_key(name, path): values for (path, _), values in zip(space.leaves, leaves, strict=True)}


def read_file(path: str) -> dict[str, np.ndarray]:
    try:
        with open(path, "rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
            return dict(file)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"demonstrations: {path} cannot be read as a .npz file of plain arrays: {error}"
        ) from None


def demonstrations_for(network: Network, arrays: Arrays, needs_outcomes: bool) -> Transitions | None:
    """What the file holds for this network's agents, if anything."""
    try:
        parts = [
            table for part in _parts(arrays) if (table := _table(network, part, needs_outcomes)) is not None
        ]
    except ValueError as error:
        raise InputError(f'demonstrations, for "{network.spec.agents[0]}": {error}.') from None
    return replace(Transitions.join(parts), source=NO_RUNNER) if parts else None


def _parts(arrays: Arrays) -> Iterator[Arrays]:
    """Where agents differ in their spaces, each kind has its arrays under a prefix that ends in a dot."""
    prefixes = {
        name.removesuffix("agents") for name in arrays if name.endswith(".agents") and "/" not in name
    }
    for prefix in sorted(prefixes) or [""]:
        yield {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _table(network: Network, arrays: Arrays, needs_outcomes: bool) -> Transitions | None:
    spec, layout = network.spec, network.layout
    if "agents" in arrays and not np.isin(arrays["agents"].astype(str), spec.agents).any():
        return None
    observation = _observations(arrays, "observations", spec.observation, None)
    if not (count := len(observation)):
        raise ValueError("the file holds no decisions")
    if "agents" not in arrays and network.knows_seat:
        raise ValueError('the file needs an array "agents" that says who made each decision')
    agents = _column(arrays, "agents", count, (), spec.agents[0]).astype(str)
    mask = np.zeros((count, 0), bool)
    if spec.masked:
        mask = _numbers(arrays, "masks", count, (layout.mask_width,), 1) > 0
    action = np.concatenate(_leaves(arrays, "actions", spec.action, count), 1)
    action -= np.where(layout.is_choice, layout.low, 0)
    chosen = (action[:, layout.is_choice] + layout.first_options).astype(np.int64)
    if mask.size:
        mask = _in_row_order(spec, agents, mask, chosen)

    reward, terminated = (
        _numbers(arrays, n, count, (), None if needs_outcomes else 0) for n in ("rewards", "terminated")
    )
    ended = terminated > 0
    truncated = (_numbers(arrays, "truncated", count, (), 0) > 0) & ~ended
    stops = ended | truncated | np.append(agents[1:] != agents[:-1], True)
    # With no observation to follow it, a decision of an unfinished episode is only bootstrapped from.
    next_row = np.where(ended, END, np.where(stops, CUT if needs_outcomes else END, np.arange(count) + 1))
    rows = np.arange(count)
    if _key("final_observations", spec.observation.leaves[0][0]) in arrays and truncated.any():
        finals = _observations(arrays, "final_observations", spec.observation, int(truncated.sum()))
        next_row[truncated] = count + np.arange(len(finals))
        rows, next_row = np.append(rows, np.flatnonzero(truncated)), np.append(next_row, [CUT] * len(finals))
        observation = np.concatenate([observation, finals])
        mask = np.concatenate([mask, np.ones((len(finals), mask.shape[1]), bool)])

    names, place = np.unique(agents[rows], return_inverse=True)
    seat = np.array([spec.agents.index(n) if n in spec.agents else -1 for n in names])[place]

    def empty(width: int) -> np.ndarray:
        return np.zeros((len(rows), 1, width), np.float32)

    table = Transitions(
        observation=observation[:, None],
        mask=mask[:, None],
        seat=seat[:, None],
        memory=empty(network.memory_size),
        action=network.as_drawn(action.astype(layout.dtype))[rows, None],
        log_prob=empty(1)[..., 0],
        extras=empty(network.extras_width),
        state=empty(0)[:, 0],
        reward=reward[rows].astype(np.float32),
        sign=np.ones(len(rows), np.float32),
        next=next_row,
        stream=(stops.cumsum() - stops)[rows],
        carried=np.zeros(len(rows), bool),
        ready=next_row >= END,
    )
    return table.subset(np.flatnonzero(seat >= 0))


def _in_row_order(spec: PolicySpec, agents: np.ndarray, given: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Masks follow a Dict's own keys, unless the actions show that they follow the sorted ones."""
    masks = given.copy()
    for seat, agent in enumerate(spec.agents):
        masks[agents == agent] = spec.actions_of(seat).from_own_order(given[agents == agent])
    if (legal := np.take_along_axis(masks, chosen, 1).all(1) | ~np.isin(agents, spec.agents)).all():
        return masks
    if np.take_along_axis(given, chosen, 1).all():
        return given
    raise ValueError(f"the action of row {legal.argmin()} is one that its mask forbids")


def _column(arrays: Arrays, name: str, count: int | None, shape: tuple[int, ...], default: Any) -> np.ndarray:
    if name not in arrays and default is None:
        raise ValueError(f'the file has no array "{name}", only {", ".join(arrays) or "nothing"}')
    if name not in arrays:
        return np.full((count or 0, *shape), default)
    array = np.atleast_1d(arrays[name])
    expected = (len(array) if count is None else count, *shape)
    if array.shape != expected and not (len(array) == expected[0] == array.size == np.prod(expected)):
        raise ValueError(f'"{name}" has shape {array.shape}, and should have {expected}')
    return array.reshape(expected)


def _numbers(
    arrays: Arrays, name: str, count: int | None, shape: tuple[int, ...], default: Any
) -> np.ndarray:
    array = _column(arrays, name, count, shape, default)
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError(f'"{name}" must hold finite numbers')
    return array


def _leaves(arrays: Arrays, name: str, space: Space, count: int | None) -> list[np.ndarray]:
    """Each leaf's values, [row, entry]."""
    leaves = []
    for path, leaf in space.leaves:
        values = _numbers(arrays, _key(name, path), count, leaf.shape, None).reshape(-1, leaf.size)
        count, (low, high) = len(values), leaf.bounds
        if leaf.kind != "Box" and ((values < low) | (values > high) | (values % 1 != 0)).any():
            raise ValueError(f'"{_key(name, path)}" holds values outside {leaf}')
        leaves.append(values.astype(np.float64) if name == "actions" else values)
    return leaves


def _observations(arrays: Arrays, name: str, space: Space, count: int | None) -> np.ndarray:
    layout, leaves = ObservationLayout(space), _leaves(arrays, name, space, count)
    rows = layout.empty(len(leaves[0]))
    for slot, values in zip(layout.slots, leaves, strict=True):
        start = 0 if slot.leaf.kind == "Box" else slot.leaf.bounds[0]
        layout.split(rows)[slot.is_bytes][:, slot.span] = values - start
    return rows
