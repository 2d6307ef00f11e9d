"""Soft Q-learning and SAC: the members of the Q family that also take continuous actions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from sparring.errors import InputError
from sparring.policies.algorithms.base import Unused, unused_if
from sparring.policies.algorithms.q_learning.algorithm import QLearning
from sparring.policies.settings import Auto, ModelSettings, fill, setting

if TYPE_CHECKING:
    from torch import Tensor

    from sparring.envs.spaces import ActionLayout
    from sparring.policies.algorithms.workload import Situation, Workload
    from sparring.policies.experience import Batch
    from sparring.policies.networks import Network
    from sparring.policies.spec import PolicySpec
    from sparring.policies.trainers import Collective, Trainer


class SoftQ(QLearning):
    family = "Soft Q-learning"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "soft-q": {},
        "soft-q-lambda": {"gamma": "auto", "lambda_": 0.8, "epsilon": 0.02},
        "sac": {"epsilon": 0.0, "sampler": "gaussian", "target_entropy": "auto"},
    }

    temperature: float | Auto = "auto"
    sampler: Literal["stein", "gaussian"] = setting("stein", "The network that draws actions on a Box.")
    particles: int = setting(
        16, "Actions that a Stein sampler draws for each decision in training.", ge=4, le=256
    )
    target_entropy: float | Auto | None = setting(
        None, "Learn the temperature, to keep this entropy; auto does unless a temperature is given."
    )

    def loss(self, network: Any, batch: Batch, outputs: dict[str, Tensor]) -> Tensor:
        loss = super().loss(network, batch, outputs)
        return loss if network.layout.discrete else loss + self.actor_loss(network, batch, outputs)

    def actor_loss(self, network: Any, batch: Batch, outputs: dict[str, Tensor]) -> Tensor:
        """On a Box: that of the sampler, which learns from the critic, and of a learned temperature."""
        losses, entropies = network.sampler_losses(batch, outputs)
        weights = network.sampler.stride * batch.weights[:: network.sampler.stride]
        # In the critic's units, so that neither gradient drowns the other when they are clipped.
        scale = (network.current_temperature / network.head.radius).clamp(network.sampler.least_weight, 1)
        loss = losses @ weights * scale
        if entropies is None:
            return loss
        entropy = entropies @ weights + network.box.log_stretch
        batch.log(entropy=entropy)
        if self.target_entropy is None:
            return loss
        return loss + network.warming * (entropy - float(self.target_entropy)).tanh()

    def build_network(self, spec: PolicySpec) -> Network:
        from sparring.policies.algorithms.q_learning.continuous.network import ContinuousQNetwork

        return super().build_network(spec) if spec.actions_of(0).discrete else ContinuousQNetwork(spec)

    def build_trainer(self, network: Any, seed: int, collective: Collective) -> Trainer:
        from sparring.policies.algorithms.q_learning.continuous.trainer import ContinuousQTrainer

        if network.layout.discrete:
            return super().build_trainer(network, seed, collective)
        return ContinuousQTrainer(network, seed, collective)

    @property
    def structure(self) -> dict[str, Any]:
        own = {"algorithm.sampler": self.sampler, "Learning the temperature": self.target_entropy is not None}
        return super().structure | own

    def unmet_need(self, actions: ActionLayout) -> str | None:
        if not actions.choices:
            return None
        if self.sampler == "gaussian":
            return "continuous actions"
        if not actions.discrete:
            return "actions that are all discrete or all continuous"
        return super().unmet_need(actions)

    def check(self, spec: PolicySpec) -> None:
        super().check(spec)
        if self.target_entropy is not None and self.sampler != "gaussian":
            raise InputError("algorithm.target_entropy needs the gaussian sampler, as in sac.")
        if spec.actions_of(0).discrete:
            return
        unmet = {
            "algorithm.temperature above 0": self.temperature == 0,
            "algorithm.lambda=null, since it learns from replay": self.lambda_ is not None,
            "algorithm.mixer=none": self.mixer != "none",
            "at least one layer in model.hidden": not spec.model.hidden,
        }
        for need in (need for need, is_unmet in unmet.items() if is_unmet):
            raise InputError(f"On a Box, {self.name} needs {need}.")

    def unused(self, situation: Situation) -> Unused:
        of_box = ("algorithm.sampler", "algorithm.particles", "algorithm.target_entropy")
        return {
            **super().unused(situation),
            **unused_if(
                self.sampler != "stein", f"algorithm.sampler is {self.sampler}", "algorithm.particles"
            ),
            **unused_if(not situation.has_continuous_actions, "the actions are discrete", *of_box),
        }

    def choose_settings(self, model: ModelSettings, work: Workload, batch: int) -> Self:
        from sparring.envs.spaces import ActionLayout
        from sparring.policies.algorithms.q_learning.continuous.box import Box

        chosen, layout = self, ActionLayout(work.action)
        if not layout.discrete:
            entropy = round(float(Box(layout).log_stretch) - layout.width, 3)
            chosen = fill(
                chosen,
                target_entropy=entropy if self.temperature == "auto" else None,
                # The lower of two critics is lowest where data are few, so a Stein sampler loses modes.
                double=self.sampler == "gaussian",
            )
            if not work.is_visual:
                chosen = fill(
                    chosen, lr=[3e-3, 0.0], steps_per_update=float(min(max(work.steps // 4000, 1), 4))
                )
        return super(SoftQ, chosen).choose_settings(model, work, batch)
