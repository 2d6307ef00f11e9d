"""What each `auto` becomes for tables and bandits, and what they cannot do."""

from __future__ import annotations

import math
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from sparring.envs.spaces import ActionLayout, ObservationLayout
from sparring.errors import InputError
from sparring.platform.config import Config
from sparring.platform.planning.defaults import fill
from sparring.platform.planning.workload import Workload
from sparring.policies.algorithms.bandits.network import features_of
from sparring.policies.algorithms.compatibility import FEWEST_BINS, MOST_ENTRIES, MOST_FEATURES
from sparring.policies.networks.cells import Cells
from sparring.policies.networks.scaling import bulk_of
from sparring.policies.settings import Algorithm, Bandit, ModelSettings, Sarsa, ValueTable
from sparring.policies.spec import PolicySpec

OPEN_BOUND = 1e9
"""A bound beyond this stands for none, as the largest number of a type often does."""
FAR, LOOSE = 100, 1000
"""A value this many spreads from the median is an outlier. Bounds this many times wider than the usual
values say nothing of them."""
CELLS_OF_A_BOX, MOST_BINS = 4096, 32
MOVES_OF_A_COPY, MOVES_IN_A_LONG_RUN, LONG_RUN = 4000, 1000, 200_000
"""Values spread along a copy's path, so more copies are only used while each still makes this many moves.
A long run has steps to spare, and gains more from the speed of a wide batch."""
OPTIMISM = 10
"""With curiosity, an action that was never tried is thought to be worth this many first visits."""

TabularAlgorithm = ValueTable | Bandit


class _Entry(NamedTuple):
    """One number of a Box."""

    low: float
    high: float
    whole: bool


def choose_model(model: ModelSettings, settings: TabularAlgorithm, work: Workload) -> ModelSettings:
    if model.memory != "none" or model.network:
        raise InputError(
            f"{settings.name} has no neural network, so it takes no model.memory or model.network."
        )
    plain = fill(model, hidden=[], conv=[], activation="relu", layer_norm=False, precision="float32")
    plain = replace(plain, scale_observations=False)
    if isinstance(settings, Bandit) and _context(settings, work) != "table":
        return plain
    entries = _box_entries(work)
    for name in ("bins", "bounds"):
        if isinstance(given := getattr(model, name), list) and len(given) != len(entries):
            raise InputError(
                f"model.{name} has {len(given)} entries, but {work.observation} has "
                f"{len(entries)} numbers to cut."
            )
    if model.bounds != "auto" and not all(len(ends) == 2 and ends[0] < ends[1] for ends in model.bounds):
        raise InputError("model.bounds must hold a [lowest, highest] for each number.")
    bins = model.bins
    if not isinstance(bins, list):
        shared = round(CELLS_OF_A_BOX ** (1 / max(sum(not entry.whole for entry in entries), 1)))
        wanted, most = (
            (min(max(shared, FEWEST_BINS), MOST_BINS), math.inf) if bins == "auto" else (bins, bins)
        )
        bins = [int(min(entry.high - entry.low, most)) if entry.whole else wanted for entry in entries]
    return fill(replace(plain, bins=bins), bounds=[[entry.low, entry.high] for entry in entries])


def _box_entries(work: Workload) -> list[_Entry]:
    """An open or loose side is closed at twice the distance from the middle that random play reached."""
    layout, entries = ObservationLayout(work.observation), []
    for slot in (slot for slot in layout.slots if slot.leaf.kind == "Box"):
        if slot.leaf.size > MOST_FEATURES:
            raise InputError(
                f"A table over the {slot.leaf.size:,} numbers of {slot.leaf} would be far too large."
            )
        seen = layout.split(work.seen)[slot.is_bytes][:, slot.span].astype(np.float64)
        seen = np.nan_to_num(seen if len(seen) else np.zeros((1, slot.leaf.size)), posinf=0, neginf=0)
        for low, high, values in zip(*slot.leaf.bounds, seen.T, strict=True):
            is_flag = (low, high) == (0, 1) and np.isin(values, (0, 1)).all()
            whole = bool(np.dtype(slot.leaf.dtype).kind != "f" or is_flag)
            usual = values if whole else _without_outliers(values)
            margin = math.ceil(np.ptp(usual) / 2) if whole else np.ptp(usual) / 2 or 1
            lowest, highest = usual.min() - margin, usual.max() + margin
            start = low if low > -OPEN_BOUND else lowest
            end = high if high < OPEN_BOUND else highest
            if not whole and 0 < LOOSE * np.ptp(usual) < end - start:
                start, end = lowest, highest
            pad = 0.5 if whole or start == end else 0.0
            entries.append(_Entry(float(start - pad), float(end + pad), whole or start == end))
    return entries


def _without_outliers(values: np.ndarray) -> np.ndarray:
    median, spread = bulk_of(values[:, None])
    return values[np.abs(values - median) <= FAR * spread]


def _context(settings: Bandit, work: Workload) -> str:
    if settings.context != "auto":
        return settings.context
    return "table" if work.observation.kind == "Discrete" else "linear"


def choose_copies(config: Config, settings: TabularAlgorithm, work: Workload) -> int:
    """Copies in each runner. A bandit's batch grows to this size."""
    if isinstance(settings, Bandit):
        wanted = 64.0 if work.vectorised else 16.0
    else:
        moves = min(config.stop.steps or math.inf, 40 * (config.stop.episodes or math.inf))
        most = 1024 if work.vectorised and min(moves, config.stop.seconds or math.inf) < math.inf else 16
        is_long = (config.stop.steps or 0) > LONG_RUN
        wanted = min(moves / (MOVES_IN_A_LONG_RUN if is_long else MOVES_OF_A_COPY), most)
    if settings.batch != "auto":
        wanted = min(wanted, settings.batch)
    return max(int(wanted / max(config.resources.runners, 1)), 1)


def choose_batch(config: Config, settings: TabularAlgorithm, work: Workload, copies: int) -> int:
    """Rounds are short, because what a table learns should change its very next moves."""
    if settings.batch != "auto":
        return settings.batch
    runners = config.resources.runners
    return copies * max(runners, 1) * (1 if isinstance(settings, Bandit) else 32 if runners else 4)


def choose_settings(
    config: Config, settings: TabularAlgorithm, model: ModelSettings, work: Workload, batch: int
) -> Algorithm:
    if config.resources.learners > 1:
        raise InputError(f"{settings.name} keeps one table, so resources.learners can be at most 1.")
    if isinstance(settings, Bandit):
        return fill(settings, batch=batch, context=_context(settings, work))
    if isinstance(settings, Sarsa) and settings.policy is not None and config.curiosity:
        raise InputError(f"{settings.name} follows algorithm.policy, so curiosity cannot steer it.")
    return fill(settings, batch=batch, initial=OPTIMISM * float(config.curiosity))


def check_size(policy_spec: PolicySpec) -> None:
    settings, actions = policy_spec.algorithm, math.prod(ActionLayout(policy_spec.action).choices)
    seats = len(policy_spec.agents) if policy_spec.model.seat else 1
    if isinstance(settings, Bandit) and settings.context != "table":
        features = features_of(policy_spec) if settings.context == "linear" else 1
        if features > MOST_FEATURES or 2 * seats * actions * features**2 > MOST_ENTRIES:
            raise InputError(
                f"{actions:,} arms with {features:,} features each are too many for linear estimates. "
                "Set algorithm.context=none, or use dqn."
            )
        return
    states = Cells(policy_spec.observation, policy_spec.model, seats).count
    if states * actions > MOST_ENTRIES:
        size = f"{states:,}" if states < 10**15 else f"{Decimal(states):.1e}"
        total = f"{states * actions:,}" if states < 10**15 else f"{Decimal(states * actions):.1e}"
        raise InputError(
            f"{settings.name} would need a table of {size} states x {actions:,} actions = {total} entries, "
            f"and the limit is {MOST_ENTRIES:,}. Use fewer model.bins, or a network such as dqn."
        )
