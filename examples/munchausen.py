"""Your own loss: Munchausen DQN (Vieillard et al. 2020), which adds the policy's log to the reward.

sparring train env=CartPole-v1 algorithm=munchausen.py:Munchausen stop.steps=150000
"""

import torch

from sparring.policies.algorithms import Schedule, setting
from sparring.policies.algorithms.q_learning import QLearning


class Munchausen(QLearning):
    recordable = True  # all below is plain torch, so it may be replayed from a tape

    temperature: float = setting(0.3, "Of the soft maximum, in reward units.", gt=0)
    alpha: Schedule = setting(0.9, "Weight of the log-policy.", ge=0, le=1)
    floor: float = setting(-1.0, "Where the log-policy, times the temperature, is clipped.", le=0)

    def target_returns(self, network, batch):
        returns, probabilities = super().target_returns(network, batch)
        q = network.target_network.q_values(batch.inputs)  # -inf where illegal
        log_policy = torch.log_softmax(q / self.temperature, 1).gather(1, batch.action)
        bonus = self.alpha * (self.temperature * log_policy).clamp(min=self.floor)
        batch.log(munchausen_bonus=bonus)
        return returns + bonus, probabilities
