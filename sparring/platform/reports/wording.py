"""Figures and agents as short text."""

from collections.abc import Mapping, Sequence
from statistics import fmean

_MOST_AGENTS_SHOWN, _MOST_AGENTS_LISTED = 4, 8


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}" if abs(value) < 100 else f"{value:.1f}"


def interval(ends: Sequence[float | None] | None) -> str:
    return " to ".join(map(number, ends)) if ends and None not in ends else "-"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{rest:02d}" if minutes >= 60 else f"{minutes}:{rest:02d}"


def by_agent(values: Mapping[str, float | None]) -> str:
    known = {agent: value for agent, value in values.items() if value is not None}
    if len(values) == 1 or not known:
        return number(next(iter(known.values()), None))
    if len(known) > _MOST_AGENTS_SHOWN:
        return f"{number(fmean(known.values()))} (mean of {len(known)} agents)"
    return ", ".join(f"{agent} {number(value)}" for agent, value in known.items())


def listed(agents: Sequence[str]) -> str:
    if len(agents) <= _MOST_AGENTS_LISTED:
        return ", ".join(agents)
    return f"{agents[0]}, {agents[1]}, ..., {agents[-1]} ({len(agents)})"
