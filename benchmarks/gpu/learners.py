"""Several learners, each a process: they must agree on a backend, and end with the same weights."""

from __future__ import annotations

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import numpy as np
import torch
import torch.distributed as dist

from benchmarks.gpu.cases import FAMILIES
from benchmarks.gpu.training import Training
from sparring.errors import InputError
from sparring.policies.trainers.process_groups import LOOPBACK, ProcessGroups

UPDATES = 50


def groups(gpus: int) -> dict[str, list[str]]:
    """The device of each learner."""
    return {
        f"a learner on each of {gpus} GPUs": [f"cuda:{index}" for index in range(gpus)],
        "learners on a GPU and on the CPU": ["cuda:0", "cpu"],
        "two learners on one GPU": ["cuda:0", "cuda:0"],
    }


def check(devices: list[str]) -> tuple[str, list[str]]:
    """The backend that they took, and what went wrong."""
    gpus = [each for each in devices if each != "cpu"]
    expected = "refused" if len(set(gpus)) < len(gpus) else "NCCL" if gpus == devices else "Gloo"
    with TemporaryDirectory() as folder, ProcessPoolExecutor(len(devices), get_context("spawn")) as pool:
        running = [pool.submit(_learn, f"{folder}/store", devices, rank) for rank in range(len(devices))]
        backends, sums, changes = zip(*(each.result() for each in running), strict=True)
    musts = {f"the backend should be {expected}": set(backends) == {expected}}
    if expected != "refused":
        musts["a sum is wrong"] = set(sums) == {len(devices) * (len(devices) + 1) / 2}
        musts["their weights differ"] = np.ptp(changes, axis=0).max() < 1e-3 * np.abs(changes).max()
    return f"{backends[0]:>10}", [failure for failure, holds in musts.items() if not holds]


def _learn(path: str, devices: list[str], rank: int) -> tuple[str, float, np.ndarray]:
    """The backend, the sum of 1, 2 and so on over the learners, and how far each weight moved."""
    torch.set_num_threads(1)
    device = torch.device(devices[rank])
    if device.type == "cuda":
        torch.cuda.set_device(device)
    try:
        collective = ProcessGroups(dist.FileStore(path, len(devices)), rank, len(devices), device, LOOPBACK)
    except InputError:
        return "refused", 0.0, np.empty(0)
    collective.sum(total := torch.tensor([rank + 1.0], device=device))
    training = Training(FAMILIES["ppo, boards"], devices[rank], device.type == "cuda", collective=collective)
    start = training.inner.optimiser.weights.clone()
    while training.trainer.updates < UPDATES:
        training.learn(training.sample())
    change = (training.inner.optimiser.weights - start).numpy(force=True)
    return "NCCL" if collective.nccl else "Gloo", total.item(), change
