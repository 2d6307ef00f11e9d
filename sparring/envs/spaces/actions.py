"""An action is one row: an index from 0 for each choice, and the environment's own numbers for a Box.

Rows and masks have a Dict's keys sorted. A user's flat mask has them in the space's own order.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from sparring.envs.spaces.space import Space, nest, part_at
from sparring.errors import did_you_mean


class ActionLayout:
    def __init__(self, space: Space, own: Space | None = None) -> None:
        """`own` is the same space with its keys in the environment's order."""
        self.space, self.own = space, own or space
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

    @cached_property
    def own_choices(self) -> list[int]:
        """The index of each choice, in the environment's order."""
        indices = np.cumsum(self.is_choice) - 1
        spans = {path: span for (path, _), span in zip(self.space.leaves, self._spans, strict=True)}
        return [int(i) for path, leaf in self.own.leaves if leaf.kind != "Box" for i in indices[spans[path]]]

    @cached_property
    def own_options(self) -> np.ndarray | None:
        """Where in a mask each option lies, in the environment's order. None if that is the same order."""
        if self.own_choices == sorted(self.own_choices):
            return None
        return np.concatenate([self.first_options[i] + np.arange(self.choices[i]) for i in self.own_choices])

    def to_own_order(self, options: np.ndarray) -> np.ndarray:
        """[..., options], such as masks or probabilities."""
        return options if self.own_options is None or not options.size else options[..., self.own_options]

    def from_own_order(self, options: np.ndarray) -> np.ndarray:
        return options if self.own_options is None else options[..., self.own_options.argsort()]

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
        return self.from_own_order(_flat_mask(self.own, mask, self.mask_width, "the action mask"))


def _flat_mask(space: Space, mask: Any, width: int, what: str) -> np.ndarray:
    """A part that has no mask allows everything."""
    if mask is None:
        return np.ones(width, bool)
    if isinstance(mask, Mapping):
        for key in (key for key in mask if key not in space.keys):
            hint = did_you_mean(str(key), map(str, space.keys))
            raise ValueError(f"{what} has a key {key!r}, which {space} lacks{hint and ' (' + hint[1:] + ')'}")
        mask = [mask.get(key) for key in space.keys]
        by_part = space.nested
    else:
        by_part = space.nested and _is_nested(mask) and len(mask) == len(space.parts)
    if by_part:
        parts = zip(space.keys, space.parts, mask, strict=True)
        return np.concatenate([_flat_mask(p, own, _options(p), f"{what}[{key!r}]") for key, p, own in parts])
    flags = _flags(mask, what)
    if flags.size != width:
        advice = "it needs a flag for each action" if width else "a Box cannot be masked"
        raise ValueError(f"{what} has {flags.size} entries, not {width}: {advice}")
    return flags


def _options(space: Space) -> int:
    return sum(int((x.bounds[1] - x.bounds[0] + 1).sum()) for _, x in space.leaves if x.kind != "Box")


def _is_nested(mask: Any) -> bool:
    return isinstance(mask, tuple | list) and not all(map(np.isscalar, mask))


def _flags(mask: Any, what: str) -> np.ndarray:
    if _is_nested(mask):
        return np.concatenate([_flags(part, what) for part in mask])
    values = np.asarray(mask).ravel()
    if values.dtype == bool:
        return values
    try:
        values = values.astype(np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{what} must hold numbers, but is {mask!r:.60}") from None
    if not (inside := (values >= 0) & (values <= 1)).all():
        raise ValueError(
            f"{what} holds {values[~inside][0]:g}. It needs 1 for each legal action and 0 for each other, "
            "and not a list of actions or numbers to add to logits"
        )
    return values > 0
