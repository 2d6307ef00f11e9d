"""How many threads torch gets. On small networks, one is faster than several."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import torch

from sparring.policies.networks import Network
from sparring.policies.networks.preprocessor import SMALLEST_PICTURE
from sparring.policies.networks.size import image_side

MOST_THREADS = 8
WORK_OF_A_THREAD = 4e7


def choose_threads(networks: Collection[Network], runners: int) -> int:
    """For this machine."""
    wanted = wanted_threads(networks)
    return 1 if wanted == 1 else free_threads(wanted, taken=runners)


def wanted_threads(networks: Collection[Network]) -> int:
    if any(image_side(network.spec.observation) >= SMALLEST_PICTURE for network in networks):
        return MOST_THREADS
    return min(1 + int(max(map(work_of_an_update, networks), default=0) / WORK_OF_A_THREAD), MOST_THREADS)


def work_of_an_update(network: Network) -> int:
    """Weights times minibatch."""
    return sum(each.numel() for each in network.parameters()) * network.algorithm.rows_per_update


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
