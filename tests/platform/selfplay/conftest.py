import numpy as np
import pytest
import torch

from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan


@pytest.fixture(scope="session")
def plan_for():
    def plan_for(source, **keys):
        return make_plan(load_config(source, keys))

    return plan_for


@pytest.fixture(scope="session")
def preferring():
    """Policy-gradient networks that make this move whenever it is legal."""

    def preferring(plan, action):
        networks = plan.networks()
        with torch.no_grad():
            for network in networks.values():
                network.actor.layer.bias[action] = 100
        return networks

    return preferring


@pytest.fixture(scope="session")
def mixtures():
    def mixtures(policy):
        return np.array([policy.probabilities(np.ones(1), agent) for agent in policy.agents])

    return mixtures
