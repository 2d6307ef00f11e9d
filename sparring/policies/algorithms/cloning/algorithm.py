"""Behaviour cloning: make the recorded actions likely."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sparring.policies.algorithms.base import Unused
from sparring.policies.algorithms.gradient import GradientAlgorithm, affordable_minibatch, hidden_layers
from sparring.policies.settings import ModelSettings, fill, setting

if TYPE_CHECKING:
    from torch import Tensor

    from sparring.policies.algorithms.workload import Situation, Workload
    from sparring.policies.experience import Batch
    from sparring.policies.networks import Network
    from sparring.policies.spec import PolicySpec
    from sparring.policies.trainers import Collective, Trainer


class BehaviourCloning(GradientAlgorithm):
    family = "Imitation"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"bc": {}}
    learns_from_rewards = False

    updates: int = setting(5000, "Gradient steps in all, spread evenly over the run.", ge=1, le=10**9)

    def loss(self, network: Any, batch: Batch, outputs: dict[str, Tensor]) -> Tensor:
        loss = -outputs["log_prob"] @ batch.weights
        batch.log(loss=loss, entropy=outputs["entropy"] @ batch.weights)
        return loss

    def build_network(self, spec: PolicySpec) -> Network:
        from sparring.policies.networks.actor_critic import ActorCritic

        return ActorCritic(spec, has_critic=False)

    def build_trainer(self, network: Any, seed: int, collective: Collective) -> Trainer:
        from sparring.policies.algorithms.cloning.trainer import CloningTrainer

        return CloningTrainer(network, seed, collective)

    def unused(self, situation: Situation) -> Unused:
        return {
            **super().unused(situation),
            "algorithm.gamma": f"{self.name} does not learn from rewards",
            "algorithm.epochs": f"algorithm.updates says how long {self.name} learns",
        }

    def choose_model(self, model: ModelSettings, work: Workload) -> ModelSettings:
        return super().choose_model(
            fill(model, hidden=hidden_layers(work, narrowest=128), activation="relu"), work
        )

    def choose_settings(self, model: ModelSettings, work: Workload, batch: int) -> Self:
        minibatch = affordable_minibatch(work, 64 if work.is_visual else 256)
        lr = [3e-4 if work.is_visual else 3e-3, 0.0]
        chosen = fill(self, lr=lr, minibatch=minibatch, epochs=1, compile=False)
        return super(BehaviourCloning, chosen).choose_settings(model, work, batch)
