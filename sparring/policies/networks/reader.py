"""From rows of observations to numbers that a network can learn from. Nothing here is trained."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.spaces import ObservationLayout, Slot, Space
from sparring.policies.settings import ModelSettings

SMALLEST_IMAGE = 5
CLIP = 10.0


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
        self.one_hots = nn.ModuleDict()
        self.is_wide = np.zeros(self.layout.floats, bool)
        for index, slot in enumerate(self.layout.slots):
            if (options := options_of(slot.leaf)) is not None:
                self.one_hots[str(index)] = OneHot(options)
            elif model.scale_observations and not slot.is_bytes:
                self.is_wide[slot.span] = np.abs(slot.leaf.bounds).max(0) > 1
        self.standardises = bool(self.is_wide.any())
        if self.standardises:
            limit = torch.tensor(np.where(self.is_wide, CLIP, np.inf), dtype=torch.float32)
            self.register_buffer("limit", torch.stack([-limit, limit]), persistent=False)
            self.register_buffer("mean", torch.zeros(self.layout.floats))
            self.register_buffer("gain", torch.ones(self.layout.floats))

    def forward(self, rows: Tensor) -> list[Tensor]:
        """[n, width] -> for each leaf, [n, its width]"""
        floats = octets = rows
        if self.layout.floats and self.layout.bytes:
            edge = 4 * self.layout.floats
            floats, octets = rows[:, :edge].flatten().clone().view(torch.float32), rows[:, edge:]
            floats = floats.view(len(rows), -1)
        if self.standardises:
            floats = ((floats - self.mean) * self.gain).clamp(*self.limit)
        return [self._leaf(i, s, octets if s.is_bytes else floats) for i, s in enumerate(self.layout.slots)]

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
