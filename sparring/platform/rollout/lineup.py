"""The mapping of agents to policies, and of agents to teams. A seat is an agent's index."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from sparring.envs.protocol import EnvSpec, Group
from sparring.errors import InputError, did_you_mean
from sparring.platform.config import Config, PolicyEntry

Agents = tuple[str, ...]
Spaces = dict[str, Group]
"""Each agent's spaces, as a group without seats."""
Sides = tuple[list[int], list[int]]
"""The seats of two players in a match."""


def family_name(agent: str) -> str:
    """An id without its trailing number."""
    return re.sub(r"[\W_]*\d+\W*$", "", agent) or "agent"


def seats_of(spec: EnvSpec, agents: Sequence[str]) -> list[int]:
    wanted = set(agents)
    return [seat for seat, agent in enumerate(spec.agents) if agent in wanted]


def spaces_by_agent(stages: Sequence[EnvSpec]) -> Spaces:
    spaces: Spaces = {}
    for stage, spec in enumerate(stages):
        for seat, agent in enumerate(spec.agents):
            group = spec.group_of(seat)
            first = spaces.setdefault(agent, Group((), group.observation, group.action, group.mask))
            if not _alike(first, group):
                raise InputError(
                    f'Curriculum stage {stage} changes the spaces of "{agent}", from {_describe(first)} '
                    f"to {_describe(group)}. They must stay the same: pad them to their largest size."
                )
    return spaces


def assign(config: Config, spaces: Spaces) -> dict[str, Agents]:
    """The agents of each policy, fixed ones included."""
    if config.policies == "separate":
        return {agent: (agent,) for agent in spaces}
    if config.policies == "shared":
        families: dict[tuple[str, Group], list[str]] = {}
        for agent, group in spaces.items():
            families.setdefault((family_name(agent), group), []).append(agent)
        names = [name for name, _ in families]
        return {name if names.count(name) == 1 else own[0]: tuple(own) for (name, _), own in families.items()}

    free, lineup = list(spaces), {}
    for name, entry in config.policies.items():
        for pattern in entry.agents:
            if not any(_matches(agent, pattern) for agent in spaces):
                raise InputError(f'policies.{name}: "{pattern}" matches no agent.{_hint(pattern, spaces)}')
        lineup[name] = own = tuple(agent for agent in free if plays(entry, agent))
        free = [agent for agent in free if agent not in own]
        if not own:
            raise InputError(f"policies.{name} has no agent: earlier policies took them all.")
        if entry.fixed is None and (odd := next((a for a in own if spaces[a] != spaces[own[0]]), None)):
            raise InputError(
                f'policies.{name}: "{own[0]}" has {_describe(spaces[own[0]])}, but "{odd}" has '
                f"{_describe(spaces[odd])}. Give each a policy of its own."
            )
    if free:
        raise InputError(f"No policy plays {', '.join(free[:10])}. Add them to `policies`.")
    return lineup


def check_teams(config: Config, spaces: Spaces) -> None:
    for agent in (agent for team in config.teams or () for agent in team if agent not in spaces):
        raise InputError(f'teams: there is no agent "{agent}".{_hint(agent, spaces)}')


def scoring_teams(config: Config, spec: EnvSpec) -> list[list[int]]:
    """Every seat in its team. One that is in none is a team by itself."""
    teams = [seats for team in config.teams or spec.teams or () if (seats := seats_of(spec, team))]
    listed = {seat for team in teams for seat in team}
    return teams + [[seat] for seat in range(len(spec.agents)) if seat not in listed]


def fixed_seats(config: Config, spec: EnvSpec) -> dict[int, str | Callable[..., Any]]:
    """The seats that do not learn, each with the opponent that plays it."""
    entries = config.entries.values()
    playing = (next((each for each in entries if plays(each, agent)), None) for agent in spec.agents)
    return {seat: entry.fixed for seat, entry in enumerate(playing) if entry and entry.fixed is not None}


def two_sides(config: Config, spec: EnvSpec) -> Sides | None:
    """The seats that learn, with teams assigned to the two sides alternately; None if there is one team.

    Without teams, two families of agents, such as hunters and prey, are the two sides.
    """
    fixed = fixed_seats(config, spec)
    teams = [own for team in scoring_teams(config, spec) if (own := [s for s in team if s not in fixed])]
    families = [family_name(agent) for agent in spec.agents]
    if not (config.teams or spec.teams) and len(kinds := dict.fromkeys(families[s] for (s,) in teams)) == 2:
        teams = [[seat for (seat,) in teams if families[seat] == kind] for kind in kinds]
    first, second = ([seat for team in teams[side::2] for seat in team] for side in (0, 1))
    return (first, second) if second else None


def side_returns(returns: np.ndarray, sides: Sequence[list[int]]) -> np.ndarray:
    """[episode, seat] -> [episode, side], as means. A seat that took no part counts as 0."""
    return np.column_stack([np.nan_to_num(returns[:, seats]).mean(1) for seats in sides])


def teams_around(config: Config, spec: EnvSpec, seats: list[int]) -> list[list[int]]:
    """The teams in which a policy's seats learn. With none given or declared, they are one team."""
    if not (config.teams or spec.teams):
        return [seats]
    return [team for team in scoring_teams(config, spec) if set(team) & set(seats)]


def plays(entry: PolicyEntry, agent: str) -> bool:
    return any(_matches(agent, pattern) for pattern in entry.agents)


def _matches(agent: str, pattern: str) -> bool:
    return agent == pattern or fnmatchcase(agent, pattern)


def _alike(a: Group, b: Group) -> bool:
    return a.observation.is_like(b.observation) and a.action == b.action and bool(a.mask) == bool(b.mask)


def _describe(group: Group) -> str:
    return f"{group.observation} and {'masked ' if group.mask else ''}{group.action}"


def _hint(word: str, spaces: Spaces) -> str:
    return did_you_mean(word, spaces) or f" There are {', '.join(list(spaces)[:10])}."
