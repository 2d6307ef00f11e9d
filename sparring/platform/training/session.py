"""The loop of one run: iterate, evaluate, log and save until it stops."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from pathlib import Path

from sparring.errors import StorageError
from sparring.platform.reports.pictures import Subject, draw_pictures
from sparring.platform.rllib import SparringAlgorithm
from sparring.platform.rllib.collective import LearnerLost
from sparring.platform.runs import RunFolder
from sparring.platform.runs.metrics import Record
from sparring.platform.tracking import Tracker
from sparring.platform.tracking.job import Status
from sparring.platform.training.limit import limit_of
from sparring.platform.training.run import Run
from sparring.platform.training.signals import Signals

logger = logging.getLogger(__name__)

SUMMARY = (
    "steps",
    "episodes",
    "updates",
    "seconds",
    "steps_per_second",
    "time",
    "return",
    "reward_per_step",
    "metrics",
    "rating",
    "exploitability",
)
NOTHING_DONE: Record = dict.fromkeys(("steps", "episodes", "updates", "seconds", "steps_per_second"), 0)
EVALUATION_SHARE = 0.05
SHORTEST_EVALUATION_GAP = 10
MAX_LOSSES = 10
"""Learners that die this often without a new checkpoint in between end the run."""


class Session:
    """Goes on from the folder's newest `checkpoint`, if it has one. The caller holds the folder's lock."""

    def __init__(
        self,
        algorithm: SparringAlgorithm,
        folder: RunFolder,
        signals: Signals,
        on_iteration: Callable[[Record], None] | None,
        checkpoint: Path | None = None,
    ) -> None:
        self.algorithm, self.folder, self.signals = algorithm, folder, signals
        self.on_iteration = on_iteration
        self.config = algorithm.plan.config
        self._evaluation_cost: float | None = None
        self._losses = 0
        folder.checkpoints.check_store()
        self._restore(checkpoint)

    def run(self, on_start: Callable[[RunFolder], None] | None) -> Run:
        self.signals.on_signal = self.algorithm.interrupt
        tracker = Tracker(self.config, self.folder)
        status: Status = "FAILED"
        tracker.start()
        try:
            if game := self.algorithm.plan.game:
                self.folder.set_game(game)
            if on_start:
                on_start(self.folder)
            self._train_through_losses()
            status = "KILLED" if self.signals.number else "FINISHED"
            if status == "FINISHED":
                draw_pictures(Subject(self.algorithm.plan, self.algorithm.networks(), self.folder))
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            tracker.finish(status, self._newest_policy())
            history = self.folder.history()
            last = history[-1] if history else NOTHING_DONE
            summary = {"run": self.folder.path, **{name: last.get(name) for name in SUMMARY}}
            summary |= {"evaluation": last.get("evaluation"), "mlflow_run_id": tracker.run_id}
            summary["limit"] = limit_of(last, self.algorithm.plan) if "time" in last else None
            self.signals.run = run = Run(self.folder.path, summary, history)
        return run

    def _newest_policy(self) -> Path | None:
        try:
            return self.folder.newest_policy()
        except StorageError as error:  # it may be what ended the run, and MLflow must still be told
            logger.warning("%s", error)
            return None

    def _restore(self, checkpoint: Path | None) -> None:
        """Go back to the checkpoint, or to the start if the run has never had one."""
        if checkpoint:
            self.algorithm.restore_from_path(checkpoint)
        run_metrics = self.algorithm.run_metrics
        self.folder.rewind_metrics(run_metrics.steps, checkpoint)
        self._logged_steps = self._saved_steps = run_metrics.steps
        self._evaluated_at = self._saved_at = run_metrics.seconds

    def _train_through_losses(self) -> None:
        while True:
            try:
                if self._losses:
                    self.algorithm.restart()
                    self._restore(self.folder.newest_checkpoint())
                return self._train()
            except LearnerLost as error:
                if self.signals.number:
                    return None
                self._losses += 1
                if self._losses > MAX_LOSSES:
                    raise
                logger.warning("Going back to the newest checkpoint. %s", str(error).splitlines()[0])

    def _train(self) -> None:
        try:
            done = self.algorithm.run_metrics.reaches(self.config.stop)
            while not done and not self.signals.number:
                done = self._iterate()
        except BaseException as error:
            # Raised through native code, the interrupt can come out as another exception.
            if not (self.algorithm.was_cut_short or isinstance(error, KeyboardInterrupt)):
                raise
            self._save_on_interrupt()
            raise KeyboardInterrupt from None
        if self.signals.number:
            self._save_on_interrupt()

    def _iterate(self) -> bool:
        algorithm, run_metrics, evaluation = (
            self.algorithm,
            self.algorithm.run_metrics,
            self.config.evaluation,
        )
        algorithm.pause_at = save_at = self._next_save()
        if evaluation.episodes and evaluation.every_seconds not in ("auto", 0):
            due_at = self._evaluated_at + float(evaluation.every_seconds)
            if due_at > run_metrics.seconds or not algorithm.evaluator.is_evaluating:
                algorithm.pause_at = min(save_at, due_at)
        results = algorithm.train()
        record, done = results["sparring"], results["done"]
        try:
            if not self.signals.number:
                record |= self._evaluate(record, done)
        finally:
            self._log(record)
            if not self.signals.number and (done or run_metrics.seconds >= save_at):
                self._save()
        return bool(done)

    def _next_save(self) -> float:
        """A little early, so that the round in progress also ends within the interval."""
        interval = self.config.checkpoint.every_seconds
        return self._saved_at + max(0.9 * interval - 2 * self.algorithm.longest_round, interval / 2)

    def _evaluation_due(self, record: Record, done: bool) -> bool:
        evaluation = self.config.evaluation
        if not evaluation.episodes:
            return False
        league, is_evaluating = self.algorithm.league, self.algorithm.evaluator.is_evaluating
        if done and (league.evaluation_opponents() or league.kept or is_evaluating):
            return True  # the last policy may be the best
        if is_evaluating:
            return False
        gap = evaluation.every_seconds
        if gap == "auto":
            cost = self._evaluation_cost or self._guess_evaluation_cost(record)
            gap = max(SHORTEST_EVALUATION_GAP, cost / EVALUATION_SHARE)
        return bool(record["seconds"] >= self._evaluated_at + gap)

    def _guess_evaluation_cost(self, record: Record) -> float:
        evaluation = self.config.evaluation
        length = self.algorithm.league.cutoff.expected_length(record["episode_length"])
        steps = evaluation.episodes * length * (1 + len(self.algorithm.league.evaluation_opponents()))
        return float(steps * max(self.config.resources.runners, 1) / (record["steps_per_second"] or 1))

    def _evaluate(self, record: Record, done: bool) -> Record:
        """Begin the evaluation that is due, if any. Returns what the record gains from one that has ended."""
        algorithm, gained = self.algorithm, self._ended_evaluation()
        if not self._evaluation_due(record, done):
            return gained
        self._evaluated_at = algorithm.run_metrics.seconds
        if algorithm.evaluator.works_beside and not done:
            algorithm.begin_evaluation()
            return gained
        began, results = time.perf_counter(), algorithm.evaluate()
        self._evaluation_cost = time.perf_counter() - began
        return {"evaluation": results["sparring"], **results["standing"]} | algorithm.clock.report(
            record["steps"]
        )

    def _ended_evaluation(self) -> Record:
        if not (ended := self.algorithm.evaluator.finished_evaluation()):
            return {}
        self._evaluation_cost = ended.seconds
        return {"evaluation": ended.scores, "evaluation_steps": ended.steps, **ended.standing}

    def _log(self, record: Record) -> None:
        if record["steps"] > self._logged_steps:
            self.folder.append_metrics(record)
            self._logged_steps = record["steps"]
            if self.on_iteration:
                self.on_iteration(record)

    def _save(self, replay: bool = True) -> None:
        run_metrics = self.algorithm.run_metrics
        checksums: dict[str, str] = {}
        with self.folder.checkpoint(run_metrics.steps, self.config.checkpoint.keep, checksums) as path:
            checksums |= self.algorithm.write_checkpoint(path, replay)
        self._saved_steps, self._saved_at, self._losses = run_metrics.steps, run_metrics.seconds, 0

    def _save_on_interrupt(self) -> None:
        """SIGKILL may follow before a large replay is written, so the rest is committed first."""
        if self.algorithm.run_metrics.steps > self._saved_steps:
            self._log(self.algorithm.record() | self._ended_evaluation())
            self._save(replay=False)
            if self.config.checkpoint.replay:
                self._save()
