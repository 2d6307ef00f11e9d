"""Your own network: residual convolutions over a board.

sparring train connect-four model.network=examples/residual_tower.py:ResidualTower
"""

from gymnasium import spaces
from torch import Tensor, nn

CHANNELS, BLOCKS = 16, 2


def convolution(inputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, CHANNELS, kernel_size=3, padding=1)


class ResidualTower(nn.Module):
    def __init__(self, observation_space: spaces.Dict) -> None:
        super().__init__()
        self.stem = convolution(observation_space["observation"].shape[-1])
        self.blocks = nn.ModuleList(
            nn.Sequential(convolution(CHANNELS), nn.ReLU(), convolution(CHANNELS)) for _ in range(BLOCKS)
        )

    def forward(self, observation: dict[str, Tensor]) -> Tensor:
        """[batch, row, column, plane] -> [batch, features]"""
        x = self.stem(observation["observation"].permute(0, 3, 1, 2)).relu()
        for block in self.blocks:
            x = (x + block(x)).relu()
        return x.flatten(1)
