"""From rows of observations to numbers that a network can learn from. Nothing here is trained."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.spaces import ObservationLayout, Slot, Space
from sparring.policies.settings import ModelSettings

SMALLEST_IMAGE, SMALLEST_PICTURE = 5, 36
"""Sides. What lies between is a board or a grid."""
CLIP = 10.0
FAINT = 1 / 16


class Image(NamedTuple):
    height: int
    width: int
    channels: int
    channels_first: bool


def image_of(leaf: Space) -> Image | None:
    """The leaf as a picture or a board, if it looks like one."""
    image = None
    if leaf.kind == "Box" and len(leaf.shape) == 2 and leaf.dtype == "uint8" and max(leaf.high) == 255:
        image = Image(leaf.shape[0], leaf.shape[1], 1, False)
    elif leaf.kind in ("Box", "MultiBinary") and len(leaf.shape) == 3:
        a, b, c = leaf.shape
        first = a != b and (b == c or a < c)
        image = Image(b, c, a, True) if first else Image(a, b, c, False)
    return image if image and min(image.height, image.width) >= SMALLEST_IMAGE else None


def _is_measured(leaf: Space) -> bool:
    """Whether it holds plain numbers, and not choices or a picture."""
    image = image_of(leaf)
    return leaf.kind == "Box" and not (image and min(image.height, image.width) >= SMALLEST_PICTURE)


def _is_wide(leaf: Space) -> np.ndarray:
    return np.abs(leaf.bounds).max(0) > 1


def bounds_mislead(space: Space, rows: np.ndarray) -> bool:
    """Whether a leaf that is read by its bounds lies far outside them in these rows, or fills little
    of them, as a grid of small codes does that is declared as bytes up to 255.
    """
    layout = ObservationLayout(space)
    floats, octets = layout.split(rows)
    sizes = [
        octets[:, slot.span].max(initial=0) / max(*slot.leaf.high, 1)
        if slot.is_bytes
        else np.abs(floats[:, slot.span]).max(initial=0)
        for slot in layout.slots
        if _is_measured(slot.leaf) and (slot.is_bytes or not _is_wide(slot.leaf).any())
    ]
    return any(size > CLIP or 0 < size < FAINT for size in sizes)


def options_of(leaf: Space) -> np.ndarray | None:
    """How many values each entry can take, for a leaf that is read as one-hot."""
    if leaf.kind not in ("Discrete", "MultiDiscrete"):
        return None
    low, high = leaf.bounds
    return (high - low + 1).astype(np.int64)


def width_of(leaf: Space) -> int:
    options = options_of(leaf)
    return leaf.size if options is None else int(options.sum())


class OneHot(nn.Module):
    first: Tensor
    most: Tensor

    def __init__(self, options: np.ndarray) -> None:
        super().__init__()
        self.width = int(options.sum())
        self.register_buffer("first", torch.tensor(options.cumsum() - options), persistent=False)
        self.register_buffer("most", torch.tensor(options - 1), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        index = values.long().clamp(min=0).minimum(self.most) + self.first
        return values.new_zeros(len(values), self.width).scatter(1, index, 1.0)


class Reader(nn.Module):
    """Splits rows into leaves: bytes scaled to [0, 1], choices one-hot, wide numbers standardised."""

    mean: Tensor
    gain: Tensor
    limit: Tensor

    def __init__(self, space: Space, model: ModelSettings) -> None:
        super().__init__()
        self.layout = ObservationLayout(space)
        self.width = sum(width_of(leaf) for _, leaf in space.leaves)
        self.one_hots = nn.ModuleDict()
        self.slots = list(self.layout.slots)
        self.moved: list[slice] = []
        """Spans of bytes that are standardised, and so are appended to the floats."""
        wide = [np.zeros(self.layout.floats, bool)]
        for index, slot in enumerate(self.layout.slots):
            is_distrusted = model.scale_observations == "all" and _is_measured(slot.leaf)
            if (options := options_of(slot.leaf)) is not None:
                self.one_hots[str(index)] = OneHot(options)
            elif model.scale_observations and not slot.is_bytes:
                wide[0][slot.span] = _is_wide(slot.leaf) | is_distrusted
            elif is_distrusted:
                start = sum(map(len, wide))
                self.slots[index] = replace(slot, is_bytes=False, span=slice(start, start + slot.leaf.size))
                self.moved.append(slot.span)
                wide.append(np.ones(slot.leaf.size, bool))
        self.is_wide = np.concatenate(wide)
        self.standardises = bool(self.is_wide.any())
        if self.standardises:
            limit = torch.tensor(np.where(self.is_wide, CLIP, np.inf), dtype=torch.float32)
            self.register_buffer("limit", torch.stack([-limit, limit]), persistent=False)
            self.register_buffer("mean", torch.zeros(len(self.is_wide)))
            self.register_buffer("gain", torch.ones(len(self.is_wide)))

    def forward(self, rows: Tensor) -> list[Tensor]:
        """[n, width] -> for each leaf, [n, its width]. Rows of floats may hold the bytes as numbers."""
        floats = octets = rows
        if self.layout.floats and self.layout.bytes and rows.is_floating_point():
            floats, octets = rows[:, : self.layout.floats], rows[:, self.layout.floats :]
        elif self.layout.floats and self.layout.bytes:
            edge = 4 * self.layout.floats
            floats, octets = rows[:, :edge].flatten().clone().view(torch.float32), rows[:, edge:]
            floats = floats.view(len(rows), -1)
        if self.moved:
            own = [floats] if self.layout.floats else []
            floats = torch.cat([*own, *(octets[:, span].float() for span in self.moved)], 1)
        if self.standardises:
            floats = ((floats - self.mean) * self.gain).clamp(*self.limit)
        return [self._leaf(i, s, octets if s.is_bytes else floats) for i, s in enumerate(self.slots)]

    def numbers_in(self, rows: np.ndarray) -> np.ndarray:
        """[..., width] -> [..., entry]: what `mean` and `gain` apply to."""
        floats, octets = self.layout.split(rows)
        if not self.moved:
            return floats
        return np.concatenate([floats, *(octets[..., span] for span in self.moved)], -1)

    def _leaf(self, index: int, slot: Slot, half: Tensor) -> Tensor:
        values = half if half.shape[1] == slot.leaf.size else half[:, slot.span]
        if slot.is_bytes:
            top = max(slot.leaf.high)
            return values * (1 / top) if top > 1 else values.float()
        return self.one_hots[str(index)](values) if slot.leaf.kind != "Box" else values

    @property
    def is_fitted(self) -> bool:
        """Whether its scale was ever set."""
        return bool(self.mean.any() or (self.gain != 1).any())

    def spread_of(self, mean: np.ndarray, variance: np.ndarray) -> float:
        """The largest root mean square that an entry with these moments has, as it is now read."""
        centre, gain = self.mean.numpy(force=True), self.gain.numpy(force=True)
        return float((gain * np.sqrt(variance + (mean - centre) ** 2))[self.is_wide].max())

    def standardise_to(self, mean: np.ndarray, variance: np.ndarray) -> None:
        # An entry that has not varied yet gives no scale but its own size.
        deviation = np.sqrt(variance)
        deviation = np.where(deviation > 1e-6 * np.abs(mean) + 1e-12, deviation, np.maximum(np.abs(mean), 1))
        self.mean.copy_(torch.from_numpy(np.where(self.is_wide, mean, 0)))
        self.gain.copy_(torch.from_numpy(np.where(self.is_wide, 1 / deviation, 1)))
