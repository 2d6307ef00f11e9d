"""A run's records and config as MLflow metrics and parameters: few, grouped, and validly named."""

from __future__ import annotations

import json
import re
import unicodedata
import zlib
from collections.abc import Container, Iterator, Mapping
from statistics import fmean
from typing import Any

from sparring.platform.config.naming import distinct
from sparring.platform.config.trees import flatten
from sparring.platform.runs.metrics import Record
from sparring.platform.tracking.job import DIGEST_TAG, FOLDER_TAG, ID_TAG, POLICY_TAG

MAX_AGENT_CURVES = 8
MAX_PARAMETER_LENGTH = 6000
CLOCK = "progress/seconds"
"""Every record has it, so its history says which records MLflow has."""
RESUMED = "resumed."
_ACROSS_AGENTS = ("mean", "lowest", "highest")


def safe(name: str, reserved: Container[str] = ()) -> str:
    """One level of a name. A checksum keeps apart names that would otherwise become equal, or be ours."""
    if name not in reserved and re.fullmatch(r"\w([\w .-]{0,58}\w)?", name, re.ASCII):
        return name
    ascii_only = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    readable = re.sub(r"[^\w-]+", "_", ascii_only).strip("_")[:40]
    return f"{readable}_{zlib.crc32(name.encode()):08x}"


def curves(record: Record) -> dict[str, float]:
    points = {
        **dict(_by_agent("return", record.get("return") or {})),
        "episode/length": record.get("episode_length"),
        **{f"episode/{safe(name, ['length'])}": value for name, value in record.get("metrics", {}).items()},
        **{f"total/{safe(name)}": value for name, value in record.get("totals", {}).items()},
        **dict(_learning(record.get("learning", {}))),
        **dict(_evaluations(record.get("evaluation") or {})),
        **{f"evaluation/{name}": record.get(name) for name in ("rating", "exploitability")},
        **{f"progress/{name}": record.get(name) for name in ("episodes", "updates", "steps_per_second")},
        **{f"time/{name}": share for name, share in record.get("time", {}).items()},
        **{
            f"exploiter/{name}": each[name]
            for each in record.get("exploiters", ())
            for name in ("gain", "steps")
        },
        "progress/stage": record.get("stage") or None,
    }
    if not record.get("return"):
        points |= _by_agent("reward_per_step", record.get("reward_per_step", {}))
    points[CLOCK] = record["seconds"]
    return {name: value for name, value in points.items() if value is not None}


def step_of(curve: str, record: Record) -> int:
    """An evaluation beside training is of the policy at an earlier step than its record's."""
    is_evaluation = curve.startswith("evaluation/") and "evaluation_steps" in record
    return int(record["evaluation_steps" if is_evaluation else "steps"])


def parameters(config: Mapping[str, Any]) -> dict[str, str]:
    """Dotted keys, as on the command line."""
    learning = {name: value for name, value in config.items() if name not in ("tracking", "output")}
    leaves = list(flatten(learning))
    names = [name if re.fullmatch(r"\w[\w.-]{0,200}", name, re.ASCII) else safe(name) for name, _ in leaves]
    return dict(zip(distinct(names), (_as_text(value) for _, value in leaves), strict=True))


def user_tags(tags: Mapping[str, str], config: Mapping[str, Any]) -> dict[str, str]:
    ours = {FOLDER_TAG, ID_TAG, POLICY_TAG, DIGEST_TAG, *(RESUMED + name for name in parameters(config))}
    return {safe(name, ours): text for name, text in tags.items()}


def _as_text(value: Any) -> str:
    return (value if isinstance(value, str) else json.dumps(value))[:MAX_PARAMETER_LENGTH]


def _by_agent(group: str, values: Mapping[str, float | None]) -> Iterator[tuple[str, float]]:
    known = {agent: value for agent, value in values.items() if value is not None}
    if len(values) <= MAX_AGENT_CURVES:
        yield from ((f"{group}/{safe(agent, _ACROSS_AGENTS)}", value) for agent, value in known.items())
    elif known:
        yield from {f"{group}/lowest": min(known.values()), f"{group}/highest": max(known.values())}.items()
    if known and (len(values) > 1 or "mean" in values):
        yield f"{group}/mean", fmean(known.values())


def _learning(by_policy: Mapping[str, Mapping[str, float | None]]) -> Iterator[tuple[str, float]]:
    """With one policy, or a great many, the curves are not split by policy."""
    split = 1 < len(by_policy) <= MAX_AGENT_CURVES
    values: dict[str, list[float]] = {}
    for policy, statistics in by_policy.items():
        for name, value in statistics.items():
            if value is not None:
                group = f"learning/{safe(policy)}" if split else "learning"
                values.setdefault(f"{group}/{safe(name)}", []).append(value)
    return ((name, fmean(each)) for name, each in values.items())


def _evaluations(by_opponent: Mapping[str, Record]) -> Iterator[tuple[str, float]]:
    names = distinct(safe(opponent.replace(":", "-")) for opponent in by_opponent)
    for name, result in zip(names, by_opponent.values(), strict=True):
        if "score" in result:
            yield f"evaluation/score/{name}", result["score"]
        else:
            yield from _by_agent("evaluation/return", result.get("return") or {})
