import copy

import pytest
import torch
from torch import nn

from sparring.policies.algorithms.policy_gradient import PolicyGradient
from sparring.policies.trainers.collective import ALONE
from sparring.policies.trainers.optimiser import Optimiser


class Regression(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))

    def forward(self, fields, x):
        loss = (self.layers(x) - 5).square().mean()
        return loss, loss[None]


@pytest.mark.parametrize("compiles", [False, True])
def test_a_step_is_torchs_adam_after_clipping(compiles):
    torch.manual_seed(0)
    ours = Regression()
    theirs = copy.deepcopy(ours)
    optimiser = Optimiser(ours, PolicyGradient(max_grad_norm=9.0), ALONE, compiles)
    reference = torch.optim.Adam(theirs.parameters(), 0.1, betas=(0.9, 0.99), eps=1e-6)
    for step, batch in enumerate(torch.randn(50, 8, 3)):
        reference.param_groups[0]["lr"] = lr = 0.02 - step / 4000
        optimiser.step((), [batch.numpy()], lr)
        reference.zero_grad()
        theirs((), batch)[0].backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), 9.0)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
