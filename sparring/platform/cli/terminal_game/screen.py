"""A board, and the policy's probability and value for each move, as text."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from rich.table import Table
from rich.text import Text

from sparring.envs.protocol import MASK_KEY
from sparring.errors import InputError
from sparring.policies.policy import Policy

STONES, STYLES = "XO", ("bold red", "bold yellow")
BARS, ASCII_BARS = " ▁▂▃▄▅▆▇█", " .:-=+*#@"
RETURNS = np.linspace(-1, 1, 21)
"""Each has a bar, for the returns that are nearest to it."""


def board(stones: np.ndarray, gravity: bool) -> Text:
    """stones: [row, column, player]. Columns are numbered where stones fall, and else the empty cells."""
    rows, columns, _ = stones.shape

    def cell(row: int, column: int) -> Text:
        for player in np.flatnonzero(stones[row, column]):
            return Text(STONES[player], STYLES[player])
        return Text("." if gravity else str(row * columns + column + 1), "dim")

    lines = [[cell(row, column) for column in range(columns)] for row in range(rows)]
    if gravity:
        lines.append([Text(str(column + 1)) for column in range(columns)])
    return Text("\n").join(Text("  ").join([Text(), *line]) for line in lines)


def appraisal(policy: Policy, seen: dict[str, Any], agent: str, place: str, ascii_only: bool) -> Table:
    """A row for each legal move, with as much as this kind of policy knows. Returns are the mover's."""
    columns = {"chance": [f"{chance:.0%}" for chance in policy.probabilities(seen, agent)]}
    with suppress(InputError):
        columns["Q"] = [f"{q:+.2f}" for q in policy.q_values(seen, agent)]
        values, weights = policy.return_distribution(seen, agent)
        if values.shape[1] > 1:
            bars = ASCII_BARS if ascii_only else BARS
            heading = f"-1{'return':^{len(RETURNS) - 2}}+1"
            columns[heading] = [f"|{_histogram(*each, bars)}|" for each in zip(values, weights, strict=True)]
    shown = Table(box=None)
    for heading in (place, *columns):
        shown.add_column(heading, justify="right", no_wrap=True)
    for move in np.flatnonzero(seen[MASK_KEY]):
        shown.add_row(str(move + 1), *(column[move] for column in columns.values()))
    if "Q" not in columns:
        with suppress(InputError):
            shown.caption = f"value {policy.value(seen, agent):+.2f}"
    return shown


def _histogram(values: np.ndarray, weights: np.ndarray, bars: str) -> str:
    """Heights go by the root of the probability, so that a small risk still shows."""
    mass = np.bincount(np.abs(values[:, None] - RETURNS).argmin(1), weights, len(RETURNS))
    return "".join(bars[height] for height in (np.sqrt(mass) * (len(bars) - 1)).round().astype(int))
