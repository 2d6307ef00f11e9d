"""How many threads torch gets. One beats more on small networks."""

import torch

from sparring.policies.networks import Network
from sparring.policies.settings import DeepSettings

MOST_THREADS = 8
WORK_OF_A_THREAD = 4e7
"""Weights times minibatch."""


def choose_threads(networks: dict[str, Network], sees_pictures: bool, runners: int) -> int:
    work = [
        sum(each.numel() for each in network.parameters()) * int(settings.minibatch)
        for network in networks.values()
        if isinstance(settings := network.blueprint.settings, DeepSettings)
    ]
    wanted = (
        MOST_THREADS if sees_pictures else min(1 + int(max(work, default=0) / WORK_OF_A_THREAD), MOST_THREADS)
    )
    if wanted == 1:
        return 1
    import joblib  # unlike os and torch, it knows a container's quota

    # torch's own count follows OMP_NUM_THREADS, which Ray sets to the CPUs that a trial has reserved.
    return max(min(joblib.cpu_count() - runners, torch.get_num_threads(), wanted), 1)
