"""An action is one row: an index from 0 for each choice, and the environment's own numbers for a Box."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from sparring.envs.spaces.space import Space, nest, part_at


class ActionLayout:
    def __init__(self, space: Space) -> None:
        self.space = space
        leaves = [leaf for _, leaf in space.leaves]
        self.width = space.size
        self.low, self.high = (np.concatenate([leaf.bounds[i] for leaf in leaves]) for i in (0, 1))
        self.is_choice = np.concatenate([np.full(leaf.size, leaf.kind != "Box") for leaf in leaves])
        self.choices = tuple((self.high[self.is_choice] - self.low[self.is_choice] + 1).astype(int).tolist())
        """How many options each choice has. A mask is these options, one choice after another."""
        self.mask_width = sum(self.choices)
        self.first_options = np.cumsum(self.choices, dtype=np.int64) - np.array(self.choices, np.int64)
        self.discrete = bool(self.is_choice.all())
        self.dtype = np.dtype(np.int64 if self.discrete else np.float32)
        ends = np.cumsum([leaf.size for leaf in leaves]).tolist()
        self._spans = [slice(end - leaf.size, end) for leaf, end in zip(leaves, ends, strict=True)]

    @cached_property
    def combinations(self) -> np.ndarray:
        """[combination, choice]: the row of every discrete action."""
        return np.indices(self.choices).reshape(len(self.choices), -1).T.copy()

    @cached_property
    def combined_options(self) -> np.ndarray:
        """[combination, choice]: where in a mask each of its options lies."""
        return self.combinations + self.first_options

    def empty(self, *lead: int) -> np.ndarray:
        return np.zeros((*lead, self.width), self.dtype)

    def pack(self, action: Any) -> np.ndarray:
        """The row of an action as the environment takes it."""
        row = np.concatenate([np.ravel(part_at(action, path)) for path, _ in self.space.leaves])
        if row.size != self.width:
            raise ValueError(f"{action!r} is not an action of {self.space}")
        return (row - np.where(self.is_choice, self.low, 0)).astype(self.dtype)

    def unpack(self, row: np.ndarray) -> Any:
        """One row as the action that the environment takes: inside its space, with its dtype."""
        if self.space.kind == "Discrete":
            return int(row[0]) + int(self.space.low[0])
        inside = np.where(self.is_choice, row, np.clip(row, self.low, self.high))
        return nest(self.space, [inside[span] for span in self._spans])

    def unpack_many(self, rows: np.ndarray) -> list[np.ndarray]:
        """Rows as each leaf's stacked values."""
        spans = zip(self.space.leaves, self._spans, strict=True)
        return [leaf.values_of(rows[:, span]) for (_, leaf), span in spans]

    def allows(self, row: np.ndarray, mask: np.ndarray) -> bool:
        """Whether each choice is one of its legal options, and each number finite."""
        chosen = row[self.is_choice].astype(np.int64)
        if not (np.isfinite(row).all() and (chosen >= 0).all() and (chosen < self.choices).all()):
            return False
        return not mask.size or bool(mask[self.first_options + chosen].all())

    def has_options(self, masks: np.ndarray) -> np.ndarray:
        """[..., options] -> [...]: whether every choice has a legal option."""
        return np.asarray(np.logical_or.reduceat(masks, self.first_options, -1).all(-1))

    def pack_mask(self, mask: Any) -> np.ndarray:
        """One array, or nested as Gymnasium's `sample` takes it, as a row of booleans."""
        row = _flat_mask(self.space, mask)
        if row.size != self.mask_width:
            raise ValueError(f"the action mask has {row.size} entries, not {self.mask_width}")
        return row


def _flat_mask(space: Space, mask: Any) -> np.ndarray:
    """A part that has no mask allows everything."""
    if mask is None:
        return np.ones(ActionLayout(space).mask_width, bool)
    if isinstance(mask, Mapping) and space.nested:
        parts = [_flat_mask(part, mask.get(key)) for key, part in zip(space.keys, space.parts, strict=True)]
    elif not isinstance(mask, tuple | list) or all(map(np.isscalar, mask)):
        return np.asarray(mask, bool).ravel()
    elif space.nested and len(mask) == len(space.parts):
        parts = list(map(_flat_mask, space.parts, mask))
    else:
        parts = [_flat_mask(space, part) for part in mask]
    return np.concatenate(parts)
