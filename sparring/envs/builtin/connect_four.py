"""The twin of PettingZoo's classic/connect_four-v3."""

from sparring.envs.builtin.boards import CONNECT_FOUR, BoardEnv
from sparring.envs.protocol import Request


class ConnectFour(BoardEnv):
    def __init__(self, request: Request) -> None:
        super().__init__(CONNECT_FOUR, request)
