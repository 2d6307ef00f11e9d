"""All-reduces between learners."""

import socket
from datetime import timedelta
from typing import Any

import ray
import torch
import torch.distributed as dist

TIMEOUT = timedelta(minutes=10)


class LearnerLost(RuntimeError):
    """A learner's process or node has died, and its state with it."""


class Meeting:
    """Where learners find each other. It listens on the node's own address; torch's default is on all."""

    def __init__(self) -> None:
        host = ray.util.get_node_ip_address()
        listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        port = listener.getsockname()[1]
        self.address = host, port
        self._store = dist.TCPStore(
            host, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
        )


class TorchPeers:
    def __init__(self, meeting: tuple[str, int], rank: int, size: int, device: torch.device) -> None:
        self.size, self._device = size, device
        backend: Any = dist.ProcessGroupNCCL if device.type == "cuda" else dist.ProcessGroupGloo
        if device.type == "cuda":
            options = backend.Options()
        else:
            options = backend._Options()
            options._devices = [backend.create_device(hostname=ray.util.get_node_ip_address())]
        options._timeout = TIMEOUT
        self._group = backend(dist.TCPStore(*meeting, timeout=TIMEOUT), rank, size, options)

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
