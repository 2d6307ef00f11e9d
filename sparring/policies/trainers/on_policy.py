"""Learning from the latest rounds' transitions, in a few epochs."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from sparring.policies.executors import round_up
from sparring.policies.experience import Batch, Transitions
from sparring.policies.experience.transitions import ABSENT, END
from sparring.policies.experience.views import sequences
from sparring.policies.losses.returns import lambda_returns
from sparring.policies.networks import Network
from sparring.policies.trainers.base import Arrays
from sparring.policies.trainers.collective import Collective, by_learner
from sparring.policies.trainers.gradient import (
    IMPORTANCE,
    TRACES,
    GradientTrainer,
    at,
    by_member,
    fields_at,
    flat,
    mean_weights,
)

CHUNK_NUMBERS, CHUNK_ROWS = 2**21, 1024
PADDING = -1
MOST_IMPORTANCE = 2.0
"""Where a stale decision's ratio is truncated: V-trace's rho bar and c bar. At the usual 1, every change
of the policy shortens the traces, and learning is slower than with no correction at all."""


def minibatches(
    available: int, most: int, epochs: int, rng: np.random.Generator, before: int = 0, after: int = 0
) -> np.ndarray:
    """[update, place]: each epoch has every index below `available` once, in even parts of at most `most`.

    That limit is for all learners together, of whom those of lower rank have `before` and the others `after`.
    A tape serves one shape, so the parts are filled up with PADDING to one of a few sizes.
    """
    count = -(-(before + available + after) // most)
    size = min(most, round_up(max(-(-available // count), 1), digits=5))
    is_real = np.roll(available > np.arange(size * count).reshape(size, count).T, before, 0)
    chosen = np.full((epochs, count, size), PADDING)
    for epoch in chosen:
        epoch[is_real] = rng.permutation(available)
    return chosen.reshape(-1, size)


class OnPolicyTrainer(GradientTrainer):
    """A loss that is right on-policy stays right on stale rollouts: see `corrected`."""

    def __init__(self, network: Network, seed: int, collective: Collective) -> None:
        super().__init__(network, seed, collective)
        self._rollouts: list[Transitions] = []
        self._earlier: deque[Transitions] = deque(maxlen=self.algorithm.rounds_kept - 1)
        self.stale = False
        """Some of this round's transitions were sampled with older weights."""

    def receive(self, transitions: Transitions, steps: int, stale: bool) -> None:
        self._rollouts.append(transitions)
        self.stale |= stale

    def learn(self, progress: float) -> None:
        if self._rollouts:
            latest = _joined(self._rollouts)
            # An algorithm that keeps earlier rounds already learns from older policies, in its own way.
            if self.stale and self.algorithm.rounds_kept == 1:
                latest = self.corrected(self.with_device_copy(latest))
            self.learn_from(self.with_device_copy(_joined([*self._earlier, latest])), progress)
            self._earlier.append(latest)
        self._rollouts, self.stale = [], False

    def corrected(self, transitions: Transitions) -> Transitions:
        """Stale transitions, made to stand for those of the policy as it is now.

        The ratio of that policy to the runner's scales the traces of `lambda_returns` and each row's
        weight in the loss, which is V-trace (Espeholt et al. 2018). `old_log_prob` becomes that policy's, so
        a clip limits this round's own change, as in the decoupled objective (Hilton et al. 2021).
        """
        log_prob = self._current_log_prob(transitions)
        log_ratio = (log_prob - transitions.log_prob).sum(1, where=transitions.seat != ABSENT)
        importance = np.exp(log_ratio.clip(max=np.log(MOST_IMPORTANCE))).astype(np.float32)
        mean = self.moments(importance[transitions.ready])[0, 1] or 1
        columns = {TRACES: importance, IMPORTANCE: (importance / mean).astype(np.float32)}
        return replace(transitions, log_prob=log_prob, added=transitions.added | columns)

    def _current_log_prob(self, transitions: Transitions) -> np.ndarray:
        """[row, member]. Memory runs along the same sequences as it will in the updates."""
        log_prob, ready = transitions.log_prob.copy(), transitions.ready
        for kind in (ready, ~ready & (transitions.next >= END)):
            rows, valid = sequences(transitions.next, kind, self.length)
            for chunk in self._chunks(transitions, rows.shape[1], self.length):
                places, is_real = rows[:, chunk], valid[:, chunk].ravel()
                fields = fields_at(transitions.take, places)
                fields["old_log_prob"] = by_member(transitions.take, "log_prob", places)
                fields["weights"] = mean_weights(is_real)
                found = self._run(self._log_prob, fields).reshape(places.size, self.members)
                log_prob[places.ravel()[is_real]] = found[is_real]
        return log_prob

    def _log_prob(self, batch: Batch) -> Tensor:
        """A network that gives none has no ratio to correct by."""
        return self.network.forward_train(batch).get("log_prob", batch.old_log_prob)

    def learn_from(self, transitions: Transitions, progress: float) -> None:
        """They may be empty, since every learner must make the same calls to the collective."""
        self.run_epochs(transitions)

    def run_epochs(self, transitions: Transitions) -> None:
        transitions = self.with_columns(transitions)
        rows, valid = sequences(transitions.next, transitions.ready, self.length)
        counts, rank = by_learner(self.collective, rows.shape[1]), self.collective.rank
        if not counts.any():
            return
        longest = int(valid.any(1).sum())  # short episodes would leave the rest as padding
        rows, valid = rows[:longest], valid[:longest]
        others = int(counts[:rank].sum()), int(counts[rank + 1 :].sum())
        epochs = int(self.algorithm.epochs)
        starts = minibatches(rows.shape[1], self.total_sequences, epochs, self.rng, *others)
        shares = np.append(valid.sum(0), 0)[starts].sum(1)  # PADDING is the last index

        def gather(chosen: np.ndarray) -> Arrays:
            return self.gather(
                transitions, at(rows, chosen), at(valid, chosen) & (chosen != PADDING)[:, None]
            )

        self.descend(self.in_groups(starts[shares > 0], gather), shares)

    def gather(self, transitions: Transitions, rows: np.ndarray, valid: np.ndarray) -> Arrays:
        """rows, valid: [update, time, sequence]"""
        fields, valid = fields_at(transitions.take, rows, transitions.added), flat(valid)
        fields |= {
            "old_log_prob": by_member(transitions.take, "log_prob", rows),
            "weights": mean_weights(valid),
        }
        if self.algorithm.learns_as_team:
            fields["member_weights"] = mean_weights(
                valid.repeat(self.members, 1) & (fields["seat"] != ABSENT)
            )
        if IMPORTANCE in fields:
            fields["weights"] *= fields[IMPORTANCE]
            if self.algorithm.learns_as_team:
                fields["member_weights"] *= fields[IMPORTANCE].repeat(self.members, 1)
        return self.mirror(fields)

    def predict(self, function: Callable[[Batch], Tensor], transitions: Transitions) -> np.ndarray:
        """A function of a batch for every row, without gradients. Each row has its stored memory.

        Give it a method, and not a new function each time, so that it can be replayed from a tape.
        """
        results = np.zeros(len(transitions), np.float32)
        for rows, fields in self.in_chunks(transitions, np.arange(len(transitions))):
            chunk = self._run(function, fields)
            if len(chunk) != len(rows):
                chunk = chunk.reshape(len(rows), self.members, *chunk.shape[1:])
            if results.shape[1:] != chunk.shape[1:]:
                results = np.zeros((len(transitions), *chunk.shape[1:]), np.float32)
            results[rows] = chunk
        return results

    def _run(self, function: Callable[[Batch], Tensor], fields: Arrays) -> np.ndarray:
        return self.optimiser.executor(_on_batch, [*fields.values()], self.network.device, function, *fields)[
            0
        ]

    def lambda_returns(
        self, transitions: Transitions, values: np.ndarray, lambda_: float | np.ndarray
    ) -> np.ndarray:
        """TD(lambda) for every row, or V-trace if stale. Less `values`, it is the advantage (GAE)."""
        discount = transitions.sign * np.float32(self.algorithm.gamma)
        trace = np.full(len(values), lambda_, np.float32) * transitions.added.get(TRACES, 1)
        return lambda_returns(
            transitions.next, transitions.reward, discount, values, np.zeros_like(values), trace
        )

    def in_chunks(self, transitions: Transitions, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Arrays]]:
        """These rows and their fields, a few minibatches' worth at a time."""
        for chunk in self._chunks(transitions, len(rows), 1):
            yield rows[chunk], fields_at(transitions.take, rows[chunk][None])

    def _chunks(self, transitions: Transitions, available: int, length: int) -> np.ndarray:
        """[chunk, place]: the indices of this many sequences of `length` rows."""
        numbers = self.members * self.network.preprocessor.width + transitions.state.shape[1]
        step = max(self.sequences * self.length, min(CHUNK_NUMBERS // numbers, CHUNK_ROWS // self.members))
        count = -(-available // (step // length))
        # The last chunk is filled up with the first rows again, so that all have one shape.
        return np.resize(np.arange(available), (count, round_up(-(-available // max(count, 1)), digits=4)))

    def replay_state(self) -> Arrays:
        kept = enumerate(self._earlier)
        return {f"{index}.{name}": column for index, each in kept for name, column in each.columns().items()}

    def load_replay(self, state: Arrays) -> None:
        rounds: dict[int, dict[str, Any]] = {}
        for key, column in state.items():
            index, _, name = key.partition(".")
            rounds.setdefault(int(index), {})[name] = column
        self._earlier.clear()
        self._earlier.extend(Transitions(**rounds[index]) for index in sorted(rounds))


def _joined(rollouts: list[Transitions]) -> Transitions:
    return Transitions.join([each for each in rollouts if len(each)] or rollouts[:1])


def _on_batch(function: Callable[[Batch], Tensor], *given: Any) -> list[Tensor]:
    """`given` are the names of the fields, and then their tensors."""
    count = len(given) // 2
    return [function(Batch(zip(given[:count], given[count:], strict=True)))]
