"""Algorithms that learn a table of Q values by state."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sparring.errors import InputError
from sparring.policies.algorithms.base import Unused, unused_if
from sparring.policies.algorithms.table_based import TabularAlgorithm
from sparring.policies.settings import Auto, ModelSettings, Schedule, fill, scheduled, setting

if TYPE_CHECKING:
    from sparring.policies.algorithms.workload import Situation, Workload
    from sparring.policies.networks import Network
    from sparring.policies.spec import PolicySpec
    from sparring.policies.trainers import Collective, Trainer

MOVES_OF_A_COPY, MOVES_IN_A_LONG_RUN, LONG_RUN = 4000, 1000, 200_000
"""Values spread along a copy's path, so more copies are only used while each still makes this many moves.
A long run has steps to spare, and gains more from the speed of a wide batch."""
OPTIMISM = 10
"""With curiosity, an action that was never tried is thought to be worth this many first visits."""


class ValueTable(TabularAlgorithm):
    family = "Tables"
    counts_visits = True

    epsilon: Schedule = setting([0.2, 0.1, 0.0], "Share of random moves in training.", ge=0, le=1)
    softmax: Schedule = setting(0.0, "Temperature of the other moves in training; 0 is greedy.", ge=0)
    initial: float | Auto = setting("auto", "Every value at the start; auto is 0 without curiosity.")

    @property
    def softness(self) -> float:
        """The temperature of the values that are learned, and of the policy that results."""
        return 0.0

    @property
    def follows_later_actions(self) -> bool:
        """Its returns run through the runner's later moves, so they need correcting if those are stale."""
        return False

    def unused(self, situation: Situation) -> Unused:
        return super().unused(situation) | unused_if(
            situation.warm_started, "the values come from `init`", "algorithm.initial"
        )

    def build_network(self, spec: PolicySpec) -> Network:
        from sparring.policies.algorithms.tabular.network import Table

        return Table(spec)

    def build_trainer(self, network: Any, seed: int, collective: Collective) -> Trainer:
        from sparring.policies.algorithms.tabular.temporal_difference import TemporalTrainer

        return TemporalTrainer(network, seed, collective)

    @property
    def needs_long_survey(self) -> bool:
        return True

    def stops_learning(self) -> bool:
        lr: Any = getattr(self, "lr", "auto")
        return lr != "auto" and scheduled(lr, 1.0) == 0

    def choose_copies(self, work: Workload) -> int:
        steps, episodes, seconds = (work.stop.get(key, math.inf) for key in ("steps", "episodes", "seconds"))
        moves = min(steps, 40 * episodes)
        most = 1024 if work.vectorised and min(moves, seconds) < math.inf else 16
        each = MOVES_IN_A_LONG_RUN if LONG_RUN < steps < math.inf else MOVES_OF_A_COPY
        return self.copies_within_limits(work, min(moves / each, most))

    def choose_batch(self, work: Workload, copies: int) -> int:
        """Rounds are short, because what a table learns should change its very next moves."""
        return copies * (32 * work.runners or 4)

    def choose_settings(self, model: ModelSettings, work: Workload, batch: int) -> Self:
        return fill(super().choose_settings(model, work, batch), initial=OPTIMISM * float(work.curiosity))


class Sarsa(ValueTable):
    """On-policy learning from returns."""

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "sarsa": {},
        "monte-carlo": {"n_step": None},
        "td": {"policy": "random"},
    }

    lr: Schedule | Auto = setting("auto", "Step size; auto falls with each entry's visits.", ge=0, le=1)
    n_step: int | None = setting(1, "Rewards in each target; null is the whole return.", ge=1, le=10_000)
    policy: str | None = setting(None, "random or a run: play that policy, and only predict its values.")

    @property
    def horizon(self) -> int:
        return self.effective_horizon if self.n_step is None else self.n_step - 1

    @property
    def follows_later_actions(self) -> bool:
        return self.n_step != 1 and self.policy is None

    def unused(self, situation: Situation) -> Unused:
        return super().unused(situation) | unused_if(
            self.policy, "algorithm.policy makes every move", "algorithm.epsilon", "algorithm.softmax"
        )

    @property
    def followed_run(self) -> str | None:
        return None if self.policy is None or self.policy.lower() == "random" else self.policy

    def build_network(self, spec: PolicySpec) -> Network:
        from sparring.policies.algorithms.tabular.network import Predictor

        return super().build_network(spec) if self.policy is None else Predictor(spec)

    def choose_settings(self, model: ModelSettings, work: Workload, batch: int) -> Self:
        if self.policy is not None and work.curiosity:
            raise InputError(f"{self.name} follows algorithm.policy, so curiosity cannot steer it.")
        return super().choose_settings(model, work, batch)


class OffPolicyTable(ValueTable):
    """Tables of the best policy's values, however they explore."""

    temperature: float = setting(0.0, "Of the soft maximum, in reward units; 0 is hard.", ge=0)

    @property
    def softness(self) -> float:
        return self.temperature

    @property
    def off_policy(self) -> bool:
        return True


class TabularQLearning(OffPolicyTable):
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"q-learning": {}}

    lr: Schedule | Auto = setting("auto", "Step size; auto falls with each entry's visits.", ge=0, le=1)
    replay: int = setting(0, "Decisions that replay holds; 0 is no replay.", ge=0, le=10**8)
    replays: int = setting(4, "Decisions drawn from replay for each new one.", ge=1, le=1000)

    @property
    def keeps_replay(self) -> bool:
        return self.replay > 0

    def unused(self, situation: Situation) -> Unused:
        return super().unused(situation) | unused_if(
            not self.keeps_replay, "algorithm.replay is 0", "algorithm.replays"
        )


class ModelBased(OffPolicyTable):
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"model-based": {}}

    def build_trainer(self, network: Any, seed: int, collective: Collective) -> Trainer:
        from sparring.policies.algorithms.tabular.model_based import ModelTrainer

        return ModelTrainer(network, seed, collective)
