"""Settings that turn out at run time to have no effect: metrics never reported, and unreachable stops."""

from __future__ import annotations

from contextlib import closing

from sparring.envs.protocol import Request
from sparring.envs.random_play import RandomPlayer
from sparring.errors import did_you_mean
from sparring.platform.config import Config, Stop
from sparring.platform.config.schema import DEFAULT_STEPS
from sparring.platform.config.unused import warn_of
from sparring.platform.planning.plan import Plan
from sparring.platform.process.watchdog import watching
from sparring.platform.rllib.run_metrics import WINDOW, RunMetrics
from sparring.platform.rollout.stages import make_stage
from sparring.platform.runs.metrics import Record
from sparring.policies.algorithms.base import Unused, unused_if

MOVES_TO_FIND_KEYS = 200
MORE_STEPS = "Raise self_play.exploiter_steps"


class UnmetSettings:
    def __init__(self, plan: Plan) -> None:
        self._config, self._declared = plan.config, dict(plan.env.metrics)
        self._rates_end_at_0 = all(each.algorithm.stops_learning() for each in plan.policy_specs.values())
        self._told: set[str] = set()
        self._exploiters: list[Record] = []

    def warn(self, run_metrics: RunMetrics, done: bool) -> None:
        """Warns of each once: at the end, or earlier if the run is waiting for it."""
        self._tell(self._metrics(run_metrics, done) | self._goals(run_metrics, done))

    def warn_of_exploiters(self, record: Record, trained: int, done: bool) -> None:
        wanted = self._config.self_play.exploiters
        if done and trained < wanted:
            self._tell({f"Exploiter {trained + 1} of {wanted}": "the run ended before its turn"})
        self._exploiters += record.get("exploiters", ())
        if any(not each["updates"] for each in self._exploiters):
            self._tell({"self_play.exploiters": f"their steps are too few for an update. {MORE_STEPS}"})
        elif done and sum(each["interval"][1] < 0 for each in self._exploiters) == wanted > 0:
            self._tell({"self_play.exploiters": f"each did worse than the policy itself. {MORE_STEPS}"})

    def _tell(self, unmet: Unused) -> None:
        warn_of({key: reason for key, reason in unmet.items() if key not in self._told})
        self._told |= unmet.keys()

    def _metrics(self, run_metrics: RunMetrics, done: bool) -> Unused:
        """A key may be rare, or belong to a later stage, so the run gets time to show it."""
        config, unmet = self._config, {}
        path, awaited = _awaited(config, run_metrics.stage)
        for name in run_metrics.missing_metrics():
            is_awaited = name in awaited.metrics and run_metrics.episodes - run_metrics.stage_began >= WINDOW
            if f"metrics.{name}" in self._told or not (is_awaited or (done and name not in self._declared)):
                continue
            if run_metrics.episodes:
                hint = did_you_mean(name, _info_keys(config, run_metrics.stage) - {name})
                reason = f'"{name}" has not appeared in `info` in {run_metrics.episodes:,} episodes'
                reason += f".{hint}" if hint else ""
            else:
                reason = "it is reduced over an episode, and none has ended"
            unmet[f"metrics.{name}"] = reason
            unmet |= unused_if(name in awaited.metrics, reason, f"{path}.{name}")
        return unmet

    def _goals(self, run_metrics: RunMetrics, done: bool) -> Unused:
        stop, stages = self._config.stop, len(self._config.curriculum)
        means = [f"stop.{name}" for name in ["return"] * (stop.return_ is not None) + list(stop.metrics)]
        is_endless = (
            not run_metrics.episodes
            and run_metrics.steps >= DEFAULT_STEPS
            and not (stop.steps or stop.seconds)
        )
        return {
            **unused_if(
                done and run_metrics.episodes < WINDOW,
                f"it is judged on the last {WINDOW} episodes, and only {run_metrics.episodes} have ended",
                *means,
            ),
            **unused_if(
                is_endless,
                f"no episode has ended in {run_metrics.steps:,} steps. Add stop.steps or stop.seconds",
                *means,
                *["stop.episodes"] * bool(stop.episodes),
            ),
            **unused_if(
                self._rates_end_at_0 and not done and run_metrics.progress >= 1,
                "with no steps, episodes or seconds in `stop`, algorithm.lr fell to 0 "
                f"over {DEFAULT_STEPS:,} steps",
                "Further training",
            ),
            **unused_if(
                done,
                f"the run ended before curriculum.{run_metrics.stage}.after was reached",
                *(f"curriculum.{index}" for index in range(run_metrics.stage, stages)),
            ),
        }


def _awaited(config: Config, stage: int) -> tuple[str, Stop]:
    if stage < len(config.curriculum):
        return f"curriculum.{stage}.after", config.curriculum[stage].after
    return "stop", config.stop


def _info_keys(config: Config, stage: int) -> set[str]:
    keys: set[str] = set()
    with watching(config), closing(make_stage(config, stage, Request(1, config.seed))) as env:
        env.reset()
        player = RandomPlayer(env, config.seed)
        for _ in range(MOVES_TO_FIND_KEYS):
            env.step(player.actions())
            keys |= env.info_keys()
    return keys
