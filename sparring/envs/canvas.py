"""Simple shapes, for the pictures of the built-in environments."""

from collections.abc import Iterable, Sequence

import numpy as np

PAPER, FAINT, GREY, INK = "#f7f5f0", "#dcd8ce", "#8d8a83", "#2b2b30"
BLUE, RED, YELLOW, GREEN = "#2f62b3", "#d9483b", "#f2c230", "#3f9b62"
SIDE = 360
"""Pixels along the longer side."""
SMOOTHING = 2
"""Shapes are drawn this many times as large, and then averaged down."""


class Canvas:
    """Places are in the caller's own units, from the top left."""

    def __init__(self, width: float, height: float, colour: str = PAPER) -> None:
        from PIL import Image, ImageDraw

        self._scale = SMOOTHING * SIDE / max(width, height)
        size = max(round(width * self._scale), SMOOTHING), max(round(height * self._scale), SMOOTHING)
        self._image = Image.new("RGB", size, colour)
        self._pen = ImageDraw.Draw(self._image)

    @classmethod
    def of_cells(cls, kinds: np.ndarray, colours: Sequence[str]) -> "Canvas":
        """A unit square for each entry of `kinds`, which indexes the colours."""
        from PIL import Image, ImageColor

        canvas = cls(kinds.shape[1], len(kinds))
        cells = Image.fromarray(np.array([ImageColor.getrgb(each) for each in colours], np.uint8)[kinds])
        canvas._image.paste(cells.resize(canvas._image.size, Image.Resampling.NEAREST))
        return canvas

    def disc(self, x: float, y: float, radius: float, colour: str) -> None:
        radius = max(radius, 3 * SMOOTHING / self._scale)  # or it would vanish in a large world
        self._pen.ellipse(self._at([x - radius, y - radius, x + radius, y + radius]), colour)

    def box(self, left: float, top: float, right: float, bottom: float, colour: str) -> None:
        self._pen.rectangle(self._at([left, top, right, bottom]), colour)

    def text(self, x: float, y: float, text: str, height: float, colour: str = INK) -> None:
        """Centred on the place. Text too small to read is left out."""
        if (size := height * self._scale) >= 7 * SMOOTHING:
            self._pen.text((x * self._scale, y * self._scale), text, colour, anchor="mm", font_size=size)

    def pixels(self) -> np.ndarray:
        return np.asarray(self._image.reduce(SMOOTHING))

    def _at(self, places: Iterable[float]) -> list[float]:
        return [float(place) * self._scale for place in places]
