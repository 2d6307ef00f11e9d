"""The policy-gradient family: REINFORCE, A2C, PPO, MAPPO and MMD are settings of this one trainer."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from sparring.policies.algorithms.policy_gradient.magnet import Magnet
from sparring.policies.experience.transitions import ABSENT, Transitions
from sparring.policies.losses.gradients import surrogate
from sparring.policies.losses.returns import lambda_returns
from sparring.policies.networks.actor_critic import ActorCritic
from sparring.policies.networks.base import Inputs, to_numpy
from sparring.policies.settings import PolicyGradient, scheduled
from sparring.policies.trainers.base import Batch, by_member, flat, inputs_at, shares
from sparring.policies.trainers.collective import Collective, total
from sparring.policies.trainers.on_policy import OnPolicyTrainer
from sparring.policies.trainers.optimiser import Objective

VALUE_WEIGHT = 0.5
RANGE_MEMORY = 0.9
"""The share of the critic's range that each round keeps."""


class PolicyGradientObjective(Objective):
    reports = ("policy_loss", "value_loss", "entropy", "kl")

    def __init__(self, network: ActorCritic) -> None:
        super().__init__()
        assert isinstance(network.spec.algorithm, PolicyGradient)
        self.algorithm = network.spec.algorithm
        self.network = network
        self.magnet = Magnet(network, self.algorithm.magnet_lag) if self.algorithm.magnet != 0 else None

    def forward(self, *batch: Tensor) -> tuple[Tensor, Tensor]:
        inputs, network = Inputs(*batch[:4]), self.network
        state, action, old_log_prob, advantage, share, target, row_share, weights = batch[4:]
        outputs, critic_outputs = network.both_outputs(inputs, state)
        log_prob, entropy = network.actor.log_prob_and_entropy(outputs, inputs.mask, action)
        log_ratio = log_prob - old_log_prob
        policy_loss = -surrogate(log_ratio, advantage, self.algorithm.clip) @ share
        mean_entropy = entropy @ share
        value_loss = torch.zeros_like(policy_loss)
        if network.critic is not None and critic_outputs is not None:
            value_loss = network.critic.loss(critic_outputs, target) @ row_share
        with torch.no_grad():
            report = torch.stack([policy_loss, value_loss, mean_entropy, 0.5 * log_ratio.square() @ share])
        loss = policy_loss + VALUE_WEIGHT * value_loss
        if self.algorithm.entropy != 0:
            loss = loss - weights[0] * mean_entropy
        if self.algorithm.barrier != 0 and network.actor.choices:
            loss = loss + weights[2] * network.actor.barrier(outputs, inputs.mask) @ share
        if self.magnet:
            loss = loss + weights[1] * self.magnet(network, inputs, outputs) @ share
        return loss, report


class PolicyGradientTrainer(OnPolicyTrainer):
    network: ActorCritic
    settings: PolicyGradient
    objective: PolicyGradientObjective
    counters = (*OnPolicyTrainer.counters, "return_moments")

    def __init__(self, network: ActorCritic, seed: int, collective: Collective) -> None:
        super().__init__(network, PolicyGradientObjective(network), seed, collective)
        self.return_moments = [0.0, 0.0, 0.0]
        """Decayed weight, mean and mean square of the critic's targets."""

    def learn_from(self, table: Transitions | None, progress: float) -> None:
        advantage = target = np.zeros(0, np.float32)
        ready = np.zeros(0, bool)
        if table is not None:
            ready = table.ready
            advantage, target = self._estimate(table)
        _, mean, square = self._moments(advantage[ready])
        self._fit_critic(target[ready], shift=0.5 * (1 - progress) * mean)
        advantage = _standardised(advantage, mean if self.algorithm.baseline else 0.0, square)
        assert self.algorithm.barrier != "auto"
        schedules = self.algorithm.entropy, self.algorithm.magnet, self.algorithm.barrier
        weights = np.array([scheduled(each, progress) for each in schedules], np.float32)
        has_later_moves = table is not None and (table.next >= 0).any()
        if (magnet := self.objective.magnet) and has_later_moves:
            weights *= magnet.firmness(float(square))
        members = self.network.spec.members

        def gather(rows: np.ndarray, valid: np.ndarray) -> Batch:
            assert table is not None
            inputs, places, valid = inputs_at(table.take, rows), flat(rows), flat(valid)
            present = valid.repeat(members, 1) & (inputs[2] != ABSENT)
            drawn = [by_member(table.take, name, rows) for name in ("action", "log_prob")]
            estimates = (
                advantage[places].repeat(members, 1),
                shares(present),
                target[places, None],
                shares(valid),
            )
            return [*inputs, *drawn, *estimates, weights[None].repeat(len(rows), 0)]

        with self._opening(table, progress):
            self.passes(table, gather)
        if magnet:
            magnet.follow(self.optimiser.weights, progress)

    @contextmanager
    def _opening(self, table: Transitions | None, progress: float) -> Iterator[None]:
        """Around a round's updates: lets the numbers of an open Box reach actions of any size."""
        actor, magnet = self.network.actor, self.objective.magnet
        if actor.log_deviation is None or not actor.grows.any():
            yield
            return
        before, variance = actor.log_deviation.detach().clone(), np.exp(2 * to_numpy(actor.log_deviations()))
        yield
        squares = np.zeros((0, actor.numbers))
        if table is not None:
            squares = actor.sizes_of(table.action[table.ready[:, None] & (table.seat != ABSENT)])
        sums = total(self.collective, np.append(squares.sum(0), len(squares)))
        # Without its noise, or the gain would feed on itself.
        size = np.sqrt(np.maximum(sums[:-1] / max(sums[-1], 1) - variance, 0))
        actor.keep_exploring(before, size, progress)
        for each in (actor, magnet.reference.actor) if magnet else (actor,):
            each.grow(size)

    def state(self) -> dict[str, np.ndarray]:
        magnet = self.objective.magnet
        return super().state() | (magnet.state() if magnet else {})

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        super().load_state(state)
        if magnet := self.objective.magnet:
            magnet.load_state(state, self.optimiser.weights)
            magnet.take_units(self.network)

    def _estimate(self, table: Transitions) -> tuple[np.ndarray, np.ndarray]:
        """Each row's advantage and value target, corrected as in V-trace (Espeholt et al. 2018) if stale."""
        critic, executor, device = self.network.critic, self.optimiser.executor, self.network.device
        value, weight = np.zeros(len(table), np.float32), np.ones(len(table), np.float32)
        if critic is not None:
            for rows, arrays in self.in_chunks(table, np.arange(len(table))):
                (value[rows],) = executor(self._values, arrays, device)
                if self.stale:
                    action = by_member(table.take, "action", rows[None])
                    (log_prob,) = executor(self._log_prob, [action, *arrays[:4]], device)
                    log_ratio = log_prob.reshape(len(rows), -1) - table.log_prob[rows]
                    weight[rows] = np.exp(log_ratio.sum(1, where=table.seat[rows] != ABSENT).clip(max=0))
        trace = weight * np.float32(1 if critic is None else self.algorithm.lambda_)
        discount = table.sign * np.float32(self.algorithm.gamma)
        advantage = (
            lambda_returns(table.next, table.reward, discount, value, np.zeros_like(value), trace) - value
        )
        return advantage, value + weight * advantage

    def _values(self, *seen: Tensor) -> list[Tensor]:
        network = self.network
        assert network.critic is not None
        with network.precision(True):
            return [network.critic.mean(network.critic_outputs(Inputs(*seen[:4]), seen[4]))[:, 0]]

    def _log_prob(self, action: Tensor, *seen: Tensor) -> list[Tensor]:
        inputs = Inputs(*seen)
        return [
            self.network.actor.log_prob_and_entropy(
                self.network.outputs(inputs, True)[0], inputs.mask, action
            )[0]
        ]

    def _moments(self, values: np.ndarray) -> np.ndarray:
        """Over all learners: 1 (or 0 if there are no values), their mean and their mean square."""
        values = values.astype(np.float64)
        sums = total(self.collective, np.array([len(values), values.sum(), np.square(values).sum()]))
        return sums / max(sums[0], 1)

    def _fit_critic(self, targets: np.ndarray, shift: float) -> None:
        """Follow the targets' range, and raise all values by `shift`, which gradients do only slowly."""
        fresh = self._moments(targets)
        self.return_moments = (RANGE_MEMORY * np.array(self.return_moments) + fresh).tolist()
        if self.network.critic is not None and fresh[2] > 0:
            mean, square = np.array(self.return_moments[1:]) / self.return_moments[0]
            deviation = np.sqrt(max(square - mean**2, 0.01 * square))
            was_fitted = self.network.critic.is_fitted
            self.network.critic.centre.add_(shift)
            self.network.critic.move_range(mean, deviation, keep_predictions=was_fitted)


def _standardised(values: np.ndarray, centre: float, mean_square: float) -> np.ndarray:
    deviation = np.sqrt(max(mean_square - centre**2, 1e-6 * mean_square, 1e-30))
    return ((values - centre) / deviation).astype(np.float32)
