"""Q-learning from replay, with a target network and n-step returns."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.policies.algorithms.q_learning.network import QNetwork
from sparring.policies.algorithms.q_learning.trainer import QTrainer, q_losses, reach
from sparring.policies.algorithms.q_learning.value_network import Bootstrap, ValueNetwork
from sparring.policies.experience.priorities import PrioritisedReplay
from sparring.policies.experience.replay import Replay
from sparring.policies.experience.transitions import Transitions
from sparring.policies.experience.views import window
from sparring.policies.networks.base import Inputs, to_numpy
from sparring.policies.trainers.base import Batch, by_member, inputs_at, shares
from sparring.policies.trainers.collective import Collective
from sparring.policies.trainers.optimiser import Objective


class Fit(NamedTuple):
    losses: Tensor
    """The head's, for each decision."""
    other_loss: Tensor | float = 0.0
    reports: tuple[Tensor, ...] = ()


class NStepTrace(NamedTuple):
    """Of the actions taken in later rows, for a return that goes on through them."""

    q: Tensor
    is_likely: Tensor


class ReplayObjective(Objective, ABC):
    reports: tuple[str, ...] = ("loss", "value")
    """The report goes on with the lowest and the highest return that the targets reach, and then
    with each decision's loss if replay is prioritised."""

    def __init__(self, network: ValueNetwork) -> None:
        super().__init__()
        self.network = network
        self.target_network = copy.deepcopy(network).requires_grad_(False)

    def forward(self, *batch: Tensor) -> tuple[Tensor, Tensor]:
        inputs, (state, action, share), noise = Inputs(*batch[:4]), batch[4:7], batch[17:]
        with torch.no_grad():
            bootstrap, trace = self.look_ahead(Inputs(*batch[7:11]), *batch[11:13], *noise)
            values, weights = n_step_returns(bootstrap, trace, *batch[13:17])
            target = self.network.head.target(values, weights)
            low, high = reach(values, weights)
            value = (low + high) / 2 @ share
            if self.network.memory_size:
                low, high = low.where(share > 0, torch.inf), high.where(share > 0, -torch.inf)
        losses, other_loss, reports = self.fit(inputs, state, action, share, target, *noise)
        loss = losses @ share
        report = torch.stack([loss.detach(), value, *reports, low.min(), high.max()])
        if self.network.algorithm.prioritized:
            report = torch.cat([report, losses.detach() * (share > 0)])
        return loss + other_loss, report

    def noise(self, updates: int, rows: int, later_rows: int, rng: np.random.Generator) -> Batch:
        """The chance that updates need. It ends the batch, so that `forward` stays pure."""
        return []

    @abstractmethod
    def look_ahead(
        self, later: Inputs, state: Tensor, action: Tensor, *noise: Tensor
    ) -> tuple[Bootstrap, NStepTrace | None]:
        """By the target network: what later rows are worth, and if n_step is above 1 their passage."""

    @abstractmethod
    def fit(
        self, inputs: Inputs, state: Tensor, action: Tensor, share: Tensor, target: Tensor, *noise: Tensor
    ) -> Fit: ...


def n_step_returns(bootstrap: Bootstrap, trace: NStepTrace | None, *links: Tensor) -> tuple[Tensor, Tensor]:
    """The distribution of each n-step return. `links` are the last four of a `Window`.

    A return stops short of an action that the policy would now seldom take (Watkins 1989), and
    each action on the way adds its entropy bonus V - Q(a). So n changes how soon the values
    are learned, and not what they are.
    """
    (value, values, weights), (exists, paid, reached, discount) = bootstrap, links
    if trace is None:
        total, last, share = paid[0], reached[0], discount[0]
    else:
        passed = reached[:-1]
        goes_on = (exists[1:] & trace.is_likely[passed]).cumprod(0)
        total = paid[0] + (goes_on * (paid[1:] + discount[:-1] * (value - trace.q)[passed])).sum(0)
        last, share = (each.gather(0, goes_on.sum(0, keepdim=True))[0] for each in (reached, discount))
    if len(values) > len(total):
        values, weights = values[last], weights[last]
    return torch.addcmul(total[:, None], share[:, None], values), weights


class ReplayQObjective(ReplayObjective):
    network: QNetwork
    target_network: QNetwork

    def look_ahead(
        self, later: Inputs, state: Tensor, action: Tensor, *noise: Tensor
    ) -> tuple[Bootstrap, NStepTrace | None]:
        target_network, settings = self.target_network, self.network.algorithm
        assessment = target_network.assess(later, training=True)
        chooser = self.network.assess(later, training=True) if settings.double else assessment
        policy, bonus = target_network.policy(chooser)
        bootstrap = target_network.bootstrap(assessment, policy, bonus)
        if settings.mixer != "none" or settings.n_step > 1:
            taken = assessment.q.gather(1, action)[:, 0]
        if settings.mixer != "none":
            value, taken = target_network.mix(torch.stack([bootstrap.value, taken]), later.seat, state)
            values = target_network.value_within_range(value)[:, None]
            bootstrap = Bootstrap(value, values, torch.ones_like(values))
        if settings.n_step == 1:
            return bootstrap, None
        is_likely = (2 * policy.gather(1, action)[:, 0] >= policy.amax(1)) | (later.seat < 0)
        return bootstrap, NStepTrace(taken, is_likely.view(len(taken), -1).all(1))

    def fit(
        self, inputs: Inputs, state: Tensor, action: Tensor, share: Tensor, target: Tensor, *noise: Tensor
    ) -> Fit:
        return Fit(q_losses(self.network, inputs, state, action, target))


class ReplayQTrainer(QTrainer):
    objective: ReplayObjective
    objective_class: Callable[[Any], ReplayObjective] = ReplayQObjective
    counters = (*QTrainer.counters, "steps", "owed")

    def __init__(self, network: ValueNetwork, seed: int, collective: Collective) -> None:
        super().__init__(network, self.objective_class(network), seed, collective)
        capacity = -(-int(self.algorithm.replay) // (self.members * collective.size))
        kind = PrioritisedReplay if self.algorithm.prioritized else Replay
        self.replay = kind(capacity, network.spec.frames)
        self.steps, self.owed = 0, 0.0

    def receive(self, transitions: Transitions, steps: int, stale: bool) -> None:
        self.replay.add(transitions)
        self.steps += steps
        past_warmup = min(steps, max(self.steps - int(self.algorithm.warmup), 0))
        self.owed += past_warmup / float(self.algorithm.steps_per_update)

    def learn(self, progress: float) -> None:
        due, self.owed = divmod(self.owed, 1)
        starts = self.replay.draw(int(due) * self.sequences, self.rng) if due else None
        each = (
            np.empty((0, self.sequences), np.int64) if starts is None else starts.reshape(-1, self.sequences)
        )
        reports = self.descend(self.in_groups(each, self._gather), len(each))
        extras = reports[:, len(self.objective.reports) :]
        if len(reports) and isinstance(self.replay, PrioritisedReplay):
            losses = extras[:, 2:].reshape(len(each), self.length, self.sequences)
            self.replay.prioritise(each.ravel(), losses.max(1).ravel())
        if self.range_is_set:
            if len(reports):
                self.expect(extras[:, 0].min(), extras[:, 1].max())
            self.fit_range()

    def _gather(self, starts: np.ndarray) -> Batch:
        take, settings, (updates, count) = self.replay.take, self.algorithm, starts.shape
        next_row, reward, sign = (self.replay.columns[name] for name in ("next", "reward", "sign"))
        rows, exists, paid, reached, discount = window(
            next_row, reward, sign, starts, self.length, settings.n_step, float(settings.gamma)
        )
        # Memory has to be run from the window's first row; without it, that row is not needed again.
        skipped = 0 if self.network.memory_size else 1
        now, later = rows[:, : self.length], rows[:, skipped:]
        actions = [self.actions_at(part) for part in (now, later)]
        inputs = [inputs_at(take, part) for part in (now, later)]
        for action, arrays in zip(actions, inputs, strict=True):
            self.mirror(count, action, arrays)
        links = exists, paid, reached - skipped * count, discount
        share = shares(exists[:, 0])
        if isinstance(self.replay, PrioritisedReplay):
            share *= np.tile(self.replay.importance(starts), self.length)
        noise = self.objective.noise(updates, now[0].size, later[0].size, self.rng)
        return [*inputs[0], actions[0], share, *inputs[1], actions[1], *links, *noise]

    def actions_at(self, rows: np.ndarray) -> np.ndarray:
        return by_member(self.replay.take, "action", rows)

    def after_step(self) -> None:
        super().after_step()
        if self.updates % int(self.algorithm.target_every) == 0:
            self.freeze()

    def after_first_range(self) -> None:
        self.freeze()

    def freeze(self) -> None:
        self.optimiser.executor(self._copy_to_frozen, (), self.network.device)

    def _copy_to_frozen(self) -> list[Tensor]:
        self.objective.target_network.load_state_dict(self.network.state_dict())
        return []

    def state(self) -> dict[str, np.ndarray]:
        target_network = self.objective.target_network.state_dict()
        return super().state() | {
            f"frozen.{name}": to_numpy(tensor).copy() for name, tensor in target_network.items()
        }

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        super().load_state(state)
        target_network = {
            name.removeprefix("frozen."): state[name] for name in state if name.startswith("frozen.")
        }
        self.objective.target_network.load_state_dict(
            {name: torch.tensor(array) for name, array in target_network.items()}
        )

    def replay_state(self) -> dict[str, np.ndarray]:
        return self.replay.state()

    def load_replay(self, state: dict[str, np.ndarray]) -> None:
        self.replay.load(state)
