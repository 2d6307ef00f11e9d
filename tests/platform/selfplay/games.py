"""Matrix games with known equilibria, and players whose moves are known."""

import numpy as np
import torch

from sparring.platform.config import load_config
from sparring.platform.planning.planner import make_plan

UNEQUAL_STAKES = {"env": "rock-paper-scissors", "env_args": {"payoff": [[0, -1, 3], [1, 0, -2], [-3, 2, 0]]}}
EQUILIBRIUM = [2 / 6, 3 / 6, 1 / 6]


def rock(observation):
    return 0


def paper(observation):
    return 1


def scissors(observation):
    return 2


def plan_for(source, **keys):
    return make_plan(load_config(source, keys))


def preferring(plan, action):
    """Policy-gradient networks that make this move whenever it is legal."""
    networks = plan.networks()
    with torch.no_grad():
        for network in networks.values():
            network.actor.layer.bias[action] = 100
    return networks


def mixtures(policy):
    return np.array([policy.probabilities(np.ones(1), agent) for agent in policy.agents])
