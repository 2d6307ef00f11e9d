"""One update: the objective's gradient, its average over the learners, then Adam on one flat buffer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sparring.policies.algorithms import GradientAlgorithm
from sparring.policies.executors import Executor
from sparring.policies.networks.base import to_numpy
from sparring.policies.trainers.collective import Collective


def as_one_buffer(parameters: Sequence[nn.Parameter]) -> Tensor:
    """A flat tensor, of which the parameters are views from now on."""
    weights = torch.cat([parameter.detach().flatten() for parameter in parameters])
    views = weights.split([parameter.numel() for parameter in parameters])
    for parameter, view in zip(parameters, views, strict=True):
        parameter.data = view.view_as(parameter)
    return weights


class Optimiser:
    """It makes the network's parameters views of one buffer, so move the network to its device first."""

    def __init__(
        self, objective: nn.Module, algorithm: GradientAlgorithm, collective: Collective, records: bool
    ) -> None:
        self.objective, self.algorithm, self.collective = objective, algorithm, collective
        self.trained = [parameter for parameter in objective.parameters() if parameter.requires_grad]
        self.weights = as_one_buffer(self.trained)
        self.moments = {
            "mean": torch.zeros_like(self.weights),
            "square": torch.zeros_like(self.weights),
            "steps": self.weights.new_zeros(()),
        }
        self.executor = Executor(records)
        self._device, self._lr = self.weights.device, np.zeros(1, np.float32)
        self._execute = self.executor if self.weights.is_cpu else self.executor.tensors

    def step(
        self, fields: tuple[str, ...], batch: Sequence[np.ndarray] | None, lr: float, share: float = 1.0
    ) -> np.ndarray | Tensor | None:
        """Returns the objective's report, which stays on a GPU so that the host need not wait for it.

        A learner with no batch still takes the others' step.
        `share` is what this learner's gradient weighs among the learners'.
        """
        self._lr[0] = lr
        if batch and self.collective.size == 1:
            return self._execute(self._step_alone, [self._lr, *batch], self._device, fields)[0]
        gradient, report = torch.zeros_like(self.weights), None
        if batch:
            gradient, report = self.executor.tensors(self.gradient, batch, self._device, fields)
        counted = torch.cat([gradient, gradient.new_ones(1)]) * (share if batch else 0.0)
        self.collective.sum(counted)
        self._adam(counted[:-1] / counted[-1].clamp(min=1), counted.new_full((1,), lr))
        return to_numpy(report) if report is not None and report.is_cpu else report

    @torch.enable_grad()
    def gradient(self, fields: tuple[str, ...], *batch: Tensor) -> tuple[Tensor, Tensor]:
        """Flat, and with the objective's report."""
        loss, report = self.objective(fields, *batch)
        gradients = torch.autograd.grad(loss, self.trained, materialize_grads=True)
        return torch.cat([gradient.reshape(-1) for gradient in gradients]), report.detach()

    def _step_alone(self, fields: tuple[str, ...], lr: Tensor, *batch: Tensor) -> list[Tensor]:
        gradient, report = self.gradient(fields, *batch)
        self._adam(gradient, lr)
        return [report]

    def _adam(self, gradient: Tensor, lr: Tensor) -> None:
        too_long_by = (torch.linalg.vector_norm(gradient) / self.algorithm.max_grad_norm).clamp(min=1)
        mean, square, steps = self.moments.values()
        steps += 1
        # What torch.optim.Adam(fused=True) calls, without its bookkeeping.
        torch._fused_adam_(
            [self.weights], [gradient], [mean], [square], [], [steps], grad_scale=too_long_by,
            lr=lr[0], beta1=self.algorithm.momentum, beta2=0.99, eps=1e-6,
            weight_decay=0.0, amsgrad=False, maximize=False,
        )  # fmt: skip

    def state(self) -> dict[str, np.ndarray]:
        return {f"adam.{name}": to_numpy(tensor).copy() for name, tensor in self.moments.items()}

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        for name, tensor in self.moments.items():
            tensor.copy_(torch.tensor(state[f"adam.{name}"]).view_as(tensor))
