"""Q(lambda) on-policy, with no replay and no target network, as in PQN (Gallici et al. 2024)."""

from dataclasses import replace

import numpy as np
import torch

from sparring.policies.algorithms.q_learning.network import QNetwork
from sparring.policies.algorithms.q_learning.trainer import QTrainer
from sparring.policies.experience import Inputs, Transitions
from sparring.policies.experience.transitions import ABSENT, END
from sparring.policies.losses.returns import lambda_distributions, lambda_returns
from sparring.policies.networks.base import to_numpy
from sparring.policies.trainers import OnPolicyTrainer


class QLambdaTrainer(QTrainer, OnPolicyTrainer):
    network: QNetwork

    def corrected(self, transitions: Transitions) -> Transitions:
        """Values are this network's, and the share min(1, pi / mu) of a trace is Retrace's (Munos 2016).

        The best action changes too often to end the rest of it there. So as much as the runner would have
        kept goes on as in Peng's Q(lambda), with the runner's entropy bonus.
        """
        then = transitions.extras
        now = self.predict(self.network.current_extras, transitions).reshape(then.shape)
        retraced = np.minimum(now[:, :, 2] * np.exp(-transitions.log_prob), 1)
        kept = np.maximum(retraced, then[:, :, 2])
        share = np.divide(retraced, kept, out=np.ones_like(kept), where=kept > 0)
        gap_now, gap_then = (extras[:, :, 0] - extras[:, :, 1] for extras in (now, then))
        now[:, :, 1], now[:, :, 2] = now[:, :, 0] - share * gap_now - (1 - share) * gap_then, kept
        return replace(transitions, extras=now)

    def learn_from(self, transitions: Transitions, progress: float) -> None:
        if transitions.ready.any():
            targets = {"lambda_targets": self._targets(transitions)}
            transitions = replace(transitions, added=transitions.added | targets)
        else:
            self.fit_range()
        self.run_epochs(transitions)

    def _targets(self, transitions: Transitions) -> np.ndarray:
        extras, head = transitions.extras if self.stale else self._extras(transitions), self.network.head
        importance = np.where(transitions.seat == ABSENT, 1, extras[:, :, 2]).prod(1)
        trace = importance * np.float32(self.algorithm.lambda_)
        value, taken = (
            self._of_teams(transitions, extras)
            if self.algorithm.mixer != "none"
            else extras[:, 0, :2].T.copy()
        )
        discount, gap = transitions.sign * np.float32(self.algorithm.gamma), value - taken
        value = to_numpy(self.network.value_within_range(*self.network.tensors(value)))
        returns = lambda_returns(transitions.next, transitions.reward, discount, value, gap, trace)
        learned = returns[transitions.ready]
        self.gauges["value"] = float(learned.mean())
        if self.range_is_set:
            self.expect(learned.min(), learned.max())
        self.fit_range()
        if head.atoms == 1:
            return returns[:, None]
        arrays = (transitions.reward, discount, *np.split(extras[:, 0, 3:], 2, 1), gap)
        reward, discounts, values, weights, gaps = self.network.tensors(*arrays)
        return to_numpy(
            lambda_distributions(transitions.next, reward, discounts, values, weights, gaps, trace, head)
        )

    def _extras(self, transitions: Transitions) -> np.ndarray:
        """The extras that the network gave as it acted, completed for the rows that it did not act on."""
        extras = transitions.extras.copy()
        for rows, fields in self.in_chunks(transitions, np.flatnonzero(transitions.next < END)):
            inputs = Inputs(*(fields[name] for name in Inputs._fields))
            noted = self.network.act(inputs, self.rng, "train", self.optimiser.executor).extras
            extras[rows] = np.reshape(noted, (len(rows), *extras.shape[1:]))
        return extras

    @torch.no_grad()
    def _of_teams(self, transitions: Transitions, extras: np.ndarray) -> np.ndarray:
        """[2, row]: each team's value, and its Q of the actions taken."""
        mixed = np.empty((2, len(transitions)), np.float32)
        for rows, fields in self.in_chunks(transitions, np.arange(len(transitions))):
            members = extras[rows, :, :2].reshape(-1, 2).T.copy()
            mixed[:, rows] = to_numpy(
                self.network.mix(*self.network.tensors(members, fields["seat"], fields["state"]))
            )
        return mixed
