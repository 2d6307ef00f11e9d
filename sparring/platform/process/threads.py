"""How many threads torch gets. On small networks, one is faster than several."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from sparring.policies.networks import Network

MOST_THREADS = 8
WORK_OF_A_THREAD = 4e7
"""Weights times minibatch."""


def choose_threads(networks: dict[str, Network], has_images: bool, runners: int) -> int:
    work = [
        sum(each.numel() for each in network.parameters()) * network.algorithm.rows_per_update
        for network in networks.values()
    ]
    wanted = (
        MOST_THREADS if has_images else min(1 + int(max(work, default=0) / WORK_OF_A_THREAD), MOST_THREADS)
    )
    return 1 if wanted == 1 else free_threads(wanted, taken=runners)


def free_threads(most: int, taken: int = 0) -> int:
    import joblib  # unlike os and torch, it knows a container's quota

    # torch's own count follows OMP_NUM_THREADS, which Ray sets to the CPUs that a task has reserved.
    return max(min(joblib.cpu_count() - taken, torch.get_num_threads(), most), 1)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
