"""Pickers walk along a row of trees and race for the apples: a PettingZoo parallel environment.

sparring check examples/harvest.py:Harvest
sparring train env=examples/harvest.py:Harvest metrics.apples=sum stop.steps=100000
"""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

LEFT, RIGHT, PICK = range(3)


class Harvest(ParallelEnv):
    def __init__(self, pickers: int = 2, trees: int = 7, steps: int = 30) -> None:
        self.possible_agents = [f"picker_{i}" for i in range(pickers)]
        self.trees, self.steps = trees, steps

    def observation_space(self, agent: str) -> spaces.Dict:
        return spaces.Dict(
            place=spaces.Discrete(self.trees),
            ripe=spaces.MultiBinary(self.trees),
            action_mask=spaces.MultiBinary(3),
        )

    def action_space(self, agent: str) -> spaces.Discrete:
        return spaces.Discrete(3)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        self.rng = np.random.default_rng(seed)
        self.agents, self.time = list(self.possible_agents), 0
        self.places = {agent: int(self.rng.integers(self.trees)) for agent in self.agents}
        self.ripe = self.rng.random(self.trees) < 0.5
        return self._observations(), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, int]) -> tuple[dict, dict, dict, dict, dict]:
        rewards = dict.fromkeys(self.agents, 0.0)
        for agent, action in actions.items():
            if action != PICK:
                self.places[agent] += 1 if action == RIGHT else -1
            elif self.ripe[self.places[agent]]:
                self.ripe[self.places[agent]], rewards[agent] = False, 1.0
        self.ripe |= self.rng.random(self.trees) < 0.1
        self.time += 1

        observations, out_of_time = self._observations(), self.time == self.steps
        terminations, truncations = dict.fromkeys(self.agents, False), dict.fromkeys(self.agents, out_of_time)
        infos = {agent: {"apples": reward} for agent, reward in rewards.items()}
        if out_of_time:
            self.agents = []
        return observations, rewards, terminations, truncations, infos

    def _observations(self) -> dict[str, dict[str, Any]]:
        return {
            agent: {
                "place": place,
                "ripe": self.ripe.astype(np.int8),
                "action_mask": np.array([place > 0, place < self.trees - 1, True], np.int8),
            }
            for agent, place in self.places.items()
        }
