"""How learners find each other for their all-reduces."""

import socket
import uuid
from typing import Any

import ray
import torch
import torch.distributed as dist
from ray._private.worker import global_worker

from sparring.platform.cluster.connection import is_private
from sparring.policies.trainers.process_groups import ProcessGroups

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


class TorchCollective(ProcessGroups):
    """Of Ray actors."""

    def __init__(self, rendezvous: Rendezvous, rank: int, size: int, device: torch.device) -> None:
        store = (
            dist.FileStore(rendezvous, size) if isinstance(rendezvous, str) else dist.TCPStore(*rendezvous)
        )
        super().__init__(store, rank, size, device, ray.util.get_node_ip_address())

    def _all_reduce(self, group: Any, tensor: torch.Tensor, operation: dist.ReduceOp.RedOpType) -> None:
        try:
            super()._all_reduce(group, tensor, operation)
        except RuntimeError as error:
            raise LearnerLost(f"Another learner does not answer: {error}") from error
