"""The twin of PettingZoo's classic/tictactoe-v3."""

from sparring.envs.builtin.boards import TIC_TAC_TOE, BoardEnv
from sparring.envs.protocol import Request


class TicTacToe(BoardEnv):
    def __init__(self, request: Request) -> None:
        super().__init__(TIC_TAC_TOE, request)
