"""Policy gradients: REINFORCE, A2C, PPO, MAPPO and MMD are presets of this one algorithm."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sparring.errors import InputError
from sparring.policies.algorithms.base import Unused, unused_if
from sparring.policies.algorithms.gradient import GradientAlgorithm, affordable_minibatch
from sparring.policies.settings import Auto, ModelSettings, Schedule, fill, setting

if TYPE_CHECKING:
    from torch import Tensor

    from sparring.policies.algorithms.workload import Situation, Workload
    from sparring.policies.experience import Batch
    from sparring.policies.networks import Network
    from sparring.policies.spec import PolicySpec
    from sparring.policies.trainers import Collective, Trainer

VALUE_WEIGHT = 0.5


class PolicyGradient(GradientAlgorithm):
    """Its batch has the columns `advantages` [row, member] and `value_targets` [row]."""

    family = "Policy gradients"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "ppo": {},
        "a2c": {"clip": None, "epochs": 1},
        "reinforce": {"clip": None, "epochs": 1, "lambda_": 1.0},
        "mappo": {"gamma": "auto", "central": True, "lambda_": 0.8},
        "mmd": {
            "gamma": "auto",
            "epochs": 1,
            "momentum": 0.0,
            "entropy": [0.04, 0.008],
            "barrier": [0.008, 0.003],
            "magnet": 0.3,
        },
    }
    takes_symmetries = True

    lambda_: float = setting(0.95, "Of generalised advantage estimation (GAE).", ge=0, le=1)
    clip: float | None = setting(0.2, "How far a probability ratio may move; null is no limit.", gt=0)
    entropy: Schedule = setting(0.0, "Weight of the entropy bonus.", ge=0)
    barrier: Schedule | Auto = setting(
        "auto", "Weight of a penalty that keeps every legal action in use; auto is 0 without curiosity.", ge=0
    )
    magnet: Schedule = setting(0.0, "Weight of the pull towards a slowly moving copy of the policy.", ge=0)
    magnet_lag: float = setting(0.15, "Share of the run by which that copy trails the policy.", gt=0)
    baseline: bool = setting(True, "Learn a critic. Without one, whole episodes are waited for.")
    central: bool = setting(False, "One critic for the team, which sees the global state.")
    symmetries: bool = setting(True, "Also learn from the mirror images that the environment declares.")

    def loss(self, network: Any, batch: Batch, outputs: dict[str, Tensor]) -> Tensor:
        log_ratio, weights = outputs["log_prob"] - batch.old_log_prob, batch.decision_weights
        policy_loss = self.policy_loss(log_ratio, batch.advantages.flatten()) @ weights
        entropy, value_loss = outputs["entropy"] @ weights, policy_loss.new_zeros(())
        if self.baseline:
            value_loss = network.value_loss(outputs, batch.value_targets) @ batch.weights
        kl = 0.5 * log_ratio.detach().square() @ weights
        batch.log(policy_loss=policy_loss, value_loss=value_loss, entropy=entropy, kl=kl)

        loss, given, logits = policy_loss + VALUE_WEIGHT * value_loss, network.algorithm, outputs["actor"]
        now: Any = self  # its schedules are tensors here
        if given.entropy != 0:
            loss = loss - now.entropy * entropy
        if given.barrier != 0 and network.actor.choices:
            loss = loss + now.barrier * network.actor.barrier(logits, batch.mask) @ weights
        if given.magnet != 0:
            magnet = network.target_network
            anchor, _ = magnet.outputs(batch.inputs, training=True)
            loss = (
                loss
                + self.magnet
                * network.actor.kl_divergence(logits, magnet.actor, anchor, batch.mask)
                @ weights
            )
        return loss

    def policy_loss(self, log_ratio: Tensor, advantages: Tensor) -> Tensor:
        """For each decision, from the log of its probability now over that when it was made."""
        from sparring.policies.losses.gradients import surrogate

        return -surrogate(log_ratio, advantages, self.clip)

    def build_network(self, spec: PolicySpec) -> Network:
        from sparring.policies.networks.actor_critic import ActorCritic

        if spec.model.module:
            from sparring.policies.algorithms.policy_gradient.user_module import UserActorCritic

            return UserActorCritic(spec, has_critic=self.baseline)
        return ActorCritic(spec, has_critic=self.baseline)

    def build_trainer(self, network: Any, seed: int, collective: Collective) -> Trainer:
        from sparring.policies.algorithms.policy_gradient.trainer import PolicyGradientTrainer

        if network.spec.model.module:
            from sparring.policies.algorithms.policy_gradient.user_module import UserModuleTrainer

            return UserModuleTrainer(network, seed, collective)
        return PolicyGradientTrainer(network, seed, collective)

    @property
    def learns_as_team(self) -> bool:
        return self.central

    @property
    def sees_state(self) -> bool:
        return self.central

    @property
    def horizon(self) -> int:
        return 0 if self.baseline else self.effective_horizon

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
            **(self._unused_beside_module() if situation.model.module else {}),
        }

    def _unused_beside_module(self) -> Unused:
        of_layers = ("hidden", "conv", "board", "activation", "layer_norm", "scale_observations")
        return {
            "model.seat": "model.module is given the observation alone",
            **unused_if(
                not self.central,
                "model.module has its own layers, and is given observations as they are",
                *(f"model.{key}" for key in of_layers),
            ),
        }

    @property
    def structure(self) -> dict[str, Any]:
        return super().structure | {"algorithm.baseline": self.baseline, "algorithm.central": self.central}

    @property
    def against_fixed_opponents(self) -> dict[str, Any]:
        return {"magnet": 0}  # there is no cycle of self-play to damp

    def check(self, spec: PolicySpec) -> None:
        super().check(spec)
        if self.central and not self.baseline:
            raise InputError(f"{self.name} is a central critic, so it needs algorithm.baseline.")
        if spec.model.module and (spec.model.network or spec.model.memory != "none"):
            raise InputError(
                "model.module is the whole network, so it takes no model.network or model.memory."
            )

    def choose_gamma(self, work: Workload) -> Self:
        """Discounting would move a game's equilibrium, but play that is only ever cut off needs it."""
        is_finite_game = self.magnet != 0 and math.isinf(work.time_limit)
        return fill(self, gamma=1.0) if is_finite_game else super().choose_gamma(work)

    # With one update a batch, the critic learns slowly and needs long stretches of real rewards.

    def choose_copies(self, work: Workload) -> int:
        if self.epochs == 1 and not work.is_plentiful:
            return self.copies_within_limits(work, 16)
        return super().choose_copies(work)

    def choose_batch(self, work: Workload, copies: int) -> int:
        if self.epochs != 1:
            return super().choose_batch(work, copies)
        return self.batch_within_limits(work, copies, 1024, 8 if work.is_visual or work.is_plentiful else 64)

    def choose_settings(self, model: ModelSettings, work: Workload, batch: int) -> Self:
        # Novelty cannot draw a policy to an action that it has already ruled out.
        chosen = fill(self, barrier=[0.05, 0.0] if work.curiosity else 0.0)
        if self.epochs == 1:
            whole = affordable_minibatch(work, max(round(batch * work.decisions), 1))
            chosen = fill(chosen, lr=[3e-4 if work.is_visual else 5e-3, 0.0], minibatch=whole)
        return super(PolicyGradient, chosen).choose_settings(model, work, batch)
