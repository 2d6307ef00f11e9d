"""All-reduces between processes, through torch.distributed."""

import os
from collections import Counter
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from sparring.errors import InputError

TIMEOUT = timedelta(minutes=10)
LOOPBACK = "127.0.0.1"
STAR_BYTES = 2**22
"""Up to this much from all learners, two hops through the first are quicker than Gloo's ring."""
TAG = 0


class ProcessGroups:
    """Tensors on a GPU go through NCCL if every learner has one, and all others through Gloo."""

    def __init__(self, store: dist.Store, rank: int, size: int, device: torch.device, host: str) -> None:
        """`host` is the address at which the others reach this process."""
        self.rank, self.size = rank, size
        store.set_timeout(TIMEOUT)
        store.set(f"gpu/{rank}", _gpu_name(device))
        has_nccl = can_use_nccl([store.get(f"gpu/{each}").decode() for each in range(size)])
        self.gloo = _gloo(dist.PrefixStore("gloo", store), rank, size, host)
        self.nccl = _nccl(dist.PrefixStore("nccl", store), rank, size, host) if has_nccl else None

    def sum(self, tensor: torch.Tensor) -> None:
        self._reduce(tensor, dist.ReduceOp.SUM)

    def maximum(self, tensor: torch.Tensor) -> None:
        self._reduce(tensor, dist.ReduceOp.MAX)

    def _reduce(self, tensor: torch.Tensor, operation: dist.ReduceOp.RedOpType) -> None:
        group, shared = (self.nccl, tensor) if self.nccl and tensor.is_cuda else (self.gloo, tensor.cpu())
        shared = shared.contiguous()
        self._all_reduce(group, shared, operation)
        tensor.copy_(shared)

    def _all_reduce(self, group: Any, tensor: torch.Tensor, operation: dist.ReduceOp.RedOpType) -> None:
        if group is self.gloo and self.size * tensor.nbytes <= STAR_BYTES:
            self._through_first(tensor, torch.sum if operation == dist.ReduceOp.SUM else torch.amax)
        else:
            group.allreduce(tensor, operation).wait()

    def _through_first(self, tensor: torch.Tensor, reduce: Callable[..., torch.Tensor]) -> None:
        if self.rank:
            self.gloo.send([tensor], 0, TAG).wait()
            self.gloo.recv([tensor], 0, TAG).wait()
            return
        gathered, others = torch.stack([tensor] * self.size), range(1, self.size)
        for receipt in [self.gloo.recv([gathered[rank]], rank, TAG) for rank in others]:
            receipt.wait()
        tensor.copy_(reduce(gathered, 0))
        for sending in [self.gloo.send([tensor], rank, TAG) for rank in others]:
            sending.wait()


def can_use_nccl(gpus: list[str]) -> bool:
    """Given the name of each learner's GPU, or "" for one that has none."""
    if shared := [name for name, count in Counter(gpus).items() if name and count > 1]:
        raise InputError(
            f"Two learners are on one GPU ({shared[0]}), which NCCL refuses. "
            "Check that no Ray node declares more GPUs than it has."
        )
    return all(gpus)


def _gpu_name(device: torch.device) -> str:
    return str(torch.cuda.get_device_properties(device).uuid) if device.type == "cuda" else ""


def _gloo(store: dist.Store, rank: int, size: int, host: str) -> Any:
    backend: Any = dist.ProcessGroupGloo
    options = backend._Options()
    options._devices = [backend.create_device(hostname=host)]
    options._timeout = TIMEOUT
    return backend(store, rank, size, options)


def _nccl(store: dist.Store, rank: int, size: int, host: str) -> Any:
    if host == LOOPBACK:  # NCCL would listen on the machine's outward address
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    backend: Any = dist.ProcessGroupNCCL
    options = backend.Options()
    options._timeout = TIMEOUT
    return backend(store, rank, size, options)
