"""What a central critic or a mixer sees: the global state, or else the team's joined observations."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from sparring.envs.protocol import BatchedEnv, EnvSpec
from sparring.envs.spaces import ObservationLayout, Space

Teams = Sequence[Sequence[int]]


def central_space(stages: Sequence[tuple[EnvSpec, Teams]]) -> Space:
    """One space that serves every stage of a curriculum. A policy with several teams is told which."""
    states = {spec.state for spec, _ in stages}
    if len(states) == 1 and (state := states.pop()):
        parts = {"state": state}
    else:
        most: Counter[Space] = Counter()
        for spec, teams in stages:
            for team in teams:
                most |= Counter(spec.group_of(seat).observation for seat in team)
        parts = {"seen": Space.tuple_of([Space.tuple_of([space] * count) for space, count in most.items()])}
    if (count := max(len(teams) for _, teams in stages)) > 1:
        parts["team"] = Space.discrete(count)
    return Space.dict_of(parts)


def uses_state(space: Space | None) -> bool:
    return space is not None and "state" in space.keys


class CentralView:
    def __init__(self, env: BatchedEnv, space: Space, teams: Teams) -> None:
        self.env, self.layout = env, ObservationLayout(space)
        self._names_team = "team" in space.keys
        self._state = ObservationLayout(space.parts[0]) if uses_state(space) else None
        self._sources: list[tuple[ObservationLayout, list[list[tuple[int, int, int]]], int]] = []
        for alike in () if self._state else space.parts[0].parts:
            seen, spec = alike.parts[0], env.spec
            places = [
                [(seat, *spec.place_of(seat)) for seat in team if spec.group_of(seat).observation == seen]
                for team in teams
            ]
            self._sources.append((ObservationLayout(seen), places, len(alike.parts)))

    def rows(self, copies: np.ndarray, teams: np.ndarray, final: bool) -> np.ndarray:
        env = self.env
        if self._state:
            halves = [self._state.split((env.final_state if final else env.state)[copies])]
        else:
            halves = [
                layout.split(self._seen(layout, places, count, copies, teams, final))
                for layout, places, count in self._sources
            ]
        floats, octets = (
            [half.reshape(len(copies), half[0].size) for half in side] for side in zip(*halves, strict=True)
        )
        if self._names_team:
            floats.append(teams[:, None])
        joined = np.concatenate(floats, 1, dtype=self.layout.float_dtype)
        return np.concatenate([joined.view(np.uint8), *octets], 1) if self.layout.bytes else joined

    def _seen(
        self,
        layout: ObservationLayout,
        places: list[list[tuple[int, int, int]]],
        count: int,
        copies: np.ndarray,
        teams: np.ndarray,
        final: bool,
    ) -> np.ndarray:
        """[row, member, width], with zeros for the members that see nothing now."""
        env, seen = self.env, layout.empty(len(copies), count)
        observations, visible = (
            (env.final_observation, env.truncated) if final else (env.observation, env.acting)
        )
        for team, members in enumerate(places):
            for position, (seat, group, place) in enumerate(members):
                rows = np.flatnonzero((teams == team) & visible[copies, seat])
                seen[rows, position] = layout.convert(observations[group][copies[rows], place])
        return seen
