"""RLModules as RLlib's documentation writes them."""

import numpy as np
import torch
from gymnasium import spaces
from ray.rllib.core.columns import Columns
from ray.rllib.core.distribution.torch.torch_distribution import TorchCategorical
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import nn


class Actor(TorchRLModule):
    def setup(self):
        width, space = self.model_config.get("width", 16), self.action_space
        self.body = nn.Sequential(nn.Linear(self.observation_space.shape[0], width), nn.Tanh())
        self.pi = nn.Linear(width, space.n if isinstance(space, spaces.Discrete) else 2 * space.shape[0])
        self.vf = nn.Linear(width, 1)

    def _forward(self, batch, **kwargs):
        return {Columns.ACTION_DIST_INPUTS: self.pi(self.body(batch[Columns.OBS]))}


class Shared(Actor, ValueFunctionAPI):
    def _forward_train(self, batch, **kwargs):
        embeddings = self.body(batch[Columns.OBS])
        return {Columns.ACTION_DIST_INPUTS: self.pi(embeddings), Columns.EMBEDDINGS: embeddings}

    def compute_values(self, batch, embeddings=None):
        return self.vf(self.body(batch[Columns.OBS]) if embeddings is None else embeddings).squeeze(-1)


class Recordable(Shared):
    recordable = True


class Stateful(Shared):
    def get_initial_state(self):
        return {"h": np.zeros(2, np.float32)}


class Cold(TorchCategorical):
    @classmethod
    def from_logits(cls, logits):
        return cls(logits=2 * logits)


class OwnDistribution(Shared):
    def get_exploration_action_dist_cls(self):
        return Cold


class TooWide(Shared):
    def _forward(self, batch, **kwargs):
        return {Columns.ACTION_DIST_INPUTS: torch.zeros(len(batch[Columns.OBS]), 7)}
