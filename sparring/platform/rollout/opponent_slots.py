"""Self-play opponents in a runner. However large the pool, it holds two snapshots for each side.

The two are a double buffer: new episodes start against one, while the other finishes its episodes and only
then loads new weights. So no opponent changes within an episode.
"""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np
import torch

from sparring.envs.protocol import BatchedEnv
from sparring.platform.rollout.collector import TrajectoryCollector
from sparring.platform.rollout.lineup import Sides, side_returns
from sparring.platform.rollout.opponents import Trained
from sparring.platform.rollout.sampler import Rollout
from sparring.policies.networks import Network

LATEST = 0
"""The role of the policies that learn. The slots have the roles from 1."""
NOBODY = -1


class OpponentWeights(NamedTuple):
    """A snapshot from the pool, as it is sent to runners. They are sent in pairs, one for each side."""

    steps: int
    weights: dict[str, dict[str, np.ndarray]]
    is_exploiter: bool = False


class OpponentSlots:
    def __init__(
        self,
        env: BatchedEnv,
        learners: dict[str, TrajectoryCollector],
        networks: dict[str, Network],
        sides: Sides,
        latest_share: float,
        rng: np.random.Generator,
    ) -> None:
        self._sides, self._rng = sides, rng
        self._thresholds = np.array([latest_share, (1 + latest_share) / 2])
        self._side_of = np.array([NOBODY, 0, 0, 1, 1])
        self._snapshot = np.full(len(self._side_of), NOBODY)
        self._open = np.full(3, LATEST)
        """The roles that new episodes are played against: the latest policy, then one slot for each side."""
        self._opponent_role = np.full(env.request.copies, LATEST)
        self._seat_roles = np.full(env.acting.shape, LATEST)
        self._seat_roles_against = np.full((len(self._side_of), len(env.spec.agents)), LATEST)
        self._ended: list[np.ndarray] = []
        self._networks: dict[int, dict[str, Network]] = {}
        self.collectors: list[TrajectoryCollector] = []
        for collector in learners.values():
            collector.restrict_to(self._seat_roles, LATEST)
        for role, side in enumerate(self._side_of[1:], 1):
            agents = {env.spec.agents[seat] for seat in sides[side]}
            needed = {name: each for name, each in networks.items() if agents & {*each.spec.agents}}
            self._seat_roles_against[role, sides[side]], self._networks[role] = role, copy.deepcopy(needed)
            for collector in Trained(self._networks[role]).collectors(env, sides[side]):
                collector.restrict_to(self._seat_roles, role)
                self.collectors.append(collector)

    def load(self, opponent_weights: tuple[OpponentWeights, ...]) -> None:
        """Load each side's snapshot into its spare slot, unless that slot still has episodes to finish."""
        for side, snapshot in enumerate(opponent_weights):
            current, first = self._open[1 + side], 1 + 2 * side
            spare = first + (current == first)
            if snapshot.steps != self._snapshot[current] and spare not in self._opponent_role:
                for name, network in self._networks[spare].items():
                    network.load_state_dict({k: torch.tensor(w) for k, w in snapshot.weights[name].items()})
                self._snapshot[spare], self._open[1 + side] = snapshot.steps, spare

    def resample(self, ended: np.ndarray) -> None:
        """Sample opponents for the copies whose episodes have just ended."""
        self._ended.append(self._opponent_role[ended])
        roles = self._open[self._thresholds.searchsorted(self._rng.random(len(ended)), "right")]
        self._opponent_role[ended], self._seat_roles[ended] = roles, self._seat_roles_against[roles]

    def add_match_results(self, rollout: Rollout) -> Rollout:
        """The rollout with its `match_results`, and with the snapshots' returns set to NaN."""
        if not self._ended:
            return rollout
        roles, self._ended = np.concatenate(self._ended), []
        side, returns = self._side_of[roles], rollout.episodes.returns
        lead = np.diff(side_returns(returns, self._sides))[:, 0] * np.where(side == 0, 1, -1)
        returns[self._seat_roles_against[roles] != LATEST] = np.nan
        return rollout._replace(
            match_results=np.column_stack([side, self._snapshot[roles], lead])[roles != LATEST]
        )
