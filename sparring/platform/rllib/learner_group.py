"""The learners of a run: one in the driver, or several actors that average their gradients."""

from __future__ import annotations

import logging
from collections import Counter, deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core import COMPONENT_RL_MODULE
from ray.rllib.core.learner.learner_group import LearnerGroup
from ray.rllib.utils.actor_manager import FaultTolerantActorManager

from sparring.errors import InputError
from sparring.platform.planning.plan import Plan
from sparring.platform.rllib import learner_files
from sparring.platform.rllib.collective import LearnerLost
from sparring.platform.rllib.compute import Stopwatch
from sparring.platform.rllib.delivery import Delivery, learner_of
from sparring.platform.rllib.learner import SparringLearner
from sparring.platform.rllib.learner_files import COMPONENT_REPLAY, Landmark, file_name
from sparring.platform.rllib.runner_group import death_in
from sparring.policies.module import Weights, multi_module

logger = logging.getLogger(__name__)


class _Round(NamedTuple):
    """One that the actors are not done with."""

    report: ray.ObjectRef
    weights: ray.ObjectRef
    """These two are the first learner's."""
    receipts: list[ray.ObjectRef]
    missing: list[ray.ObjectRef]
    """The reports that have not been taken."""


class SparringLearnerGroup(LearnerGroup):
    _worker_manager: FaultTolerantActorManager

    def __init__(self, config: AlgorithmConfig, plan: Plan, gpus: float, options: dict[str, Any]) -> None:
        # LearnerGroup.__init__ goes through Ray Train, whose process group listens on every
        # address and cannot be rebuilt after a death. These are the attributes that its methods use.
        self.config, self._is_shut_down = config, True  # until it is whole
        self._learner: SparringLearner | None = None
        self._workers: list[Any] = []
        self.submitted = 0
        """Rounds so far."""
        self._rounds: deque[_Round] = deque()
        self._shared: ray.ObjectRef | None = None
        self._is_fetched = True
        self.seconds = self.latest_seconds = self.compile_seconds = 0.0
        """The first learner's: on all rounds, on the last, and on compiling if it is an actor."""
        learner_class: Any = config.learner_class
        if count := plan.config.resources.learners:
            actor_class: Any = ray.remote(learner_class).options(**options)
            self._workers = [
                actor_class.remote(config=config, plan=plan, gpus=gpus, rank=i) for i in range(count)
            ]
            self.module = multi_module(plan.networks())
        else:
            self._learner = learner = learner_class(config=config, plan=plan, gpus=gpus)
            learner.build()
            self.module = learner.module
            """In the driver. It has the latest weights after `fetch_weights`."""
        self._worker_manager = FaultTolerantActorManager(self._workers)
        self._is_shut_down = False

    @property
    def is_remote(self) -> bool:
        return bool(self._workers)

    @property
    def version(self) -> int:
        """The rounds that the latest weights have learned from."""
        return self.submitted - self.unfinished

    @property
    def unfinished(self) -> int:
        """Rounds."""
        return len(self._rounds)

    @property
    def answers(self) -> list[ray.ObjectRef]:
        """What the oldest of those still waits for."""
        return list(self._rounds[0].missing) if self._rounds else []

    def build(self) -> None:
        """Wait for the actors, and introduce them to each other."""
        rendezvous = (
            self._gather([self._workers[0].host_rendezvous.remote()])[0] if len(self._workers) > 1 else None
        )
        self._gather([worker.join.remote(rendezvous) for worker in self._workers])

    def update(self, deliveries: list[Delivery], progress: float) -> None:  # type: ignore[override]
        """Learn from a round. Actors only begin to: see `answers` and `finish`."""
        stale = [each.version < self.submitted for each in deliveries]
        self.submitted += 1
        if self._learner:
            rollouts = [each.sampled.rollout for each in deliveries]
            batches = [(each.transitions, each.steps, old) for each, old in zip(rollouts, stale, strict=True)]
            watch = Stopwatch()
            self._learner.update(batches, progress)
            self.latest_seconds, self._shared = watch.seconds, None
            self.seconds += self.latest_seconds
            return
        size = len(self._workers)
        pieces: list[list[Any]] = [[] for _ in range(size)]
        labels: list[list[tuple[int, bool]]] = [[] for _ in range(size)]
        # Several learners count a round's steps apart from their rows, so that all count alike.
        totals: Counter[tuple[tuple[str, ...], bool]] = Counter()
        for (sampled, own, runner, _), old in zip(deliveries, stale, strict=True):
            for index, piece in enumerate(own):
                rank = learner_of(runner, index, size)
                pieces[rank].append(piece)
                labels[rank].append((sampled.rollout.steps if size == 1 else 0, old))
            if size > 1:
                totals[sampled.policies, old] += sampled.rollout.steps
        results, receipts = [], []
        for worker, own, own_labels in zip(self._workers, pieces, labels, strict=True):
            # A call of its own, which may fail for a piece that was lost with its node.
            receipts.append(worker.receive.remote(*own))
            results.append(worker.update_received.options(num_returns=2).remote(own_labels, totals, progress))
        reports = [report for report, _ in results]
        self._rounds.append(_Round(reports[0], results[0][1], receipts, reports))

    def receive(self, answer: ray.ObjectRef) -> None:
        """Take one of the `answers` that is ready."""
        oldest, updated = self._rounds[0], self._gather([answer])[0]
        if updated.lost_rows:
            try:
                ray.get(oldest.receipts)
            except RayError as error:
                cause = type(death_in(error)).__name__
                logger.warning("Some rollouts were lost on their way (%s), and are not learned from.", cause)
        if answer == oldest.report:
            self.latest_seconds = updated.seconds
            self.seconds += updated.seconds
            self.compile_seconds += updated.compile_seconds
        if len(oldest.missing) > 1:
            oldest.missing.remove(answer)
        else:
            self._shared, self._is_fetched = oldest.weights, False
            self._rounds.popleft()

    def finish(self) -> None:
        while self._rounds:
            self.receive(ray.wait(self.answers)[0][0])

    def check_alive(self) -> None:
        """Raises LearnerLost."""
        if self._workers:
            self._gather([worker.__ray_ready__.remote() for worker in self._workers])

    def shared_weights(self) -> ray.ObjectRef:
        """The latest, for runners. A remote learner's do not pass through the driver."""
        self._shared = self._shared or ray.put(self.module.get_state())
        return self._shared

    def fetch_weights(self) -> None:
        if not self._is_fetched:
            self.module.set_state(self._gather([self.shared_weights()])[0])
            self._is_fetched = True

    def statistics(self) -> tuple[int, dict[str, dict[str, float]]]:
        """The first learner's."""
        return self._on_each("statistics")[0]

    def states(self, replay: bool) -> list[dict[str, Weights]]:
        """Each learner's, without the weights."""
        left_out = [COMPONENT_RL_MODULE] if replay else [COMPONENT_RL_MODULE, COMPONENT_REPLAY]
        return self._on_each("get_state", not_components=left_out)

    def load_states(self, weights: Weights, states: Sequence[dict[str, Weights]] = ({},)) -> None:
        """If there are more learners than states, they are used again in turn."""
        self.finish()
        self.fetch_weights()  # `weights` may be those of only some policies
        whole = [{**state, COMPONENT_RL_MODULE: weights} for state in states]
        if self._learner:
            self._learner.set_state(whole[0])
        else:
            self._gather(
                [worker.set_state.remote(whole[i % len(whole)]) for i, worker in enumerate(self._workers)]
            )
            self.module.set_state(weights)
        self._shared, self._is_fetched = None, True

    @property
    def size(self) -> int:
        return len(self._workers) or 1

    def write_files(self, part: str, folder: Landmark) -> dict[str, str]:
        """Each learner's file of this part. Returns their checksums, by name."""
        checksums = {}
        for rank, (spare, checksum) in enumerate(
            self._on_each("apply", learner_files.write_part, part, folder)
        ):
            checksums[name := file_name(part, rank)] = checksum
            if spare:
                learner_files.download(partial(self._ask, rank), spare, folder.file.with_name(name))
        return checksums

    def read_files(self, part: str, folder: Landmark, saved: int, policies: list[str]) -> None:
        """If there are more learners than the `saved` ones, their files are used again in turn."""
        if part == COMPONENT_REPLAY and saved != self.size:
            logger.warning(
                "The checkpoint is of %d learners, not %d. Each takes what fits of one's replay.",
                saved,
                self.size,
            )
        for rank in range(self.size):
            file = folder.file.with_name(file_name(part, rank % saved))
            learner_files.restore(partial(self._ask, rank), part, file, folder, policies)

    def shutdown(self) -> None:
        if not self._is_shut_down and ray.is_initialized():
            self._worker_manager.clear()
        self._is_shut_down = True

    def _ask(self, rank: int, function: Callable[..., Any], *arguments: Any) -> Any:
        if self._learner:
            return function(self._learner, *arguments)
        return self._gather([self._workers[rank].apply.remote(function, *arguments)])[0]

    def _on_each(self, method: str, *arguments: Any, **named: Any) -> list[Any]:
        if self._learner:
            return [getattr(self._learner, method)(*arguments, **named)]
        self.finish()
        return self._gather([getattr(worker, method).remote(*arguments, **named) for worker in self._workers])

    @staticmethod
    def _gather(answers: list[ray.ObjectRef]) -> list[Any]:
        """Fail with the first learner that does, for the others would wait for it."""
        try:
            waiting = answers
            while len(waiting) > 1:
                ready, waiting = ray.wait(waiting)
                ray.get(ready)
            return ray.get(answers)
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            if isinstance(cause, LearnerLost | RayError):
                raise LearnerLost(f"A learner died: {error}") from error
            if isinstance(cause, InputError | FloatingPointError | OSError):
                raise cause from error
            raise
