"""The one place where transitions are linked.

Turn-taking, rewards off turn, deaths, late joiners, truncation, negamax and teams are handled by
`link`, and the edge of a rollout by `waiting`. All else sees only rows and their `next`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from sparring.policies.experience.transitions import ABSENT, CUT, END, OPEN

NONE = -1


class AgentStreams(NamedTuple):
    """How a policy's seats form streams of transitions. Arrays are [stream, n], padded with NONE."""

    seats: np.ndarray
    """The environment's seats whose decisions are the stream's rows."""
    agents: np.ndarray
    """The same seats, as indices into the policy's agents."""
    team: np.ndarray
    """The seats whose mean reward a row earns. With none, it earns that of the seat that made it."""
    negamax: bool
    """The stream's seats are opponents who move in turn, not members who may move together."""

    @staticmethod
    def of(
        seats: Sequence[Sequence[int]],
        agent_of_seat: dict[int, int],
        teams: Sequence[Sequence[int]] = (),
        negamax: bool = False,
        members: int = 1,
    ) -> AgentStreams:
        def padded(rows: Sequence[Sequence[int]], width: int) -> np.ndarray:
            table = np.full((len(seats), max([width, *map(len, rows)])), NONE)
            for line, row in zip(table, rows, strict=False):
                line[: len(row)] = row
            return table

        agents = [[agent_of_seat[seat] for seat in stream] for stream in seats]
        return AgentStreams(padded(seats, members), padded(agents, members), padded(teams, 0), negamax)


@numba.njit(cache=True)
def link(
    seats: np.ndarray,
    agents: np.ndarray,
    team: np.ndarray,
    negamax: bool,
    acting: np.ndarray,
    reward: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    done: np.ndarray,
    final_mover: np.ndarray,
    latest: np.ndarray,
    alive: np.ndarray,
    row_seat: np.ndarray,
    row_origin: np.ndarray,
    row_reward: np.ndarray,
    row_sign: np.ndarray,
    row_next: np.ndarray,
    row_stream: np.ndarray,
    size: int,
) -> tuple[int, int]:
    """Account for one step: pay each stream's latest row, close those that ended, and add rows.

    `latest` [copy, stream] is each stream's open row, and `alive` [copy, seat] marks the seats that
    have acted and not ended. `row_origin` [row, member] receives the environment's seat.
    Rows for truncations are added first, then decisions. Returns where each kind stops.
    """
    copies, streams = latest.shape
    is_team = team.shape[1] > 0
    for copy in range(copies):
        for stream in range(streams):
            row = latest[copy, stream]
            if row == NONE:
                continue
            if is_team:
                total_reward, members = 0.0, 0
                for seat in team[stream]:
                    if seat != NONE:
                        total_reward, members = total_reward + reward[copy, seat], members + 1
                row_reward[row] += total_reward / members
            else:
                row_reward[row] += reward[copy, row_origin[row, 0]]

            any_alive = any_cut = mover_cut = False
            for k, seat in enumerate(seats[stream]):
                if seat != NONE and alive[copy, seat]:
                    if truncated[copy, seat] and not terminated[copy, seat]:
                        any_cut = True
                        mover_cut |= not negamax and row_seat[row, k] != ABSENT
                    elif not terminated[copy, seat]:
                        any_alive = True
            # A team whose members have all died is still paid, and may be joined by another.
            over = done[copy] or (not any_alive and (any_cut or not is_team))

            if over and any_cut:
                row_seat[size], row_origin[size] = ABSENT, NONE
                # Where a snapshot plays the other seat, the stream holds only this one's decisions.
                replied = negamax and alive[copy, seats[stream, 0]] and alive[copy, seats[stream, 1]]
                replied &= final_mover[copy] != row_origin[row, 0]
                for k, seat in enumerate(seats[stream]):
                    if negamax:
                        if (seat != row_origin[row, 0]) == replied:
                            row_seat[size, 0], row_origin[size, 0] = agents[stream, k], seat
                    elif seat != NONE and alive[copy, seat] and truncated[copy, seat]:
                        # A team that takes turns is valued by one member, as in its other rows.
                        moved = row_seat[row, k] != ABSENT
                        if not terminated[copy, seat] and (moved or not mover_cut):
                            row_seat[size, k], row_origin[size, k] = agents[stream, k], seat
                row_next[row], row_next[size], row_stream[size] = size, CUT, row_stream[row]
                row_sign[row] = -1 if replied else 1
                size += 1
            elif over:
                row_next[row] = END
            if over:
                latest[copy, stream] = NONE
            for seat in seats[stream]:
                if seat != NONE and (over or terminated[copy, seat] or truncated[copy, seat]):
                    alive[copy, seat] = False

    first_decision = size
    for copy in range(copies):
        for stream in range(streams):
            added = False
            for k, seat in enumerate(seats[stream]):
                if seat != NONE and acting[copy, seat]:
                    if not added:
                        row_seat[size], row_origin[size], added = ABSENT, NONE, True
                    member = 0 if negamax else k
                    row_seat[size, member], row_origin[size, member] = agents[stream, k], seat
                    alive[copy, seat] = True
            if added:
                row = latest[copy, stream]
                if row != NONE:
                    row_next[row] = size
                    row_sign[row] = -1 if negamax and row_seat[row, 0] != row_seat[size, 0] else 1
                row_next[size], row_stream[size] = OPEN, copy * streams + stream
                latest[copy, stream] = size
                size += 1
    return first_decision, size


@numba.njit(cache=True)
def waiting(next_row: np.ndarray, horizon: int) -> np.ndarray:
    """Which rows are carried into the next rollout: open ones, and those up to `horizon` links before."""
    distance = np.full(len(next_row), horizon + 1)
    for row in range(len(next_row) - 1, -1, -1):
        if next_row[row] == OPEN:
            distance[row] = 0
        elif next_row[row] >= 0:
            distance[row] = distance[next_row[row]] + 1
    return distance <= horizon
