"""How many threads torch gets. One beats more on small networks."""

import torch

from sparring.policies.networks import Network
from sparring.policies.settings import DeepSettings

MOST_THREADS = 8
HEAVY = 1e8
"""Weights times minibatch."""


def choose_threads(networks: dict[str, Network], sees_pictures: bool, runners: int) -> int:
    heavy = sees_pictures or any(
        sum(each.numel() for each in network.parameters()) * int(settings.minibatch) > HEAVY
        for network in networks.values()
        if isinstance(settings := network.blueprint.settings, DeepSettings)
    )
    if not heavy:
        return 1
    import joblib  # unlike os and torch, it knows a container's quota

    # torch's own count follows OMP_NUM_THREADS, which Ray sets to the CPUs that a trial has reserved.
    return max(min(joblib.cpu_count() - runners, torch.get_num_threads(), MOST_THREADS), 1)
