"""What trainers of neural networks share: the optimiser, minibatches and observation normalisation."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

import numpy as np

from sparring.errors import InputError
from sparring.policies.executors import DeviceColumn, stacked
from sparring.policies.experience import Inputs, Transitions
from sparring.policies.experience.replay import NOT_COLUMNS
from sparring.policies.experience.transitions import ABSENT, COLUMNS
from sparring.policies.experience.views import Window
from sparring.policies.networks import Network
from sparring.policies.settings import scheduled
from sparring.policies.trainers.base import Arrays, Trainer
from sparring.policies.trainers.collective import ALONE, Collective, by_learner, total
from sparring.policies.trainers.mirroring import Mirror
from sparring.policies.trainers.objective import Objective
from sparring.policies.trainers.optimiser import Optimiser
from sparring.policies.trainers.running_mean_std import RunningMeanStd

Minibatch = tuple[tuple[str, ...], Sequence[np.ndarray]]
"""The names of its fields, and their arrays."""
Take = Callable[[str, np.ndarray], np.ndarray]
"""From a column's name and row indices to those rows of it."""
GATHERED_BYTES = 2**18
TRACES, IMPORTANCE = "importance_traces", "importance_weights"
"""The columns that correct for stale rollouts."""
RESERVED = {
    *COLUMNS,
    *NOT_COLUMNS,
    *Window._fields,
    "previous",
    "weights",
    "old_log_prob",
    TRACES,
    IMPORTANCE,
}
"""Names that an algorithm cannot give to a column of its own."""


class GradientTrainer(Trainer):
    objective: Objective

    def __init__(self, network: Network, seed: int, collective: Collective) -> None:
        super().__init__(network, seed, collective)
        self.members, self.objective = network.spec.members, Objective(network)
        self.optimiser = Optimiser(self.objective, self.algorithm, collective, network.is_recorded)
        self.length = self.algorithm.sequence if network.memory_size else 1
        self.total_sequences = max(int(self.algorithm.minibatch) // (self.length * self.members), 1)
        """A minibatch is this many sequences over all learners, each of `length` rows."""
        self.sequences = -(-self.total_sequences // collective.size)
        """This learner's part of them."""
        self._row_bytes = 4 * self.members * network.preprocessor.layout.width + 64
        self._in_step_with = collective
        """For `moments`. Not while it observes, which the learners do not do equally often."""
        preprocessors = {"observation": network.preprocessor, "state": network.state_preprocessor}
        self.normalisers = {
            column: RunningMeanStd(preprocessor, collective)
            for column, preprocessor in preprocessors.items()
            if preprocessor and preprocessor.standardises
        }
        mirrors = self.algorithm.learns_from_mirror_images and not network.memory_size
        self.mirror = Mirror(network.spec.symmetries if mirrors else (), self.algorithm.columns_by_action)
        self._logged: dict[str, float] = defaultdict(float)
        self._times_logged: Counter[str] = Counter()

    def observe(self, transitions: Transitions, steps: int, stale: bool = False) -> None:
        for column, normaliser in self.normalisers.items():
            ready = transitions.ready
            counts = ready if column == "state" else ready[:, None] & (transitions.seat != ABSENT)
            normaliser.observe(getattr(transitions, column), counts)
        self._in_step_with = ALONE
        self.receive(transitions, steps, stale)
        self._in_step_with = self.collective

    def update(self, progress: float) -> None:
        self.gauges["lr"] = scheduled(self.algorithm.lr, progress)
        self.objective.set_progress(progress)
        self.learn(progress)
        for normaliser in self.normalisers.values():
            normaliser.apply(progress)

    @abstractmethod
    def receive(self, transitions: Transitions, steps: int, stale: bool) -> None: ...

    @abstractmethod
    def learn(self, progress: float) -> None: ...

    def with_columns(self, transitions: Transitions) -> Transitions:
        """With those that the algorithm adds."""
        if not (added := self.algorithm.add_columns(self, transitions)):
            return transitions
        for name, column in added.items():
            if name in RESERVED or np.shape(column)[:1] != (len(transitions),):
                raise InputError(
                    f'{self.algorithm.name} adds the column "{name}" of shape {np.shape(column)}. It needs '
                    f"a name that is not taken, and an entry for each of the {len(transitions)} rows."
                )
        arrays = {name: np.asarray(column) for name, column in added.items()}
        narrowed = {name: a.astype(np.float32) if a.dtype.kind == "f" else a for name, a in arrays.items()}
        return replace(transitions, added=transitions.added | narrowed)

    def device_column(self, observations: np.ndarray) -> DeviceColumn | None:
        return DeviceColumn.if_it_pays(observations, self.network.device, self.sequences * self.length)

    def with_device_copy(self, transitions: Transitions) -> Transitions:
        """Their observations go to the GPU once, however many minibatches are then drawn from them."""
        if transitions.on_device or not (copy := self.device_column(transitions.observation)):
            return transitions
        copy.send_first(len(transitions))
        return replace(transitions, on_device=copy)

    def moments(self, *samples: np.ndarray) -> np.ndarray:
        """[sample, 3], over all learners: 1 (or 0 if it is empty), its mean and its mean square."""
        precise = (values.astype(np.float64) for values in samples)
        sums = np.array([[values.size, values.sum(), np.square(values).sum()] for values in precise])
        sums = total(self._in_step_with, sums)
        return sums / np.maximum(sums[:, :1], 1)

    def mean_and_deviation(self, values: np.ndarray) -> tuple[float, float]:
        """Over all learners, which must all ask. The deviation is never 0."""
        _, mean, square = self.moments(values)[0]
        return float(mean), float(np.sqrt(max(square - mean**2, 1e-6 * square, 1e-30)))

    def share_out(self, updates: int, held: int) -> np.ndarray:
        """Split these updates' minibatches among the learners that hold rows to draw from.

        It sets `sequences`, and returns this learner's shares for `descend`: as a gradient weighs as much
        as the rows that it was drawn from, every row counts alike. All learners call it together.
        """
        if self.collective.size == 1:
            return np.full(updates if held else 0, held)
        holds = by_learner(self.collective, held) > 0 if updates else np.zeros(0, bool)
        if not (holders := int(holds.sum())) or not held:
            return np.zeros(updates if holders else 0, np.int64)
        place = int(holds[: self.collective.rank].sum())
        self.sequences = max(len(range(place, self.total_sequences, holders)), 1)
        # Where there are fewer sequences than holders, they take turns.
        first = np.arange(self.updates, self.updates + updates) * self.total_sequences
        return held * ((place - first) % holders < self.total_sequences)

    def in_groups(self, starts: np.ndarray, gather: Callable[[np.ndarray], Arrays]) -> Iterator[Minibatch]:
        """The minibatch for each line of `starts`. Small ones are gathered several at a time, which is
        quicker, so `gather` takes [update, sequence] and gives arrays [update, ...].
        """
        at_once = max(GATHERED_BYTES // (self.sequences * self.length * self._row_bytes), 1)
        for first in range(0, len(starts), at_once):
            gathered = gather(starts[first : first + at_once])
            fields = tuple(gathered)
            for arrays in zip(*gathered.values(), strict=True):
                yield fields, arrays

    def descend(self, minibatches: Iterable[Minibatch], shares: np.ndarray) -> Arrays:
        """Take a step for each share. Returns the feedback of this learner's minibatches, [step, size].

        A share is what its gradient weighs among the learners', who all give equally many. For a share of
        0 it has no minibatch.
        """
        minibatches, reports, lr = iter(minibatches), [], self.gauges["lr"]
        for share in shares.tolist():
            fields, arrays = next(minibatches, ((), None)) if share else ((), None)
            report = self.optimiser.step(fields, arrays, lr, share)
            self.updates += 1
            self.after_step()
            if report is not None:
                reports.append((self.objective.layout, report))
        feedback: Arrays = {}
        for (names, sizes), alike in groupby(reports, itemgetter(0)):
            table, start = stacked([report for _, report in alike]), len(names)
            for name, summed in zip(names, table[:, :start].sum(0).tolist(), strict=True):
                self._logged[name] += summed
                self._times_logged[name] += len(table)
            for name, size in sizes:
                part, start = table[:, start : start + size], start + size
                feedback[name] = np.concatenate([feedback[name], part]) if name in feedback else part
        return feedback

    def after_step(self) -> None:
        """Called after each gradient step."""

    def statistics(self) -> dict[str, float]:
        """The gauges, and the means of what the loss has logged since the last call."""
        means = {name: summed / self._times_logged.pop(name) for name, summed in self._logged.items()}
        self._logged.clear()
        return means | self.gauges

    def state(self) -> Arrays:
        moments = {name: array.copy() for name, array in self._normalisers_state().items()}
        return super().state() | self.optimiser.state() | moments

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        for name, array in self._normalisers_state().items():
            array[:] = state.get(name, 0)  # format 1 has none, so its scale counts as inherited
        self.optimiser.load_state(state)

    def _normalisers_state(self) -> Arrays:
        return {
            f"moments.{column}.{name}": array
            for column, normaliser in self.normalisers.items()
            for name, array in normaliser.state().items()
        }


def by_member(take: Take, name: str, rows: np.ndarray) -> np.ndarray:
    """A column at rows [..., time, sequence], as [..., time * sequence * member, ...]."""
    column, (*lead, time, count) = take(name, rows.ravel()), rows.shape
    return column.reshape(*lead, time * count * column.shape[1], *column.shape[2:])


def inputs_at(take: Take, rows: np.ndarray) -> Inputs:
    """For rows [..., time, sequence]."""
    observation, mask, seat = (by_member(take, name, rows) for name in ("observation", "mask", "seat"))
    return Inputs(observation, mask, seat, by_member(take, "memory", rows[..., :1, :]))


def fields_at(take: Take, rows: np.ndarray, added: Iterable[str] = ()) -> Arrays:
    """What every batch has of rows [..., time, sequence], but for its weights."""
    places = flat(rows)
    by_row = {name: take(name, places) for name in ("state", *added)}
    return {**inputs_at(take, rows)._asdict(), "action": by_member(take, "action", rows), **by_row}


def at(sequences: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """[time, sequence] at the places [update, sequence] -> [update, time, sequence]"""
    return sequences.take(chosen, 1).swapaxes(0, 1)


def flat(array: np.ndarray) -> np.ndarray:
    """[..., time, sequence] -> [..., time * sequence]"""
    return array.reshape(*array.shape[:-2], -1)


def mean_weights(valid: np.ndarray) -> np.ndarray:
    """Weights that average over the valid entries of the last axis."""
    return valid / np.maximum(valid.sum(-1, np.float32, keepdims=True), 1)
