"""Algorithms that judge each action by its immediate reward."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from sparring.errors import InputError
from sparring.policies.algorithms.base import Unused, unused_if
from sparring.policies.algorithms.table_based import MOST_ENTRIES, TabularAlgorithm
from sparring.policies.settings import ModelSettings, Schedule, fill, setting

if TYPE_CHECKING:
    from sparring.envs.spaces import ActionLayout, Space
    from sparring.policies.algorithms.workload import Situation, Workload
    from sparring.policies.networks import Network
    from sparring.policies.spec import PolicySpec
    from sparring.policies.trainers import Collective, Trainer

MOST_FEATURES = 1024


class Bandit(TabularAlgorithm):
    family = "Bandits"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "epsilon-greedy": {"epsilon": 0.1},
        "ucb": {"rule": "ucb"},
        "thompson": {"rule": "thompson"},
    }
    starts_with_one_copy = True

    gamma = 0.0
    rule: Literal["greedy", "ucb", "thompson"] = setting("greedy", "How an arm is picked in training.")
    epsilon: Schedule = setting(0.0, "Share of random pulls in training.", ge=0, le=1)
    confidence: float = setting(1.0, "Widens or narrows the bounds of ucb.", ge=0)
    context: Literal["none", "table", "linear", "auto"] = setting(
        "auto", "How an arm's mean depends on the observation; auto is table if it is Discrete, else linear."
    )

    def unused(self, situation: Situation) -> Unused:
        return {
            **super().unused(situation),
            **unused_if(
                not situation.shaped, "a bandit judges each pull by its own reward", "algorithm.gamma"
            ),
            **unused_if(
                self.rule != "ucb",
                f"it is for ucb, and algorithm.rule is {self.rule}",
                "algorithm.confidence",
            ),
            **unused_if(
                self.context != "table",
                f"algorithm.context is {self.context}, not table",
                "model.bins",
                "model.bounds",
            ),
        }

    def build_network(self, spec: PolicySpec) -> Network:
        from sparring.policies.algorithms.bandits.network import Arms, LinearArms

        return (LinearArms if self.context == "linear" else Arms)(spec)

    def build_trainer(self, network: Any, seed: int, collective: Collective) -> Trainer:
        from sparring.policies.algorithms.bandits.trainer import BanditTrainer, LinearBanditTrainer

        return (LinearBanditTrainer if self.context == "linear" else BanditTrainer)(network, seed, collective)

    def can_observe(self, observation: Space, actions: ActionLayout) -> bool:
        if observation.kind == "Discrete":
            return super().can_observe(observation, actions)
        return observation.size <= MOST_FEATURES

    def check(self, spec: PolicySpec) -> None:
        from sparring.policies.algorithms.bandits.network import features_of

        if self.context == "table":
            super().check(spec)
            return
        arms, features = (
            math.prod(spec.actions_of(0).choices),
            features_of(spec) if self.context == "linear" else 1,
        )
        if features > MOST_FEATURES or 2 * spec.known_seats * arms * features**2 > MOST_ENTRIES:
            raise InputError(
                f"{arms:,} arms with {features:,} features each are too many for linear estimates. "
                "Set algorithm.context=none, or use dqn."
            )

    def has_states(self, observation: Space) -> bool:
        return self.context == "table" or (self.context == "auto" and observation.kind == "Discrete")

    def choose_copies(self, work: Workload) -> int:
        """What its one copy grows to."""
        return self.copies_within_limits(work, 64 if work.vectorised else 16)

    def choose_batch(self, work: Workload, copies: int) -> int:
        return copies * max(work.runners, 1)

    def choose_settings(self, model: ModelSettings, work: Workload, batch: int) -> Self:
        context = "table" if self.has_states(work.observation) else "linear"
        return fill(super().choose_settings(model, work, batch), context=context)
