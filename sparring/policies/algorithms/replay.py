"""Algorithms that learn from replay, with a target network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from sparring.policies.algorithms.base import Unused, unused_if
from sparring.policies.algorithms.games import game_model
from sparring.policies.algorithms.gradient import (
    BYTES_PER_UNIT,
    GradientAlgorithm,
    affordable_minibatch,
    hidden_layers,
)
from sparring.policies.settings import Auto, ModelSettings, fill, setting

if TYPE_CHECKING:
    from sparring.policies.algorithms.workload import Situation, Workload
    from sparring.policies.networks.size import NetworkSize
    from sparring.policies.trainers import Collective, Trainer

REPLAY_BYTES = 2**30


class ReplayAlgorithm(GradientAlgorithm):
    """Its batch also has the rewards and the next decisions, and its network a `target_network`."""

    n_step: int = setting(1, "Rewards in each target from replay.", ge=1, le=100)
    replay: int | Auto = setting("auto", "Decisions that replay holds.", ge=1, le=10**9)
    prioritized: bool = setting(False, "Replay a decision the more often, the larger its last loss.")
    steps_per_update: float | Auto = setting("auto", "Steps sampled for each update from replay.", gt=0)
    warmup: int | Auto = setting("auto", "Steps before the first update from replay.", ge=0)
    target_every: int | Auto = setting("auto", "Updates between copies to the target network.", ge=1)

    @property
    def keeps_replay(self) -> bool:
        return True

    @property
    def off_policy(self) -> bool:
        return self.keeps_replay and not self.learns_as_team

    def build_trainer(self, network: Any, seed: int, collective: Collective) -> Trainer:
        from sparring.policies.trainers import ReplayTrainer

        return ReplayTrainer(network, seed, collective)

    def memory_needs(self, work: Workload, size: NetworkSize) -> dict[str, float]:
        needs = super().memory_needs(work, size)
        if self.keeps_replay:
            decision = 8 * (1 + self.n_step) * work.row_bytes + BYTES_PER_UNIT * size.units
            needs["algorithm.minibatch"] = int(self.minibatch) * decision
            needs["algorithm.replay"] = int(self.replay) * work.row_bytes / work.frames
        return needs

    def unused(self, situation: Situation) -> Unused:
        return super().unused(situation) | unused_if(
            self.keeps_replay, "replay is drawn from as algorithm.steps_per_update says", "algorithm.epochs"
        )

    def choose_copies(self, work: Workload) -> int:
        if not self.keeps_replay:
            return super().choose_copies(work)
        return self.copies_within_limits(work, 16 if work.vectorised else 8)

    def choose_batch(self, work: Workload, copies: int) -> int:
        if not self.keeps_replay:
            return super().choose_batch(work, copies)
        # A request to an actor costs about a millisecond, which a rollout has to repay.
        return self.batch_within_limits(
            work, copies, 128 if work.vectorised else 64, 32 if work.runners else 4
        )

    def choose_model(self, model: ModelSettings, work: Workload) -> ModelSettings:
        chosen = model if self.keeps_replay else game_model(model, work)
        chosen = fill(chosen, hidden=hidden_layers(work, narrowest=128), activation="relu", layer_norm=True)
        return super().choose_model(chosen, work)

    def choose_settings(self, model: ModelSettings, work: Workload, batch: int) -> Self:
        chosen, steps = self, work.steps
        if work.curiosity and not work.is_visual:
            # A transition keeps the novelty that it had when it was made, so it is not replayed for long.
            chosen = fill(chosen, replay=10_000)
        if self.keeps_replay:
            if work.is_visual:
                chosen = fill(chosen, lr=1e-4, minibatch=32, steps_per_update=4.0)
                chosen = fill(chosen, warmup=min(20_000, steps // 10), target_every=1000)
            elif model.memory != "none":
                chosen = fill(chosen, minibatch=affordable_minibatch(work, 512), steps_per_update=16.0)
            # Large steps find the values, and small ones then tell apart actions that differ little.
            lr = [(0.0, 3e-3), (0.5, 8e-4), (1.0, 0.0)]
            chosen = fill(chosen, lr=lr, epochs=1, minibatch=affordable_minibatch(work, 128))
        most = min(10**6, REPLAY_BYTES * work.frames // work.row_bytes)
        chosen = fill(
            chosen,
            replay=min(max(int(steps * work.decisions) // 2, 50_000), most),
            steps_per_update=float(min(max(steps // 10_000, 4), self.most_steps_per_update)),
            warmup=min(1000, steps // 10),
            target_every=20,
        )
        return super(ReplayAlgorithm, chosen).choose_settings(model, work, batch)

    @property
    def most_steps_per_update(self) -> int:
        """What `steps_per_update: auto` rises to in a long run."""
        return 16
