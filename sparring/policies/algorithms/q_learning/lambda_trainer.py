"""Q(lambda) on fresh rollouts, with no replay and no target network (Gallici et al. 2024)."""

import numpy as np
import torch
from torch import Tensor

from sparring.policies.algorithms.q_learning.network import QNetwork
from sparring.policies.algorithms.q_learning.trainer import QTrainer, q_losses
from sparring.policies.experience.transitions import ABSENT, END, Transitions
from sparring.policies.losses.returns import lambda_distributions, lambda_returns
from sparring.policies.networks.base import Inputs, to_numpy
from sparring.policies.trainers.base import Batch, by_member, flat, inputs_at, shares
from sparring.policies.trainers.collective import Collective
from sparring.policies.trainers.on_policy import OnPolicyTrainer
from sparring.policies.trainers.optimiser import Objective


class FreshQObjective(Objective):
    reports = ("loss",)

    def __init__(self, network: QNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, *batch: Tensor) -> tuple[Tensor, Tensor]:
        state, action, share, target = batch[4:]
        loss = q_losses(self.network, Inputs(*batch[:4]), state, action, target) @ share
        return loss, loss[None]


class QLambdaTrainer(QTrainer, OnPolicyTrainer):
    network: QNetwork

    def __init__(self, network: QNetwork, seed: int, collective: Collective) -> None:
        super().__init__(network, FreshQObjective(network), seed, collective)

    def learn_from(self, table: Transitions | None, progress: float) -> None:
        if table is None:
            self.fit_range()
        else:
            target = self._targets(table)

        def gather(rows: np.ndarray, valid: np.ndarray) -> Batch:
            assert table is not None
            inputs, action = inputs_at(table.take, rows), by_member(table.take, "action", rows)
            self.mirror(rows.shape[-1], action, inputs)
            return [*inputs, action, shares(flat(valid)), target.take(flat(rows), 0)]

        self.passes(table, gather)

    def _targets(self, table: Transitions) -> np.ndarray:
        extras, head = self._extras(table), self.network.head
        importance = np.where(table.seat == ABSENT, 1, extras[:, :, 2]).prod(1)
        trace = importance * np.float32(self.algorithm.lambda_)
        value, taken = (
            self._of_teams(table, extras) if self.algorithm.mixer != "none" else extras[:, 0, :2].T.copy()
        )
        discount, gap = table.sign * np.float32(self.algorithm.gamma), value - taken
        value = to_numpy(self.network.value_within_range(*self.network.tensors(value)))
        returns = lambda_returns(table.next, table.reward, discount, value, gap, trace)
        learned = returns[table.ready]
        self.gauges["value"] = float(learned.mean())
        if self.range_is_set:
            self.expect(learned.min(), learned.max())
        self.fit_range()
        if head.atoms == 1:
            return returns[:, None]
        arrays = (table.reward, discount, *np.split(extras[:, 0, 3:], 2, 1), gap)
        reward, discounts, values, weights, gaps = self.network.tensors(*arrays)
        return to_numpy(
            lambda_distributions(table.next, reward, discounts, values, weights, gaps, trace, head)
        )

    def _extras(self, table: Transitions) -> np.ndarray:
        """What the network noted as it acted, completed for the rows that it did not act on."""
        extras = table.extras.copy()
        for rows, (observation, mask, seat, memory, _) in self.in_chunks(
            table, np.flatnonzero(table.next < END)
        ):
            noted = self.network.act(
                observation, mask, seat, memory, self.rng, "train", self.optimiser.executor
            ).extras
            extras[rows] = np.reshape(noted, (len(rows), *extras.shape[1:]))
        return extras

    @torch.no_grad()
    def _of_teams(self, table: Transitions, extras: np.ndarray) -> np.ndarray:
        """[2, row]: each team's value, and its Q of the actions taken."""
        mixed = np.empty((2, len(table)), np.float32)
        for rows, (_, _, seat, _, state) in self.in_chunks(table, np.arange(len(table))):
            members = extras[rows, :, :2].reshape(-1, 2).T.copy()
            mixed[:, rows] = to_numpy(self.network.mix(*self.network.tensors(members, seat, state)))
        return mixed
