"""The settings of the families that train neural networks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from sparring.policies.settings.base import (
    Algorithm,
    Auto,
    OwnClass,
    Schedule,
    Situation,
    Unused,
    setting,
    unused_if,
)


@dataclass(frozen=True)
class GradientAlgorithm(Algorithm):
    """What the families that descend a gradient have."""

    lr: Schedule | Auto = setting("auto", "Adam's learning rate.", ge=0)
    momentum: float = setting(
        0.9, "Adam's beta 1. In a game it feeds the cycles of self-play.", ge=0, le=0.999
    )
    minibatch: int | Auto = setting("auto", "Decisions per update.", ge=1, le=2**20)
    epochs: int | Auto = setting("auto", "Passes over each fresh batch.", ge=1, le=1000)
    max_grad_norm: float = setting(10.0, "Gradients are shortened to this norm.", gt=0)
    sequence: int = setting(32, "Decisions that memory is trained through.", ge=1, le=4096)
    compile: bool | Auto = setting(
        "auto",
        "Replay the updates and moves of Sparring's own networks from tapes; auto does for small ones.",
    )

    def unused(self, situation: Situation) -> Unused:
        model = situation.model
        is_flat = not (situation.observes_image or situation.state_has_image)
        is_linear = not model.hidden and not self.sees_state
        return {
            **super().unused(situation),
            **dict.fromkeys(
                ["model.bins", "model.bounds"], f"it is for tables, and {self.name} has a network"
            ),
            **unused_if(model.memory == "none", "model.memory is none", "algorithm.sequence"),
            **unused_if(
                model.network and not situation.state_has_image, "model.network is the encoder", "model.conv"
            ),
            **unused_if(is_flat, "the observation holds no image or board of at least 5 x 5", "model.conv"),
            **unused_if(is_linear, "model.hidden has no layer", "model.activation", "model.layer_norm"),
            **unused_if(
                not situation.standardises,
                "no number of the observation is of a kind that it scales",
                "model.scale_observations",
            ),
        }


@dataclass(frozen=True)
class PolicyGradient(GradientAlgorithm):
    lambda_: float = setting(0.95, "Of the advantage estimate.", ge=0, le=1)
    clip: float | None = setting(0.2, "How far a probability ratio may move; null is no limit.", gt=0)
    entropy: Schedule = setting(0.0, "Weight of the entropy bonus.", ge=0)
    barrier: Schedule | Auto = setting(
        "auto", "Weight of a penalty that keeps every legal action in use; auto is 0 without curiosity.", ge=0
    )
    magnet: Schedule = setting(0.0, "Weight of the pull towards a slowly moving copy of the policy.", ge=0)
    magnet_lag: float = setting(0.15, "Share of the run by which that copy trails the policy.", gt=0)
    baseline: bool = setting(True, "Learn a critic. Without one, whole episodes are waited for.")
    central: bool = setting(False, "One critic for the team, which sees the global state.")

    @property
    def learns_as_team(self) -> bool:
        return self.central

    @property
    def sees_state(self) -> bool:
        return self.central

    @property
    def horizon(self) -> int:
        return 0 if self.baseline else self.whole_return

    def unused(self, situation: Situation) -> Unused:
        steps_once = self.epochs == 1 and int(self.minibatch) >= situation.decisions
        is_alone = situation.team == 1 and not situation.has_state
        return {
            **super().unused(situation),
            **unused_if(
                not self.baseline, "algorithm.baseline is off, so whole returns are used", "algorithm.lambda"
            ),
            **unused_if(
                steps_once and not situation.stale_rollouts,
                "with one update a batch (algorithm.epochs=1), every probability ratio is 1",
                "algorithm.clip",
            ),
            **unused_if(not situation.has_choices, "the actions are continuous", "algorithm.barrier"),
            **unused_if(self.magnet == 0, "algorithm.magnet is 0", "algorithm.magnet_lag"),
            **unused_if(is_alone, "there is no team-mate and no global state", "algorithm.central"),
        }


@dataclass(frozen=True)
class BehaviourCloning(GradientAlgorithm):
    updates: int = setting(5000, "Gradient steps in all, spread evenly over the run.", ge=1, le=10**9)

    def unused(self, situation: Situation) -> Unused:
        return {
            **super().unused(situation),
            "algorithm.gamma": f"{self.name} does not learn from rewards",
            "algorithm.epochs": f"algorithm.updates says how long {self.name} learns",
        }


@dataclass(frozen=True)
class QLearning(GradientAlgorithm):
    head: Literal["scalar", "categorical", "quantile", "implicit"] | OwnClass = setting(
        "scalar", "What is learned of the return."
    )
    atoms: int = setting(51, "Points of a distributional head.", ge=2, le=1024)
    support: tuple[float, float] | Auto = setting("auto", "Lowest and highest return; auto widens as needed.")
    temperature: float | Auto = setting(0.0, "Of the soft maximum, in reward units; 0 is hard.", ge=0)
    risk: float = setting(1.0, "Act on the mean of this worst share of returns; 1 is neutral.", gt=0, le=1)
    epsilon: Schedule = setting(
        [(0.0, 1.0), (0.15, 0.01), (1.0, 0.0)], "Share of random moves in training.", ge=0, le=1
    )
    lambda_: float | None = setting(
        None, "Learn lambda returns from fresh rollouts, with no replay.", ge=0, le=1
    )
    n_step: int = setting(1, "Rewards in each target from replay.", ge=1, le=100)
    double: bool | Auto = setting(
        "auto", "The online network picks the next action, and the target values it; twin critics on a Box."
    )
    dueling: bool = setting(True, "Learn a value, and the advantages of discrete actions.")
    mixer: Literal["none", "sum", "monotonic"] = setting("none", "How a team's Q values combine.")
    replay: int | Auto = setting("auto", "Decisions that replay holds.", ge=1, le=10**9)
    prioritized: bool = setting(False, "Replay a decision the more often, the larger its last loss.")
    steps_per_update: float | Auto = setting("auto", "Steps sampled for each update from replay.", gt=0)
    warmup: int | Auto = setting("auto", "Steps before the first update from replay.", ge=0)
    symmetries: bool = setting(True, "Also learn from the mirror images that the environment declares.")
    target_every: int | Auto = setting("auto", "Updates between copies to the target network.", ge=1)

    @property
    def learns_as_team(self) -> bool:
        return self.mixer != "none"

    @property
    def sees_state(self) -> bool:
        return self.mixer == "monotonic"

    @property
    def off_policy(self) -> bool:
        return self.lambda_ is None and self.mixer == "none"

    @property
    def keeps_replay(self) -> bool:
        return self.lambda_ is None

    @property
    def takes_symmetries(self) -> bool:
        return True

    def unused(self, situation: Situation) -> Unused:
        of_replay = ("replay", "n_step", "double", "steps_per_update", "warmup", "target_every")
        return {
            **super().unused(situation),
            **unused_if(
                not self.keeps_replay,
                "algorithm.lambda learns from fresh rollouts, with no replay and no target network",
                *(f"algorithm.{name}" for name in of_replay),
            ),
            **unused_if(
                self.keeps_replay,
                "replay is drawn from as algorithm.steps_per_update says",
                "algorithm.epochs",
            ),
            **unused_if(self.head == "scalar", "algorithm.head is scalar", "algorithm.atoms"),
            **unused_if(situation.has_continuous_actions, "the actions are continuous", "algorithm.dueling"),
            **unused_if(
                self.mixer == "sum" and situation.team == 1,
                "each agent learns as a team of one",
                "algorithm.mixer",
            ),
            **unused_if(
                not situation.has_symmetries, "the environment declares none", "algorithm.symmetries"
            ),
            **unused_if(
                self.learns_as_team, "a mixer's global state is not mirrored", "algorithm.symmetries"
            ),
            **unused_if(
                situation.model.memory != "none", "model.memory cannot be mirrored", "algorithm.symmetries"
            ),
        }


@dataclass(frozen=True)
class SoftQ(QLearning):
    """The members of the Q family that take a Box."""

    sampler: Literal["stein", "gaussian"] = setting("stein", "The network that draws actions on a Box.")
    particles: int = setting(
        16, "Actions that a Stein sampler draws for each decision in training.", ge=4, le=256
    )
    target_entropy: float | Auto | None = setting(
        None, "Learn the temperature, to keep this entropy; auto does unless a temperature is given."
    )

    def unused(self, situation: Situation) -> Unused:
        of_box = ("algorithm.sampler", "algorithm.particles", "algorithm.target_entropy")
        return {
            **super().unused(situation),
            **unused_if(
                self.sampler != "stein", f"algorithm.sampler is {self.sampler}", "algorithm.particles"
            ),
            **unused_if(not situation.has_continuous_actions, "the actions are discrete", *of_box),
        }
