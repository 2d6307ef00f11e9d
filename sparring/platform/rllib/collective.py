"""All-reduces between learners."""

import os
import socket
import uuid
from collections import Counter
from datetime import timedelta
from typing import Any

import ray
import torch
import torch.distributed as dist
from ray._private.worker import global_worker

from sparring.errors import InputError
from sparring.platform.cluster.connection import is_private

TIMEOUT = timedelta(minutes=10)

Rendezvous = str | tuple[str, int]
"""A file on this machine, or a host and port."""


class LearnerLost(RuntimeError):
    """A learner's process or node has died, and its state with it."""


def host_rendezvous() -> tuple[Rendezvous, dist.Store | None]:
    """The learners' rendezvous address, and the store's server, which must be kept alive."""
    if is_private():  # torch's TCP store would ask a name server about 127.0.0.1
        return f"{global_worker.node.get_session_dir_path()}/learners-{uuid.uuid4().hex}", None
    # The socket is bound here because TCPStore would listen on every address.
    host = ray.util.get_node_ip_address()
    listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    port = listener.getsockname()[1]
    server = dist.TCPStore(
        host, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
    )
    return (host, port), server


class TorchCollective:
    """Tensors on a GPU go through NCCL if every learner has one, and all others through Gloo."""

    def __init__(self, rendezvous: Rendezvous, rank: int, size: int, device: torch.device) -> None:
        self.rank, self.size = rank, size
        store = (
            dist.FileStore(rendezvous, size) if isinstance(rendezvous, str) else dist.TCPStore(*rendezvous)
        )
        store.set_timeout(TIMEOUT)
        store.set(f"gpu/{rank}", _gpu_name(device))
        has_nccl = can_use_nccl([store.get(f"gpu/{each}").decode() for each in range(size)])
        self._gloo = _gloo(dist.PrefixStore("gloo", store), rank, size)
        self._nccl = _nccl(dist.PrefixStore("nccl", store), rank, size) if has_nccl else None

    def sum(self, tensor: torch.Tensor) -> None:
        self._reduce(tensor, dist.ReduceOp.SUM)

    def maximum(self, tensor: torch.Tensor) -> None:
        self._reduce(tensor, dist.ReduceOp.MAX)

    def _reduce(self, tensor: torch.Tensor, operation: dist.ReduceOp.RedOpType) -> None:
        group, shared = (self._nccl, tensor) if self._nccl and tensor.is_cuda else (self._gloo, tensor.cpu())
        shared = shared.contiguous()
        try:
            group.allreduce(shared, operation).wait()
        except RuntimeError as error:
            raise LearnerLost(f"Another learner does not answer: {error}") from error
        tensor.copy_(shared)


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


def _gloo(store: dist.Store, rank: int, size: int) -> Any:
    backend: Any = dist.ProcessGroupGloo
    options = backend._Options()
    options._devices = [backend.create_device(hostname=ray.util.get_node_ip_address())]
    options._timeout = TIMEOUT
    return backend(store, rank, size, options)


def _nccl(store: dist.Store, rank: int, size: int) -> Any:
    if is_private():  # NCCL would listen on the machine's outward address
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    backend: Any = dist.ProcessGroupNCCL
    options = backend.Options()
    options._timeout = TIMEOUT
    return backend(store, rank, size, options)
