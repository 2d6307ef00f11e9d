"""Discretising a Box for a table: what `model.bins` and `model.bounds` become."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparring.envs.spaces import ObservationLayout, Space
from sparring.errors import InputError
from sparring.policies.normalisation import bulk_of
from sparring.policies.settings import ModelSettings, fill

OPEN_BOUND = 1e9
"""A bound beyond this stands for none, as the largest number of a type often does."""
FAR, LOOSE = 100, 1000
"""A value this many spreads from the median is an outlier. Bounds this many times wider than the usual
values say nothing of them."""
CELLS_OF_A_BOX, FEWEST_BINS, MOST_BINS = 4096, 3, 32
MOST_NUMBERS = 1024


class _Entry(NamedTuple):
    """One number of a Box."""

    low: float
    high: float
    whole: bool


def choose_bins(model: ModelSettings, observation: Space, seen: np.ndarray) -> ModelSettings:
    """`seen` are rows of some observations."""
    entries = _box_entries(observation, seen)
    for name in ("bins", "bounds"):
        if isinstance(given := getattr(model, name), list) and len(given) != len(entries):
            raise InputError(
                f"model.{name} has {len(given)} entries, but {observation} has {len(entries)} numbers to cut."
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
    return fill(replace(model, bins=bins), bounds=[[entry.low, entry.high] for entry in entries])


def _box_entries(observation: Space, rows: np.ndarray) -> list[_Entry]:
    """An open or loose side is closed at twice the distance from the middle that random play reached."""
    layout, entries = ObservationLayout(observation), []
    for slot in (slot for slot in layout.slots if slot.leaf.kind == "Box"):
        if slot.leaf.size > MOST_NUMBERS:
            raise InputError(
                f"A table over the {slot.leaf.size:,} numbers of {slot.leaf} would be far too large."
            )
        seen = layout.split(rows)[slot.is_bytes][:, slot.span].astype(np.float64)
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


def fewest_bits(observation: Space) -> float:
    """What it takes to number the fewest states that a table gives this observation."""
    return sum(
        leaf.size * math.log2(FEWEST_BINS)
        if np.dtype(leaf.dtype).kind == "f"
        else float(np.log2(leaf.bounds[1] - leaf.bounds[0] + 1).sum())
        for _, leaf in observation.leaves
    )
