"""Kalah: sow the seeds of one of your pits, and move again if the last lands in your store.

sparring train env=examples/kalah.py:Kalah algorithm=soft-q stop.steps=100000 output=kalah
sparring play kalah --search 200
"""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


class Kalah(AECEnv):
    metadata: ClassVar = {"negamax": True, "render_modes": ["ansi"]}

    def __init__(self, pits: int = 4, seeds: int = 3, render_mode: str | None = None) -> None:
        self.possible_agents = ["player_0", "player_1"]
        self.pits, self.seeds, self.render_mode = pits, seeds, render_mode
        self.action_names = [chr(ord("a") + pit) for pit in range(pits)]

    def observation_space(self, agent: str) -> spaces.Dict:
        board = spaces.Box(0, 2 * self.pits * self.seeds, (2, self.pits + 1), np.float32)
        return spaces.Dict(observation=board, action_mask=spaces.MultiBinary(self.pits))

    def action_space(self, agent: str) -> spaces.Discrete:
        return spaces.Discrete(self.pits)

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self.agents, self.agent_selection = list(self.possible_agents), self.possible_agents[0]
        self.rows = {agent: [self.seeds] * self.pits + [0] for agent in self.agents}  # the store is last
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, 0)
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        board = np.array([self.rows[agent], self.rows[self._other(agent)]], np.float32)
        return {"observation": board, "action_mask": (board[0, :-1] > 0).astype(np.int8)}

    def step(self, action: int | None) -> None:
        agent, other = self.agent_selection, self._other(self.agent_selection)
        if self.terminations[agent]:
            return self._was_dead_step(action)
        mine, theirs = self.rows[agent], self.rows[other]
        row, pit, in_hand, mine[action] = mine, action, mine[action], 0
        for _ in range(in_hand):
            pit += 1
            if pit == self.pits + (row is mine):  # the other's store is passed over
                row, pit = theirs if row is mine else mine, 0
            row[pit] += 1
        opposite = self.pits - 1 - pit
        if row is mine and pit < self.pits and mine[pit] == 1 and theirs[opposite]:
            mine[-1], mine[pit], theirs[opposite] = mine[-1] + 1 + theirs[opposite], 0, 0

        if not (any(mine[:-1]) and any(theirs[:-1])):
            result = int(np.sign(sum(mine) - sum(theirs)))
            self.rewards, self.terminations = (
                {agent: result, other: -result},
                dict.fromkeys(self.agents, True),
            )
        self._cumulative_rewards[agent] = 0
        self.agent_selection = agent if row is mine and pit == self.pits else other
        return self._accumulate_rewards()

    def render(self) -> str:
        lines = [["", *self.action_names, "store"], *([agent, *row] for agent, row in self.rows.items())]
        return "\n".join(f"{name:9}" + "".join(f"{each:>6}" for each in row) for name, *row in lines)

    def _other(self, agent: str) -> str:
        return self.possible_agents[agent == self.possible_agents[0]]
