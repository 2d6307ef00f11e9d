"""Learning from replay, with a target network and n-step returns."""

from collections.abc import Container

import numpy as np
import torch
from torch import Tensor

from sparring.errors import InputError
from sparring.policies.experience import Transitions
from sparring.policies.experience.priorities import PrioritisedReplay
from sparring.policies.experience.replay import Replay
from sparring.policies.experience.views import window
from sparring.policies.networks import Network
from sparring.policies.networks.base import to_numpy
from sparring.policies.trainers.base import Arrays
from sparring.policies.trainers.collective import Collective
from sparring.policies.trainers.gradient import GradientTrainer, fields_at, mean_weights

TARGET_PREFIX = "frozen."
"""Of the target network's weights in a checkpoint."""


class ReplayTrainer(GradientTrainer):
    counters = (*GradientTrainer.counters, "steps", "owed")

    def __init__(self, network: Network, seed: int, collective: Collective) -> None:
        network.make_target_network()
        super().__init__(network, seed, collective)
        capacity = -(-int(self.algorithm.replay) // (self.members * collective.size))
        kind = PrioritisedReplay if self.algorithm.prioritized else Replay
        self.replay = kind(capacity, network.spec.frames)
        self.replay.copy_to_device = self.device_column
        self.steps, self.owed = 0, 0.0

    def receive(self, transitions: Transitions, steps: int, stale: bool) -> None:
        self.replay.add(self.with_columns(transitions))
        self.steps += steps
        past_warmup = min(steps, max(self.steps - int(self.algorithm.warmup), 0))
        self.owed += past_warmup / float(self.algorithm.steps_per_update)

    def learn(self, progress: float) -> None:
        due, self.owed = divmod(self.owed, 1)
        is_alone = self.collective.size == 1
        can_draw = is_alone or self.replay.draw(1, self.rng) is not None
        shares = self.share_out(int(due), len(self.replay) * can_draw)
        count = int(np.count_nonzero(shares)) * self.sequences
        drawn = self.replay.draw(count, self.rng) if count else None
        starts = (np.empty(0, np.int64) if drawn is None else drawn).reshape(-1, self.sequences)
        if is_alone:
            shares = shares[: len(starts)]
        feedback = self.descend(self.in_groups(starts, self.gather), shares)
        if len(starts) and isinstance(self.replay, PrioritisedReplay):
            if "priorities" not in feedback:
                raise InputError("algorithm.prioritized needs a loss that calls batch.prioritise(losses).")
            losses = feedback["priorities"].reshape(len(starts), self.length, self.sequences)
            self.replay.prioritise(starts.ravel(), losses.max(1).ravel())
        self.after_updates(feedback)

    def gather(self, starts: np.ndarray) -> Arrays:
        """starts: [update, sequence]"""
        take, columns = self.replay.take, self.replay.columns
        links = columns["next"], columns["reward"], columns["sign"]
        ahead = window(*links, starts, self.length, self.algorithm.n_step, float(self.algorithm.gamma))
        # Memory has to be run from the window's first row; without it, that row is not needed again.
        skipped = 0 if self.network.memory_size else 1
        now = self.prepared(fields_at(take, ahead.rows[:, : self.length], self.replay.own_columns))
        later = self.prepared(fields_at(take, ahead.rows[:, skipped:]))
        weights = mean_weights(ahead.linked[:, 0])
        if isinstance(self.replay, PrioritisedReplay):
            weights *= np.tile(self.replay.importance(starts), self.length)
        return {
            **now,
            **{f"next_{name}": array for name, array in later.items()},
            "weights": weights,
            "linked": ahead.linked,
            "rewards": ahead.rewards,
            "reached": ahead.reached - skipped * self.sequences,
            "discounts": ahead.discounts,
        }

    def prepared(self, fields: Arrays) -> Arrays:
        """The fields of some rows, [update, ...], as the loss is to see them."""
        return self.mirror(fields)

    def after_step(self) -> None:
        if self.updates % int(self.algorithm.target_every) == 0:
            self.update_target_network()

    def after_updates(self, feedback: Arrays) -> None:
        """Called after each round's steps, even if there were none."""

    def update_target_network(self) -> None:
        self.optimiser.executor(self._copy_to_target, (), self.network.device)

    @torch.no_grad()
    def blend_target_network(self, tau: float) -> None:
        """A Polyak average of the parameters. Buffers, such as the observations' scale, are copied."""
        online, target = self.network, self.network.target_network
        torch._foreach_lerp_([*target.parameters()], [*online.parameters()], tau)
        self._copy_to_target(left_out=dict(target.named_parameters(remove_duplicate=False)))

    def _copy_to_target(self, left_out: Container[str] = ()) -> list[Tensor]:
        """Not by `load_state_dict`, whose hooks read values, and so wait for a GPU."""
        online = self.network.state_dict()
        for name, tensor in self.network.target_network.state_dict().items():
            if name not in left_out:
                tensor.copy_(online[name])
        return []

    def state(self) -> Arrays:
        target = self.network.target_network.state_dict(prefix=TARGET_PREFIX)
        return super().state() | {name: to_numpy(tensor).copy() for name, tensor in target.items()}

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        names = [name for name in state if name.startswith(TARGET_PREFIX)]
        self.network.target_network.load_state_dict(
            {name.removeprefix(TARGET_PREFIX): torch.tensor(state[name]) for name in names}
        )

    def replay_state(self) -> Arrays:
        return self.replay.state()

    def load_replay(self, state: Arrays) -> None:
        self.replay.load(state)
