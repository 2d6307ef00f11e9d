"""The settings of tables and bandits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from sparring.policies.settings.base import Algorithm, Auto, Schedule, Situation, Unused, setting, unused_if


@dataclass(frozen=True)
class TabularAlgorithm(Algorithm):
    """What tables and bandits share: they have no neural network."""

    def unused(self, situation: Situation) -> Unused:
        of_network = ("hidden", "conv", "activation", "layer_norm", "scale_observations", "precision")
        keys = [
            *(f"model.{name}" for name in of_network),
            "resources.gpus_per_learner",
            "resources.gpus_per_runner",
        ]
        return {
            **super().unused(situation),
            **dict.fromkeys(keys, f"{self.name} has no neural network"),
            **unused_if(
                not situation.observes_box, "the observation holds no Box", "model.bins", "model.bounds"
            ),
        }


@dataclass(frozen=True)
class ValueTable(TabularAlgorithm):
    epsilon: Schedule = setting([0.2, 0.1, 0.0], "Share of random moves in training.", ge=0, le=1)
    softmax: Schedule = setting(0.0, "Temperature of the other moves in training; 0 is greedy.", ge=0)
    initial: float | Auto = setting("auto", "Every value at the start; auto is 0 without curiosity.")

    @property
    def softness(self) -> float:
        """The temperature of the values that are learned, and of the policy that results."""
        return 0.0

    def unused(self, situation: Situation) -> Unused:
        return super().unused(situation) | unused_if(
            situation.warm_started, "the values come from `init`", "algorithm.initial"
        )


@dataclass(frozen=True)
class Sarsa(ValueTable):
    """On-policy learning from returns."""

    lr: Schedule | Auto = setting("auto", "Step size; auto falls with each entry's visits.", ge=0, le=1)
    n_step: int | None = setting(1, "Rewards in each target; null is the whole return.", ge=1, le=10_000)
    policy: str | None = setting(None, "random or a run: play that policy, and only predict its values.")

    @property
    def horizon(self) -> int:
        return self.whole_return if self.n_step is None else self.n_step - 1

    def unused(self, situation: Situation) -> Unused:
        return super().unused(situation) | unused_if(
            self.policy, "algorithm.policy makes every move", "algorithm.epsilon", "algorithm.softmax"
        )


@dataclass(frozen=True)
class OffPolicyTable(ValueTable):
    """Tables of the best policy's values, however they explore."""

    temperature: float = setting(0.0, "Of the soft maximum, in reward units; 0 is hard.", ge=0)

    @property
    def softness(self) -> float:
        return self.temperature

    @property
    def off_policy(self) -> bool:
        return True


@dataclass(frozen=True)
class TabularQLearning(OffPolicyTable):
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


@dataclass(frozen=True)
class ModelBased(OffPolicyTable):
    pass


@dataclass(frozen=True)
class Bandit(TabularAlgorithm):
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
