"""A league's matches: beside training where sampling overlaps with learning, and else between rounds."""

from __future__ import annotations

from typing import Any

from sparring.platform.rllib.referee import Evaluated, RemoteReferee, evaluate
from sparring.platform.selfplay.league import League
from sparring.platform.selfplay.pool import Snapshot


class Evaluator:
    def __init__(self, league: League, runtime_env: dict[str, Any]) -> None:
        self.league, config = league, league.config
        self.works_beside = config.resources.overlaps
        self._evaluations = RemoteReferee(league.plan, runtime_env)
        self._admissions = RemoteReferee(league.plan, runtime_env)
        if self.works_beside and config.evaluation.episodes and config.evaluation.every_seconds != "auto":
            self._evaluations.start()

    @property
    def is_evaluating(self) -> bool:
        return self._evaluations.job is not None

    def evaluate_here(self, snapshot: Snapshot, stage: int) -> Evaluated:
        """It supersedes one that is still going on beside training."""
        self._evaluations.abandon()
        evaluated = evaluate(self.league, snapshot, stage)
        self.league.keep(snapshot, evaluated.scores, evaluated.standing, stage)
        return evaluated

    def begin_evaluation(self, snapshot: Snapshot, stage: int) -> None:
        kept = {name: each.opponent_weights for name, each in self.league.kept.items()}
        self._evaluations.submit("evaluate", snapshot, stage, kept, self.league.ladder.results)

    def finished_evaluation(self) -> Evaluated | None:
        job, evaluated = self._evaluations.take() or (None, None)
        if job and evaluated:
            self.league.ladder.results = evaluated.ladder
            self.league.keep(job.snapshot, evaluated.scores, evaluated.standing, job.stage)
        return evaluated

    def admit(self, snapshot: Snapshot, stage: int) -> None:
        """One that has to play the pool first joins it in a later `finish_admission`."""
        league = self.league
        self.finish_admission(wait=True)
        if self.works_beside and league.picker and league.admits_by_matches:
            pool = [each.opponent_weights for each in league.pool.values()]
            self._admissions.submit("admit", snapshot, stage, pool, league.picker.state())
        else:
            league.admit(snapshot, stage)

    def finish_admission(self, wait: bool = False) -> None:
        league, (job, state) = self.league, self._admissions.take(wait) or (None, None)
        if job and state and league.picker:
            league.pool.add(job.snapshot, league.config.self_play.pool_size)
            league.picker.load_state(state)
        elif job:
            league.admit(job.snapshot, job.stage)

    def forget(self) -> None:
        """The league has gone back to a checkpoint."""
        self._evaluations.abandon()
        self._admissions.abandon()

    def stop(self) -> None:
        self._evaluations.stop()
        self._admissions.stop()
