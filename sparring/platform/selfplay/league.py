"""A run's league: its pool of snapshots to train against, their ratings, and its best policy."""

from __future__ import annotations

import math
from statistics import fmean
from typing import Any

import numpy as np

from sparring.platform.config.naming import named_opponents
from sparring.platform.evaluation import Cutoff
from sparring.platform.evaluation.scores import evaluate_with_match
from sparring.platform.evaluation.verdict import Match, cooperate, leads, match_of
from sparring.platform.planning.plan import Plan
from sparring.platform.rollout import Rollout, lineup
from sparring.platform.rollout.opponent_slots import OpponentWeights
from sparring.platform.rollout.opponents import RANDOM, Opponent
from sparring.platform.runs.checkpoints import BEST, SNAPSHOTS
from sparring.platform.selfplay import exploitability
from sparring.platform.selfplay.exploiters import train_exploiter
from sparring.platform.selfplay.ladder import Ladder
from sparring.platform.selfplay.pickers import ExploitersOnly, Nash, build_picker, checked_weights
from sparring.platform.selfplay.pool import Pool, Snapshot
from sparring.policies.networks.base import draw

RATED, EXPLOITERS = "rated", "exploiters"
Scores = dict[str, dict[str, Any]]
"""What `evaluate` found, by opponent or "self"."""


class League:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.config = plan, plan.config
        config, spec = plan.config, plan.env
        self.cutoff = Cutoff(config)
        self.pool, self.ladder = Pool(), Ladder(config, self.cutoff)
        self.picker = build_picker(config)
        self._has_sides = lineup.two_sides(config, spec) is not None
        # Several agents alone do not show that a game is competitive: without teams, they may cooperate.
        evidence = spec.negamax, spec.teams, config.teams, config.evaluation.against, self.picker
        self._is_contest = self._has_sides and any(evidence)
        self._may_compete = self._has_sides and plan.may_compete
        self.kept: dict[str, Snapshot] = {}
        """The BEST policy, and the one that later ones are RATED against: the ladder's anchor."""
        self._best_merit: list[float] = []
        self._period: int | None = None
        self.exploiters = 0
        """How many have been trained. The last may not have joined the pool yet."""
        self._unreported: list[dict[str, Any]] = []

    def evaluation_opponents(self) -> list[Any]:
        return self.config.evaluation.against or ([RANDOM] if self._is_contest or self._may_compete else [])

    def claim_snapshot(self, steps: int, progress: float) -> bool:
        """Whether one is due. The caller must then `admit` it."""
        self_play = self.config.self_play
        every = self_play.snapshot_every
        period = math.floor(progress * self_play.pool_size) if every == "auto" else steps // every
        if is_due := self._has_sides and period != self._period and steps not in self.pool:
            self._period = period
        return is_due

    def needs_exploiter(self, steps: int, progress: float) -> bool:
        """They divide the run into equal parts."""
        wanted = self.config.self_play.exploiters
        return self.exploiters < min(math.floor(progress * (wanted + 1)), wanted) and steps not in self.pool

    def exploiter_of(self, target: Snapshot, stage: int) -> Snapshot:
        """The caller must then `admit` it."""
        budget = self.config.self_play.exploiter_steps
        if budget == "auto":
            budget = math.ceil(target.steps / (self.exploiters + 1) / 2)
        exploiter, report = train_exploiter(self.plan, target, budget, stage, self.cutoff)
        self.exploiters += 1
        self._unreported.append(report)
        return exploiter

    def report(self) -> dict[str, Any]:
        """For a line of metrics.jsonl: the exploiters since the last."""
        reports, self._unreported = self._unreported, []
        return {EXPLOITERS: reports} if reports else {}

    @property
    def admits_by_matches(self) -> bool:
        """A snapshot has to play the pool to join it, and training does not change the picker meanwhile."""
        return type(self.picker) is Nash and bool(self.pool)

    def admit(self, snapshot: Snapshot, stage: int) -> None:
        self.pool.add(snapshot, self.config.self_play.pool_size)
        if self.picker:
            self.picker.admit(self.pool, stage)

    def opponents(self, steps: int) -> tuple[OpponentWeights, ...]:
        if not self.picker or (type(self.picker) is ExploitersOnly and not self.pool.exploiters):
            return ()
        weights = np.array([checked_weights(self.picker, self.pool, side) for side in (0, 1)])
        chosen = draw(weights, np.random.default_rng([self.config.seed, steps]).random(2))
        snapshots = list(self.pool.values())
        return tuple(snapshots[index].opponent_weights for index in chosen)

    def observe(self, rollout: Rollout) -> None:
        if self.picker and rollout.match_results is not None:
            self.picker.observe(rollout.match_results)

    def assess(self, snapshot: Snapshot, stage: int) -> tuple[Scores, dict[str, float]]:
        """Its scores and its `standing`."""
        config, scores, matches = self.config, {}, {}
        is_rated = self._is_contest or (self._may_compete and self._shows_a_contest(snapshot, stage))
        for name, opponent in named_opponents(
            self.evaluation_opponents() if is_rated else config.evaluation.against
        ).items():
            scores[name], returns = evaluate_with_match(
                config,
                snapshot.networks,
                against=opponent,
                episodes=max(config.evaluation.episodes, 1),
                greedy=config.evaluation.greedy,
                seed=config.seed,
                stage=stage,
                cutoff=self.cutoff,
            )
            if returns is not None:
                matches[name] = match_of(returns)
        return scores, self.standing(snapshot, matches, stage) if is_rated else {}

    def _shows_a_contest(self, snapshot: Snapshot, stage: int) -> bool:
        """Once a game of two has been rated, it stays so."""
        if self.ladder.results:
            return True
        (returns,) = self.ladder.play(snapshot, [Opponent()], stage)
        return bool(leads(returns).any()) and not cooperate(returns)

    def standing(self, snapshot: Snapshot, matches: dict[str, Match], stage: int) -> dict[str, float]:
        """The `rating`, and `exploitability` where it applies. Its games go into the ladder."""
        standing = {"rating": self.ladder.rate(snapshot, list(self.kept.values()), matches, stage)}
        if not self.plan.fixed and (exact := exploitability.if_quick(self.config, snapshot.networks, stage)):
            standing["exploitability"] = exact["exploitability"]
        return standing

    def keep(self, snapshot: Snapshot, scores: Scores, standing: dict[str, float], stage: int) -> None:
        """As the ladder's anchor, and as the best so far, if it is either."""
        if standing and RATED not in self.kept:
            self.kept[RATED], self._best_merit = snapshot, []  # any earlier merit was a return
        elif standing and self.ladder.has_outgrown(snapshot, self.kept[RATED]):
            self.kept[RATED] = snapshot
        if (merit := [stage, self._merit(standing, scores)]) >= self._best_merit:
            self.kept[BEST], self._best_merit = snapshot, merit

    def _merit(self, standing: dict[str, float], scores: Scores) -> float:
        if "exploitability" in standing:
            return -standing["exploitability"]
        if "rating" in standing:
            return standing["rating"]
        results = [each for each in scores.values() if "score" in each] or [scores["self"]]
        learning = self.plan.learning_agents
        return fmean(
            [x for each in results for agent, x in each["return"].items() if agent in learning] or [0]
        )

    def state(self) -> dict[str, Any]:
        """`policies` by their folders in a checkpoint, and the rest as JSON `data`."""
        saved = {
            f"{EXPLOITERS if each.is_exploiter else SNAPSHOTS}/{steps}": each
            for steps, each in self.pool.items()
        } | self.kept
        data = {
            "steps": {folder: snapshot.steps for folder, snapshot in saved.items()},
            "period": self._period,
            "best_merit": self._best_merit,
            "paired": True,
            "results": list(self.ladder.results),
            "pickers": {self.config.self_play.opponents: self.picker.state()} if self.picker else {},
        }
        return {"policies": {folder: snapshot.networks for folder, snapshot in saved.items()}, "data": data}

    def load_state(self, state: dict[str, Any]) -> None:
        data, kind = state["data"], self.config.self_play.opponents
        saved = {
            folder: Snapshot(steps, state["policies"][folder], folder.startswith(EXPLOITERS))
            for folder, steps in data["steps"].items()
        }
        self.kept = {folder: saved.pop(folder) for folder in (BEST, RATED) if folder in saved}
        self.pool = Pool({snapshot.steps: snapshot for snapshot in saved.values()})
        self.exploiters, self._unreported = self.pool.exploiters, []
        self.ladder = Ladder(self.config, self.cutoff, data["results"])
        self._period, self._best_merit = data["period"], data["best_merit"]
        if "paired" not in data and RATED in self.kept and len(self.plan.policy_specs) > 1:
            # It was saved when such a run's games went to the stronger side, and its best by return.
            self.ladder.results = []
            del self.kept[RATED]
        if self.picker and kind in data["pickers"]:
            self.picker.load_state(data["pickers"][kind])
        elif self.picker:
            self._period = None  # a new picker starts from a new snapshot
