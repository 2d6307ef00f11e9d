"""From rows of observations to numbers that a network can learn from. Nothing here is trained."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.protocol import GOAL_KEYS
from sparring.envs.spaces import ObservationLayout, Path, Slot, Space
from sparring.policies.normalisation import BULK_CLIP, CLIP, Entries, Scale
from sparring.policies.settings import ModelSettings

SMALLEST_IMAGE, SMALLEST_PICTURE = 5, 36
"""Sides. What lies between is a board or a grid."""


class Image(NamedTuple):
    height: int
    width: int
    channels: int
    channels_first: bool

    @property
    def cells(self) -> int:
        return self.height * self.width

    def planes(self, flat: Tensor) -> Tensor:
        """[n, channel, height, width], with the channels adjacent in memory."""
        height, width, channels, channels_first = self
        if channels_first:
            return flat.reshape(-1, channels, height, width).contiguous(memory_format=torch.channels_last)
        return flat.reshape(-1, height, width, channels).permute(0, 3, 1, 2)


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


def board_of(leaf: Space, model: ModelSettings) -> Image | None:
    """The leaf as `model.board`. Its planes come first, unless its own shape has them last."""
    board = model.board
    if not (model.has_board and isinstance(board, list) and len(board) == 3):
        return None
    planes, height, width = board
    if (options := options_of(leaf)) is not None:  # one-hot, with a plane for each
        fits = leaf.size == height * width and (options == planes).all()
        return Image(height, width, planes, False) if fits else None
    if leaf.size != planes * height * width:
        return None
    return Image(height, width, planes, leaf.shape != (height, width, planes))


def _is_measured(leaf: Space) -> bool:
    """Whether it holds plain numbers, and not choices or a picture."""
    image = image_of(leaf)
    return leaf.kind == "Box" and not (image and min(image.height, image.width) >= SMALLEST_PICTURE)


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


class ObservationPreprocessor(nn.Module):
    """Splits rows into leaves: choices one-hot, pictures and bits on [0, 1], and numbers by their `Scale`."""

    mean: Tensor
    gain: Tensor
    bulk_gain: Tensor
    limit: Tensor
    fitted: Tensor
    """Whether the scale was ever set."""

    def __init__(self, space: Space, model: ModelSettings) -> None:
        super().__init__()
        self.layout = ObservationLayout(space)
        self.width = sum(width_of(leaf) for _, leaf in space.leaves)
        self.one_hots = nn.ModuleDict()
        self.slots = list(self.layout.slots)
        self.moved: list[slice] = []
        """Spans of bytes that are scaled, and so are appended to the floats."""
        count, scales_all = self.layout.floats, model.scale_observations == "all"
        for index, slot in enumerate(self.layout.slots):
            leaf = slot.leaf
            if (options := options_of(leaf)) is not None:
                self.one_hots[str(index)] = OneHot(options)
            is_code = slot.is_bytes and _is_measured(leaf) and (scales_all or max(leaf.high) > 1)
            if is_code and model.scale_observations:
                self.slots[index] = replace(slot, is_bytes=False, span=slice(count, count + leaf.size))
                self.moved.append(slot.span)
                count += leaf.size
        self.entries = entries = _entries(self.slots, count, model)
        self.standardises = bool(entries.is_scaled.any())
        if self.standardises:
            limit = np.where(entries.is_scaled, CLIP, np.inf)
            self.register_buffer("limit", torch.tensor(np.stack([-limit, limit]), dtype=torch.float32))
            self.register_buffer("mean", torch.from_numpy(np.zeros(count, self.layout.float_dtype)))
            self.register_buffer("gain", torch.tensor(entries.unit, dtype=torch.float32))
            self.register_buffer("bulk_gain", torch.zeros(count))
            self.register_buffer("fitted", torch.zeros(()))

    def forward(self, rows: Tensor, exact: bool = False) -> list[Tensor]:
        """[n, width] -> for each leaf, [n, its width]. Rows of floats may hold the bytes as numbers.

        With `exact`, numbers that are not scaled keep the rows' precision.
        """
        floats, octets = self.split(rows)
        if self.moved:
            own = [floats] if self.layout.floats else []
            floats = torch.cat([*own, *(octets[:, span].float() for span in self.moved)], 1)
        if self.standardises:
            centred = (floats - self.mean).float()
            bulk = (centred * self.bulk_gain).clamp(-BULK_CLIP, BULK_CLIP)
            floats = (centred * self.gain).clamp(*self.limit) + bulk
        elif floats.dtype == torch.float64 and not exact:
            floats = floats.float()
        return [self._leaf(i, s, octets if s.is_bytes else floats) for i, s in enumerate(self.slots)]

    def split(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Their floats and their bytes. Rows of one kind serve as both."""
        floats = octets = rows
        if self.layout.floats and self.layout.bytes and rows.is_floating_point():
            floats, octets = rows[:, : self.layout.floats], rows[:, self.layout.floats :]
        elif self.layout.floats and self.layout.bytes:
            edge = rows.shape[1] - self.layout.bytes
            dtype = torch.float64 if edge > 4 * self.layout.floats else torch.float32
            floats, octets = rows[:, :edge].flatten().clone().view(dtype).view(len(rows), -1), rows[:, edge:]
        return floats, octets

    def numbers_in(self, rows: np.ndarray) -> np.ndarray:
        """[..., width] -> [..., entry]: what the scale applies to."""
        floats, octets = self.layout.split(rows)
        if not self.moved:
            return floats
        return np.concatenate([floats, *(octets[..., span] for span in self.moved)], -1)

    def _leaf(self, index: int, slot: Slot, half: Tensor) -> Tensor:
        values = half if half.shape[1] == slot.leaf.size else half[:, slot.span]
        if slot.is_bytes:
            top = max(slot.leaf.high)
            return values.float() * (1 / top) if top > 1 else values.float()
        return self.one_hots[str(index)](values) if slot.leaf.kind != "Box" else values

    def scale(self) -> Scale:
        return Scale(*(each.double().numpy(force=True) for each in (self.mean, self.gain, self.bulk_gain)))

    def rescale(self, scale: Scale, chosen: np.ndarray) -> None:
        """Take up a new scale for the chosen entries."""
        for buffer, old, new in zip((self.mean, self.gain, self.bulk_gain), self.scale(), scale, strict=True):
            buffer.copy_(torch.from_numpy(np.where(chosen, new, old)))
        self.fitted.fill_(1)

    def upgrade(self, state: dict[str, Any], prefix: str) -> None:
        """Complete the weights of format 1, which scaled, and clipped, only where bounds were not trusted."""
        if not self.standardises or prefix + "fitted" in state:
            return
        for name, default in {"mean": np.zeros_like(self.entries.unit), "gain": self.entries.unit}.items():
            saved = state.get(prefix + name, torch.empty(0))
            state[prefix + name] = torch.cat([saved, torch.tensor(default[len(saved) :]).float()])
        limit = torch.tensor(np.where(self.entries.is_scaled & ~self.entries.is_trusted, CLIP, np.inf))
        state[prefix + "limit"] = torch.stack([-limit, limit])
        state[prefix + "bulk_gain"], state[prefix + "fitted"] = torch.zeros(len(limit)), torch.ones(())


def _entries(slots: list[Slot], count: int, model: ModelSettings) -> Entries:
    is_scaled, is_trusted, keeps_zero = np.zeros((3, count), bool)
    entries = Entries(is_scaled, is_trusted, keeps_zero, np.ones(count), np.arange(count))
    firsts: dict[tuple[Path, Space], int] = {}
    for slot in slots:
        leaf, span = slot.leaf, slot.span
        if slot.is_bytes or leaf.kind != "Box" or not (leaf.size and model.scale_observations):
            continue
        is_wide = np.abs(leaf.bounds).max(0) > 1
        is_scaled[span] = is_wide | _is_measured(leaf)
        if model.scale_observations != "all" or not _is_measured(leaf):
            is_trusted[span] = ~is_wide | leaf.is_bytes
            entries.unit[span] = 1 / max(*leaf.high, 1) if leaf.is_bytes else 1
        keeps_zero[span] = bool(model.network) and len(leaf.shape) > 1
        first = firsts.setdefault((_kind_of(slot.path, model), leaf), span.start)
        entries.group[span] = first + _features(leaf, model)
    return entries


def _kind_of(path: Path, model: ModelSettings) -> Path:
    """Equal leaves of one kind share a scale: the two goals, and the entities in a Tuple."""
    if path[-1:] == GOAL_KEYS[1:]:
        return (*path[:-1], GOAL_KEYS[0])
    return tuple(0 if model.network and isinstance(key, int) else key for key in path)


def _features(leaf: Space, model: ModelSettings) -> np.ndarray:
    """For each entry, the first that shares its scale.

    Convolutions treat all cells alike, and the user's network may treat all rows alike. A scale for
    each cell would break that symmetry, so there is one for each channel or column.
    """
    places, image = np.arange(leaf.size), board_of(leaf, model) or image_of(leaf)
    if image and (model.conv or model.network):
        shared = places // image.cells * image.cells if image.channels_first else places % image.channels
    else:
        shared = places % leaf.shape[-1] if model.network and leaf.shape else places
    return shared if all((bound == bound[shared]).all() for bound in leaf.bounds) else places
