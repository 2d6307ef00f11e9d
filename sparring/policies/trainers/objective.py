"""The training pass: `forward_train`, then the loss. It is what an executor records."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sparring.policies.experience import Batch
from sparring.policies.networks import Network
from sparring.policies.settings import scheduled

Outputs = dict[str, Tensor]
ReportLayout = tuple[tuple[str, ...], tuple[tuple[str, int], ...]]
"""The names of the logged numbers that a report starts with; then the name and size of each feedback."""


class Objective(nn.Module):
    """It may be replayed from a tape, so whatever changes must be in the batch, a parameter or a buffer."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.forward_train: Callable[[Batch], Outputs] = network.forward_train
        self.compute_loss: Callable[[Batch, Outputs], Tensor] = self.loss
        """The Learner replaces these two by its RLModule's method and its own, which call them."""
        self.layout: ReportLayout = (), ()
        given: Any = network.algorithm
        self._schedules = [getattr(given, name) for name in given.schedules]
        self._values = torch.zeros(len(self._schedules), device=network.device)
        self._algorithm = copy.copy(given)
        vars(self._algorithm).update(zip(given.schedules, self._values, strict=True))
        self._held: list[float] | None = []
        """What `_values` holds, unless it has been scaled."""
        self.set_progress(0.0)

    def set_progress(self, progress: float) -> None:
        if (values := [scheduled(each, progress) for each in self._schedules]) != self._held:
            self._values.copy_(self.network.tensors(np.array(values, np.float32))[0])
            self._held = values

    def scale_schedules(self, names: tuple[str, ...], factor: float) -> None:
        """Until the progress is next set."""
        self._held = None
        for name in names:
            getattr(self._algorithm, name).mul_(factor)

    def loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        return self._algorithm.loss(self.network, batch, outputs)

    def forward(self, fields: tuple[str, ...], *tensors: Tensor) -> tuple[Tensor, Tensor]:
        """The loss, and a report: one vector, as `layout` describes it."""
        batch = Batch(zip(fields, tensors, strict=True))
        loss = self.compute_loss(batch, self.forward_train(batch))
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            found = (
                f"a tensor of shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else type(loss).__name__
            )
            raise TypeError(
                f"The loss of {self._algorithm.name} must be one number, but is {found}. "
                "Average it with `@ batch.weights`, and log other numbers with `batch.log`."
            )
        logged = batch.logged or {"loss": loss.detach().reshape(())}
        self.layout = tuple(logged), tuple((name, each.numel()) for name, each in batch.feedback.items())
        report = torch.stack(list(logged.values()))
        return loss, torch.cat([report, *batch.feedback.values()]) if batch.feedback else report
