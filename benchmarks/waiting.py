"""Environments and networks that sleep, so that two cores can stand in for many machines."""

import time

import gymnasium
import numpy as np
import torch


class Pole(gymnasium.Wrapper):
    """CartPole, whose step takes between `least` and `most` seconds."""

    def __init__(self, least: float = 0.01, most: float | None = None) -> None:
        super().__init__(gymnasium.make("CartPole-v1"))
        self.least, self.most = least, most or least

    def step(self, action):
        time.sleep(np.random.uniform(self.least, self.most))
        return super().step(action)


class Screen(gymnasium.Env):
    """Observations of Atari's size."""

    observation_space = gymnasium.spaces.Box(0, 255, (84, 84, 4), np.uint8)
    action_space = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pixels, self.left = self.np_random.integers(256, size=(84, 84, 4), dtype=np.uint8), 200
        return self.pixels, {}

    def step(self, action):
        self.left -= 1
        return self.pixels + np.uint8(self.left), float(action == 0), not self.left, False, {}


class SlowToLearn(torch.nn.Module):
    """It takes `seconds` for each row that it learns from."""

    def __init__(
        self, observation_space: gymnasium.spaces.Box, seconds: float = 0.0, pooled: int = 1
    ) -> None:
        super().__init__()
        self.seconds, self.pooled = seconds, pooled
        self.layer = torch.nn.Linear(int(np.prod(observation_space.shape)) // pooled, 64)

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        if torch.is_grad_enabled():
            time.sleep(self.seconds * len(observation))
        return self.layer(observation.flatten(1)[:, :: self.pooled]).tanh()
