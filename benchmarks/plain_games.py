"""Games as a user might write them: plain PettingZoo environments that declare only negamax."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

SIDE = 6
CELLS = SIDE * SIDE
AROUND = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
JUMPS = [(down, right) for down in (-2, -1, 1, 2) for right in (-2, -1, 1, 2) if abs(down) != abs(right)]


def _line(cell: int, down: int, right: int) -> list[int]:
    places = ((cell // SIDE + down * far, cell % SIDE + right * far) for far in range(1, SIDE))
    return [row * SIDE + column for row, column in places if 0 <= row < SIDE and 0 <= column < SIDE]


LINES = [[line for step in AROUND if len(line := _line(cell, *step)) > 1] for cell in range(CELLS)]
REACHED = [[line[0] for step in JUMPS if (line := _line(cell, *step))] for cell in range(CELLS)]


class Duel(AECEnv):
    """The turn-taking of a game whose board is a tuple, and whose sides are 1 and -1."""

    metadata: ClassVar = {"negamax": True}
    start: ClassVar[dict[int, int]]
    seen: ClassVar[spaces.Box]

    def __init__(self) -> None:
        self.possible_agents = ["player_0", "player_1"]

    def observation_space(self, agent: str) -> spaces.Dict:
        return spaces.Dict(observation=self.seen, action_mask=spaces.MultiBinary(CELLS))

    def action_space(self, agent: str) -> spaces.Discrete:
        return spaces.Discrete(CELLS)

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self.agents, self.agent_selection = list(self.possible_agents), self.possible_agents[0]
        self.board = tuple(self.start.get(cell, 0) for cell in range(CELLS))
        self.legal = self.moves(1)
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, 0)
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        mask = np.zeros(CELLS, np.int8)
        mask[list(self.legal)] = agent == self.agent_selection
        board = np.array(self.board, np.int8).reshape(SIDE, SIDE) * self.side(agent)
        return {"observation": self.show(board), "action_mask": mask}

    def step(self, action: int | None) -> None:
        if self.terminations[agent := self.agent_selection]:
            return self._was_dead_step(action)
        side, self._cumulative_rewards[agent] = self.play(int(action), self.side(agent)), 0
        self.agent_selection, self.legal = self.possible_agents[side < 0], self.legal or self.moves(side)
        if not self.legal:
            self.rewards = {each: self.winner(side) * self.side(each) for each in self.agents}
            self.terminations = dict.fromkeys(self.agents, True)
        return self._accumulate_rewards()

    def side(self, agent: str) -> int:
        return 1 if agent == "player_0" else -1

    def change(self, cells: dict[int, int]) -> None:
        self.board = tuple(cells.get(cell, piece) for cell, piece in enumerate(self.board))


class Reversi(Duel):
    """On 6 x 6. A player who cannot move is passed over, so the other moves twice."""

    start: ClassVar = {14: -1, 15: 1, 20: 1, 21: -1}
    seen = spaces.Box(0, 1, (SIDE, SIDE, 2), np.int8)

    def show(self, board: np.ndarray) -> np.ndarray:
        return np.stack([board > 0, board < 0], -1).astype(np.int8)

    def flips(self, cell: int, side: int) -> list[int]:
        flipped = []
        for line in LINES[cell]:
            for far, other in enumerate(line):
                if self.board[other] != -side:
                    flipped += line[:far] if self.board[other] == side else []
                    break
        return flipped

    def moves(self, side: int) -> tuple[int, ...]:
        return tuple(cell for cell in range(CELLS) if not self.board[cell] and self.flips(cell, side))

    def play(self, cell: int, side: int) -> int:
        self.change(dict.fromkeys([cell, *self.flips(cell, side)], side))
        self.legal = self.moves(-side)
        return -side if self.legal else side

    def winner(self, stuck: int) -> int:
        return int(np.sign(sum(self.board)))

    def lead(self, agent: str) -> float:
        """In discs, of which a corner counts five."""
        return self.side(agent) * (sum(self.board) + 4 * sum(self.board[cell] for cell in (0, 5, 30, 35)))


class Joust(Duel):
    """Two knights, which burn each square that they leave. Whoever cannot move loses."""

    start: ClassVar = {1: 1, 33: -1}
    seen = spaces.Box(-1, 2, (SIDE, SIDE), np.int8)

    def show(self, board: np.ndarray) -> np.ndarray:
        return np.where(board == -2, 2, board).astype(np.int8)

    def moves(self, side: int) -> tuple[int, ...]:
        return tuple(cell for cell in REACHED[self.board.index(side)] if not self.board[cell])

    def play(self, cell: int, side: int) -> int:
        self.change({self.board.index(side): 2, cell: side})
        self.legal = ()
        return -side

    def winner(self, stuck: int) -> int:
        return -stuck

    def lead(self, agent: str) -> float:
        return len(self.moves(self.side(agent))) - len(self.moves(-self.side(agent)))
