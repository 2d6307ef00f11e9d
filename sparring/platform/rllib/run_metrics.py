"""A run's counters and moving averages, and whether they reach a `Stop`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sparring.platform.config import Stop
from sparring.platform.config.schema import DEFAULT_STEPS
from sparring.platform.planning.plan import Plan
from sparring.platform.rollout import Rollout

WINDOW = 100
"""Returns, lengths and metrics are means over this many latest episodes."""
COUNTERS = ("steps", "episodes", "seconds", "stage", "stage_began")


class RunMetrics:
    def __init__(self, plan: Plan) -> None:
        self.config, self.agents = plan.config, plan.agents
        self.steps = self.episodes = self.stage = 0
        self.seconds = 0.0
        self.stage_began = 0
        """Episodes that had ended when the curriculum's current stage began."""
        self._learning = [plan.agents.index(agent) for agent in plan.learning_agents]
        self._metric_names = list(plan.config.metrics)
        self._summed = [name for name, how in plan.config.metrics.items() if how == "sum"]
        self._totals = np.zeros(len(self._metric_names))
        self._missing = list(range(len(self._metric_names)))
        self._window = np.zeros((0, len(self.agents) + 1 + len(self._metric_names)))
        self._unmerged: list[Any] = []
        self._reward, self._reward_steps = np.zeros((2, len(self.agents)))

    def add(self, rollout: Rollout, stage: int) -> None:
        """`stage` is that of the curriculum in which it was sampled."""
        self.steps += rollout.steps
        present = ~np.isnan(rollout.reward)
        np.add(self._reward_steps, rollout.steps, self._reward_steps, where=present)
        np.add(self._reward, rollout.reward, self._reward, where=present)
        if ended := len(rollout.episodes.lengths):
            self.episodes += ended
            if self._summed:
                self._totals += np.nansum(rollout.episodes.metrics, 0)
            if self._missing:
                self._missing = [k for k in self._missing if np.isnan(rollout.episodes.metrics[:, k]).all()]
            self._unmerged.append(rollout.episodes)
            if len(self._unmerged) > WINDOW:
                del self._unmerged[0]
        if stage < self.stage:  # its episodes say nothing about the current stage
            self.stage_began = self.episodes

    def missing_metrics(self) -> list[str]:
        """Those that no episode has reported so far."""
        return [self._metric_names[k] for k in self._missing]

    def share_of(self, stop: Stop) -> float | None:
        """How far the run is towards its nearest limit in steps, episodes or seconds, if it has one."""
        limits = ((self.steps, stop.steps), (self.episodes, stop.episodes), (self.seconds, stop.seconds))
        return max([done / limit for done, limit in limits if limit], default=None)

    @property
    def progress(self) -> float:
        """The fraction of the run that is done, for schedules. It passes 1 if training goes on beyond the
        end.
        """
        share = self.share_of(self.config.stop)
        return self.steps / DEFAULT_STEPS if share is None else share

    def reaches(self, stop: Stop, since_episode: int = 0) -> bool:
        if (self.share_of(stop) or 0) >= 1:
            return True
        if (stop.return_ is None and not stop.metrics) or self.episodes - since_episode < WINDOW:
            return False
        returns, _, metrics = self._means()
        if stop.return_ is not None and _mean(returns[self._learning]) >= stop.return_:
            return True
        return any(metrics[self._metric_names.index(name)] >= goal for name, goal in stop.metrics.items())

    def advance_curriculum(self) -> None:
        """A stage that waits for a return or a metric is judged on the episodes since the last began."""
        stages = self.config.curriculum
        while self.stage < len(stages) and self.reaches(stages[self.stage].after, self.stage_began):
            self.stage, self.stage_began = self.stage + 1, self.episodes

    def report(self) -> dict[str, Any]:
        """The figures of a line of metrics.jsonl. `reward_per_step` is since the last report."""
        returns, length, metrics = self._means()
        reward = self._reward / np.where(self._reward_steps, self._reward_steps, np.nan)
        self._reward[:] = self._reward_steps[:] = 0
        share = self.share_of(self.config.stop)
        return {
            "steps": self.steps,
            "episodes": self.episodes,
            "seconds": self.seconds,
            "progress": None if share is None else min(share, 1.0),
            "return": _named(self.agents, returns) or None,
            "reward_per_step": _named(self.agents, reward),
            "episode_length": length if self.episodes else None,
            "metrics": _named(self._metric_names, metrics),
            "totals": {name: float(self._totals[self._metric_names.index(name)]) for name in self._summed},
            "stage": self.stage,
        }

    def team_returns(self) -> np.ndarray:
        """The latest episodes' returns summed over agents, which is RLlib's episode return."""
        return np.nansum(self._latest()[:, : len(self.agents)], axis=1)

    def state(self) -> dict[str, Any]:
        window = [[None if math.isnan(x) else x for x in row] for row in self._latest().tolist()]
        return {
            **{name: getattr(self, name) for name in COUNTERS},
            "window": window,
            "totals": self._totals.tolist(),
            "missing": list(self._missing),
        }

    def load_state(self, state: dict[str, Any]) -> None:
        for name in COUNTERS:
            setattr(self, name, state[name])
        self._totals = np.array(state["totals"], float)
        self._missing = list(state.get("missing", ()))
        self._window = np.array(state["window"], float).reshape(-1, self._window.shape[1])
        self._unmerged = []
        self._reward[:] = self._reward_steps[:] = 0

    def _latest(self) -> np.ndarray:
        """One row for each episode in the window: returns, length, metrics."""
        if self._unmerged:
            rows = [np.column_stack([e.returns, e.lengths, e.metrics])[-WINDOW:] for e in self._unmerged]
            self._window, self._unmerged = np.concatenate([self._window, *rows])[-WINDOW:], []
        return self._window

    def _means(self) -> tuple[np.ndarray, float, np.ndarray]:
        means, agents = _mean(self._latest()), len(self.agents)
        return means[:agents], float(means[agents]), means[agents + 1 :]


def _mean(values: np.ndarray) -> np.ndarray:
    """Along the first axis, of what is not NaN; NaN, without a warning, if nothing is."""
    known = ~np.isnan(values)
    counts = known.sum(0)
    return values.sum(0, where=known) / np.where(counts, counts, np.nan)


def _named(names: Any, values: np.ndarray) -> dict[str, float]:
    return {name: x for name, x in zip(names, values.tolist(), strict=True) if math.isfinite(x)}
