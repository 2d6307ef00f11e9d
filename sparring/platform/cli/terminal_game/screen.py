"""A game, and the policy's probability and value for each move, as text."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sparring.envs.protocol import Frame
from sparring.errors import InputError
from sparring.policies.policy import Policy

STONES, STYLES = "XO", ("bold red", "bold yellow")
BARS, ASCII_BARS = " ▁▂▃▄▅▆▇█", " .:-=+*#@"
RETURNS = np.linspace(-1, 1, 21)
"""In units of the largest. Each has a bar, for the returns that are nearest to it."""
MOST_MOVES_SHOWN = 10
MOST_PIXELS = 64
"""Of a side of an image. A character holds two, one above the other."""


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


def drawn(frame: Frame | Text | None, console: Console) -> Text:
    if not isinstance(frame, np.ndarray):
        return frame if isinstance(frame, Text) else Text.from_ansi((frame or "").rstrip())
    image = Image.fromarray(frame.astype(np.uint8)).convert("RGB")
    image.thumbnail((min(MOST_PIXELS, console.width), MOST_PIXELS))
    if console.options.ascii_only or console.no_color or not console.color_system:
        shades = np.array(image.convert("L"), int)[::2] * len(ASCII_BARS) // 256
        return Text("\n".join("".join(ASCII_BARS[shade] for shade in row) for row in shades))
    colours = [["#" + pixel.tobytes().hex() for pixel in row] for row in np.array(image)]
    return Text("\n").join(
        Text.assemble(*(("▀", f"{top} on {bottom}") for top, bottom in zip(*rows, strict=True)))
        for rows in zip(colours[::2], colours[1::2], strict=False)
    )


def estimates(
    policy: Policy, question: dict[str, Any], bound: float | None, ascii_only: bool
) -> tuple[dict[str, list[str]], str | None]:
    """As much as this kind of policy knows of the mover's return: columns by action, or else a caption."""
    columns = {}
    with suppress(InputError):
        columns["Q"] = [f"{q:+.2f}" for q in policy.q_values(**question)]
        values, weights = policy.return_distribution(**question)
        if values.shape[1] > 1:
            bars, bound = ASCII_BARS if ascii_only else BARS, bound or float(f"{abs(values).max():.2g}") or 1
            heading = f"-{bound:g}{'return':^{len(RETURNS) - 2 * len(f'{bound:g}')}}+{bound:g}"
            rows = zip(values / bound, weights, strict=True)
            columns[heading] = [f"|{_histogram(*each, bars)}|" for each in rows]
    if not columns:
        with suppress(InputError):
            return columns, f"value {policy.value(**question):+.2f}"
    return columns, None


def appraisal(
    place: str, moves: dict[int, str], chances: np.ndarray, columns: dict[str, list[str]], caption: str | None
) -> Table:
    """A row for each legal move, or for the likeliest if there are many."""
    shown = Table(box=None, caption=caption)
    for heading in (place, "chance", *columns):
        shown.add_column(heading, justify="right", no_wrap=True)
    for move in sorted(sorted(moves, key=lambda move: -chances[move])[:MOST_MOVES_SHOWN]):
        shown.add_row(moves[move], f"{chances[move]:.0%}", *(column[move] for column in columns.values()))
    return shown


def _histogram(values: np.ndarray, weights: np.ndarray, bars: str) -> str:
    """Heights go by the root of the probability, so that a small risk still shows."""
    mass = np.bincount(np.abs(values[:, None] - RETURNS).argmin(1), weights, len(RETURNS))
    return "".join(bars[height] for height in (np.sqrt(mass) * (len(bars) - 1)).round().astype(int))
