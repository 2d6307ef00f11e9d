"""Trainers that learn from each round's decisions in a few passes, and then drop them."""

from abc import abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from sparring.policies.executors import round_up
from sparring.policies.experience.transitions import Transitions
from sparring.policies.experience.views import sequences
from sparring.policies.trainers.base import Batch, GradientTrainer, at, inputs_at

CHUNK_NUMBERS, CHUNK_ROWS = 2**21, 1024
PADDING = -1


def minibatches(available: int, most: int, epochs: int, rng: np.random.Generator) -> np.ndarray:
    """[update, place]: each epoch has every index below `available` once, in even parts of at most `most`.

    A tape serves one shape, so the parts are filled up with PADDING to one of a few sizes.
    """
    count = -(-available // most)
    size = min(most, round_up(-(-available // count), digits=5))
    is_real = available > np.arange(size * count).reshape(size, count).T
    chosen = np.full((epochs, count, size), PADDING)
    for epoch in chosen:
        epoch[is_real] = rng.permutation(available)
    return chosen.reshape(-1, size)


class OnPolicyTrainer(GradientTrainer):
    _tables: tuple[Transitions, ...] = ()
    stale = False

    def receive(self, transitions: Transitions, steps: int, stale: bool) -> None:
        self._tables += (transitions,)
        self.stale |= stale

    def learn(self, progress: float) -> None:
        table = Transitions.join(list(self._tables)) if self._tables else None
        self.learn_from(table if table is not None and table.ready.any() else None, progress)
        self._tables, self.stale = (), False

    @abstractmethod
    def learn_from(self, table: Transitions | None, progress: float) -> None:
        """With no table, it must still make its calls to the peers."""

    def passes(self, table: Transitions | None, gather: Callable[[np.ndarray, np.ndarray], Batch]) -> None:
        """Descend in shuffled order. `gather` takes rows [update, time, sequence] and which are real."""
        if table is None:
            self.descend((), 0)
            return
        rows, valid = sequences(table.next, table.ready, self.length)
        longest = int(valid.any(1).sum())  # short episodes would leave the rest as padding
        rows, valid = rows[:longest], valid[:longest]
        starts = minibatches(rows.shape[1], self.sequences, int(self.algorithm.epochs), self.rng)

        def gather_sequences(chosen: np.ndarray) -> Batch:
            return gather(at(rows, chosen), at(valid, chosen) & (chosen != PADDING)[:, None])

        self.descend(self.in_groups(starts, gather_sequences), len(starts))

    def in_chunks(self, table: Transitions, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Batch]]:
        """These rows and their inputs, a few minibatches' worth at a time, each with its stored memory."""
        spec = self.network.spec
        numbers = spec.members * self.network.preprocessor.width + table.state.shape[1]
        step = max(self.sequences * self.length, min(CHUNK_NUMBERS // numbers, CHUNK_ROWS // spec.members))
        count = -(-len(rows) // step)
        # The last chunk is filled up with the first rows again, so that all have one shape.
        for chunk in np.resize(rows, (count, round_up(-(-len(rows) // max(count, 1)), digits=4))):
            yield chunk, inputs_at(table.take, chunk[None])
