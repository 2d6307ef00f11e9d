"""Dense layers that see each decision's features together with each of many vectors."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.policies.settings import ModelSettings


class ConditionedMLP(nn.Module):
    """Several independent copies are worked out in one product, and the features' share only once."""

    def __init__(self, features: int, vector: int, model: ModelSettings, copies: int = 1) -> None:
        super().__init__()
        assert model.hidden != "auto"
        self.copies, self.width, self.layer_norm = copies, model.hidden[-1], model.layer_norm
        self.activation = torch.tanh if model.activation == "tanh" else torch.relu

        def weight(inputs: int, outputs: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(copies, inputs, outputs) / max(inputs, 1) ** 0.5)

        self.feature_weight = weight(features, model.hidden[0])
        self.vector_weight = weight(vector, model.hidden[0]) if vector else None
        self.weights = nn.ParameterList(weight(a, b) for a, b in pairwise(model.hidden))
        # With no bias, all first units would bend at the origin, which is all that a bandit shows.
        self.first_bias = nn.Parameter(torch.randn(copies, 1, model.hidden[0]) * 0.5)
        self.biases = nn.ParameterList(torch.zeros(copies, 1, units) for units in model.hidden[1:])

    def forward(self, features: Tensor, vectors: Tensor | None = None) -> Tensor:
        """[decision, features], [decision, n, vector] -> [copy, decision * n, width]"""
        x = torch.baddbmm(self.first_bias, features.expand(self.copies, -1, -1), self.feature_weight)
        if vectors is not None and self.vector_weight is not None:
            own = vectors.flatten(0, 1).expand(self.copies, -1, -1).bmm(self.vector_weight)
            x = (own.unflatten(1, vectors.shape[:2]) + x[:, :, None]).flatten(1, 2)
        if self.layer_norm:
            x = functional.layer_norm(x, x.shape[-1:])
        x = self.activation(x)
        for weight, bias in zip(self.weights, self.biases, strict=True):
            x = self.activation(torch.baddbmm(bias, x, weight))
        return x
