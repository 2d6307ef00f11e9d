"""Seeds for the copies of an environment, and noticing when they have no effect."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from sparring.envs.adapters.copy import ApiViolation

MOST_EPISODES_COMPARED = 48
CHANGES_THAT_RULE_OUT_CHANCE = 16

COPIES_IN_LOCKSTEP = ApiViolation(
    "Copies that were given different seeds start the same series of episodes, so more copies, runners "
    "or seeds add no variety.",
    "Take all randomness from a generator that reset(seed=...) seeds, and not from one with a fixed seed.",
)


def seeds_from(seed: int) -> Iterator[int]:
    """Distinct seeds that any library takes, far from those of another `seed`."""
    start = int(np.random.SeedSequence(seed).generate_state(1)[0])
    return (number % 2**31 for number in itertools.count(start))


class Lockstep:
    """Compares how the episodes of the first two copies start. It warns if they vary, and vary alike."""

    def __init__(self, watching: bool) -> None:
        self.watching = watching
        self._starts: tuple[list[int], list[int]] = ([], [])

    def observe(self, copy: int, observations: list[np.ndarray]) -> None:
        """observations: the copy's own, by group"""
        if copy > 1 or len(self._starts[copy]) == MOST_EPISODES_COMPARED:
            return
        self._starts[copy].append(hash(tuple(rows.tobytes() for rows in observations)))
        pairs = list(zip(*self._starts, strict=False))
        if any(first != second for first, second in pairs) or len(pairs) == MOST_EPISODES_COMPARED:
            self.watching = False
        elif sum(a != b for a, b in itertools.pairwise(pairs)) >= CHANGES_THAT_RULE_OUT_CHANCE:
            self.watching = False
            COPIES_IN_LOCKSTEP.warn()
