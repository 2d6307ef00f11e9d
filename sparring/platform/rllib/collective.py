"""All-reduces between learners."""

import socket
import uuid
from datetime import timedelta
from typing import Any

import ray
import torch
import torch.distributed as dist
from ray._private.worker import global_worker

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
    def __init__(self, rendezvous: Rendezvous, rank: int, size: int, device: torch.device) -> None:
        self.rank, self.size, self._device = rank, size, device
        backend: Any = dist.ProcessGroupNCCL if device.type == "cuda" else dist.ProcessGroupGloo
        if device.type == "cuda":
            options = backend.Options()
        else:
            options = backend._Options()
            options._devices = [backend.create_device(hostname=ray.util.get_node_ip_address())]
        options._timeout = TIMEOUT
        store = (
            dist.FileStore(rendezvous, size) if isinstance(rendezvous, str) else dist.TCPStore(*rendezvous)
        )
        store.set_timeout(TIMEOUT)
        self._group = backend(store, rank, size, options)

    def sum(self, tensor: torch.Tensor) -> None:
        self._reduce(tensor, dist.ReduceOp.SUM)

    def maximum(self, tensor: torch.Tensor) -> None:
        self._reduce(tensor, dist.ReduceOp.MAX)

    def _reduce(self, tensor: torch.Tensor, operation: dist.ReduceOp.RedOpType) -> None:
        shared = tensor.to(self._device).contiguous()
        try:
            self._group.allreduce(shared, operation).wait()
        except RuntimeError as error:
            raise LearnerLost(f"Another learner does not answer: {error}") from error
        tensor.copy_(shared)
