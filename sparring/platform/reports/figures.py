"""What all plots share."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(width: float, height: float) -> Figure:
    """An empty figure, in inches. Only a run that has a plot waits for matplotlib to load."""
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained")


def literal(text: object) -> str:
    """A user's text as a label: matplotlib reads what lies between dollar signs as a formula."""
    return str(text).replace("$", r"\$")


def to_png(figure: Figure) -> bytes:
    figure.savefig(png := io.BytesIO(), format="png")
    return png.getvalue()
