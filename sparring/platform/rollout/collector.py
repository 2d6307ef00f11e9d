"""Collects one player's trajectories: gathers its agents' observations as linked transitions, and acts."""

import warnings
from collections.abc import Callable

import numba
import numpy as np

from sparring.envs.protocol import BatchedEnv, EnvSpec, Group
from sparring.envs.spaces import ActionLayout, ObservationLayout
from sparring.errors import EnvError
from sparring.platform.rollout.central import CentralView
from sparring.platform.rollout.players import NetworkPlayer, Player
from sparring.policies.experience import Inputs
from sparring.policies.experience.empty import empty_transitions
from sparring.policies.experience.links import NONE, AgentStreams, link, waiting
from sparring.policies.experience.transitions import END, OPEN, Transitions

ErrorFactory = Callable[[int, int, str], EnvError]
"""Builds the error for a copy of the environment, a seat and a problem."""


class TrajectoryCollector:
    """`horizon`: a transition is held back until its episode ends, or this many more have followed."""

    def __init__(
        self,
        env: BatchedEnv,
        player: Player,
        streams: AgentStreams,
        central: CentralView | None = None,
        horizon: int = 0,
    ) -> None:
        self.env, self.player, self.streams, self.central, self.horizon = (
            env,
            player,
            streams,
            central,
            horizon,
        )
        self.group, _ = env.spec.place_of(streams.seats[0, 0])
        group, (copies, seats) = env.spec.groups[self.group], env.acting.shape
        self.observations, self.actions = ObservationLayout(group.observation), ActionLayout(group.action)
        if isinstance(player, NetworkPlayer):  # its rows may have another precision than the environment's
            self.observations = player.network.preprocessor.layout
        self.place_in_group = np.full(seats, NONE)
        self.place_in_group[list(group.seats)] = np.arange(len(group.seats))
        self.option_ends = np.cumsum(self.actions.choices if group.mask else (), dtype=np.int64)
        self._mask_order = _trained_mask_order(env.spec, group, player)
        self.memory = np.zeros((copies, seats, player.memory_size), np.float32)
        self.latest = np.full((copies, len(streams.seats)), NONE)
        self.alive = np.zeros((copies, seats), bool)
        self.records = isinstance(player, NetworkPlayer) and player.mode == "train"
        self.transitions = self._empty_transitions(1 if streams.negamax else streams.seats.shape[1])
        self.origin = np.zeros_like(self.transitions.seat)
        self.size = self.first_undecided = 0
        self._room = 0
        self._role_filter: tuple[np.ndarray, int] | None = None

    def restrict_to(self, seat_roles: np.ndarray, role: int) -> None:
        """Act only where `seat_roles` [copy, seat] holds `role`. It may change between a copy's episodes."""
        self._role_filter = seat_roles, role

    def _empty_transitions(self, members: int) -> Transitions:
        network = self.player.network if self.records and isinstance(self.player, NetworkPlayer) else None
        return empty_transitions(
            observation=self.observations.empty(0, members),
            options=self.env.mask[self.group].shape[-1],
            memory_size=self.player.memory_size,
            drawn_like=network.drawn_like if network else np.zeros((0, 0)),
            extras_width=network.extras_width if network else 0,
            state=self.central.layout.empty(0) if self.central else None,
        )

    def begin(self, make_error: ErrorFactory) -> None:
        """Call it after the environment's reset."""
        self.latest[:], self.alive[:], self.memory[:] = NONE, False, 0
        self.transitions, self.size = self.transitions.head(0), 0
        self.advance(make_error)

    def act(self, actions: list[np.ndarray], rng: np.random.Generator) -> None:
        """Write the actions of the seats that must act into `actions`."""
        transitions, rows = self.transitions, slice(self.first_undecided, self.size)
        count, members = self.size - self.first_undecided, transitions.seat.shape[1]
        if not count:
            return
        flat = count * members
        seen = Inputs(
            transitions.observation[rows].reshape(flat, -1),
            transitions.mask[rows].reshape(flat, transitions.mask.shape[2]),
            transitions.seat[rows].reshape(flat),
            transitions.memory[rows].reshape(flat, transitions.memory.shape[2]),
        )
        if self.player.needs_states:
            copies = transitions.stream[rows] // self.latest.shape[1]
            choice = self.player.search(seen, self.env.live_states(copies.tolist()), rng)
        else:
            choice = self.player.act(seen, rng)
        _scatter(
            transitions.stream[rows], self.origin[rows], self.latest.shape[1], self.place_in_group,
            choice.action, choice.memory, actions[self.group], self.memory,
        )  # fmt: skip
        if self.records:
            transitions.action[rows] = choice.drawn.reshape(count, members, -1)
            transitions.log_prob[rows].reshape(flat)[:] = choice.log_prob
            transitions.extras[rows].reshape(flat, transitions.extras.shape[2])[:] = choice.extras

    def advance(self, make_error: ErrorFactory) -> None:
        """Call it after each step of the environment."""
        env, start = self.env, self.size
        if start + 2 * self.latest.size > len(self.transitions):
            self._grow()
        transitions = self.transitions
        reward = np.sign(env.reward) if env.spec.clip_rewards else env.reward
        acting = env.acting if self._role_filter is None else env.acting & np.equal(*self._role_filter)
        self.first_undecided, self.size = link(
            *self.streams, acting, reward, env.terminated, env.truncated, env.done, env.final_mover,
            self.latest, self.alive, transitions.seat, self.origin, transitions.reward, transitions.sign,
            transitions.next, transitions.stream, start,
        )  # fmt: skip
        if self.first_undecided > start:
            self._gather(slice(start, self.first_undecided), True, make_error)
        if self.player.memory_size:
            self.memory[env.terminated | env.truncated | env.done[:, None]] = 0
        if self.size > self.first_undecided:
            self._gather(slice(self.first_undecided, self.size), False, make_error)

    def _gather(self, rows: slice, final: bool, make_error: ErrorFactory) -> None:
        env, transitions, streams = self.env, self.transitions, self.latest.shape[1]
        observations, masks = (
            (env.final_observation, env.final_mask) if final else (env.observation, env.mask)
        )
        given = masks[self.group]
        if self._mask_order is not None:
            given = np.take_along_axis(given, self._mask_order, 2)
        origin, stream, seen = self.origin[rows], transitions.stream[rows], transitions.observation[rows]

        def error(row: int, member: int, problem: str) -> EnvError:
            return make_error(stream[row] // streams, origin[row, member], problem)

        row, member = _gather(
            stream, origin, self.streams.seats, self.place_in_group, self.option_ends, final,
            self.observations.convert(observations[self.group]), given, self.memory,
            seen, transitions.mask[rows], transitions.memory[rows],
        )  # fmt: skip
        if row != NONE:
            raise error(row, member, "it must act, but its action mask is empty")
        if fault := self.observations.fault_in(seen, "its observation"):
            (row, member), problem = fault
            raise error(row, member, problem)
        if self.central:
            transitions.state[rows] = self.central.rows(*np.divmod(stream, streams), final)
            if fault := self.central.layout.fault_in(transitions.state[rows], "the global state"):
                (row,), problem = fault
                raise error(row, origin[row].argmax(), problem)

    def _grow(self) -> None:
        needed = self.size + 2 * self.latest.size
        self._room = self._room if self._room >= needed else max(needed, self._room * 3 // 2)
        self.transitions = self.transitions.subset(np.arange(self.size), self._room)
        self.origin = np.resize(self.origin, (self._room, self.origin.shape[1]))

    def discard_finished(self) -> None:
        """Drop the completed transitions, once there are enough to be worth a reallocation."""
        if self.size > self.latest.size:
            self.take()

    def take(self) -> Transitions:
        """The transitions so far. Those that still await their reward and successor are also carried over."""
        full = self.transitions.head(self.size)
        waits = waiting(full.next, self.horizon)
        full.ready[:] = ~waits & (full.next >= END)
        kept = np.flatnonzero(waits)
        self.transitions = full.subset(kept, self._room)
        self.transitions.carried[: len(kept)] = True
        self.origin[: len(kept)] = self.origin[kept]
        open_rows = np.flatnonzero(self.transitions.next[: len(kept)] == OPEN)
        self.latest.ravel()[self.transitions.stream[open_rows]] = open_rows
        self.first_undecided, self.size = len(kept) - (self.size - self.first_undecided), len(kept)
        return full


def _trained_mask_order(spec: EnvSpec, group: Group, player: Player) -> np.ndarray | None:
    """[1, member, option], for a policy that was trained to read flat masks by the sorted keys of a Dict."""
    policy_spec = player.network.spec if isinstance(player, NetworkPlayer) else None
    if (
        not (policy_spec and policy_spec.masked and group.mask)
        or policy_spec.own_actions
        or group.mask_by_key
    ):
        return None
    layouts = [spec.actions_of(seat) for seat in group.seats if spec.own_actions]
    if all(layout.own_options is None for layout in layouts):
        return None
    warnings.warn(
        f"This policy still reads flat action masks as it was trained to, in the order of {group.action}. "
        "Train a new run with init=RUN to read them in the action space's own order.",
        stacklevel=1,
    )
    return np.array([[layout.to_own_order(np.arange(layout.mask_width)) for layout in layouts]])


@numba.njit(cache=True)
def _gather(
    stream: np.ndarray,
    origin: np.ndarray,
    seats: np.ndarray,
    place_in_group: np.ndarray,
    option_ends: np.ndarray,
    final: bool,
    env_observation: np.ndarray,
    env_mask: np.ndarray,
    seat_memory: np.ndarray,
    observation: np.ndarray,
    mask: np.ndarray,
    memory: np.ndarray,
) -> tuple[int, int]:
    """Fill rows from the environment. Returns the row and member of a seat with no legal move, or NONE."""
    for row in range(len(stream)):
        copy, own = divmod(stream[row], len(seats))
        for member, seat in enumerate(origin[row]):
            if seat == NONE:
                mask[row, member] = True
                # A sequence that starts at this row needs the memory of those who wait for their turn.
                if seats[own, member] != NONE:
                    _copy(seat_memory[copy, seats[own, member]], memory[row, member])
                continue
            _copy(env_observation[copy, place_in_group[seat]], observation[row, member])
            _copy(env_mask[copy, place_in_group[seat]], mask[row, member])
            _copy(seat_memory[copy, seat], memory[row, member])
            start = 0
            for end in option_ends:
                if not mask[row, member, start:end].any():
                    if not final:
                        return row, member
                    mask[row, member, start:end] = True
                start = end
    return NONE, NONE


@numba.njit(cache=True)
def _scatter(
    stream: np.ndarray,
    origin: np.ndarray,
    streams: int,
    place_in_group: np.ndarray,
    action: np.ndarray,
    memory: np.ndarray,
    env_action: np.ndarray,
    seat_memory: np.ndarray,
) -> None:
    for row in range(len(stream)):
        for member, seat in enumerate(origin[row]):
            if seat != NONE:
                copy, flat = stream[row] // streams, row * origin.shape[1] + member
                _copy(action[flat], env_action[copy, place_in_group[seat]])
                _copy(memory[flat], seat_memory[copy, seat])


@numba.njit(cache=True, inline="always")
def _copy(source: np.ndarray, destination: np.ndarray) -> None:
    # Several times as fast as numba's slice assignment.
    for index in range(len(source)):
        destination[index] = source[index]
