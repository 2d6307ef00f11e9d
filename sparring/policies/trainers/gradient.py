"""The gradient of an objective: eager, or traced from that same definition and compiled."""

import time
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn


class Objective(nn.Module):
    """Its `forward` takes a minibatch's tensors, and returns the loss and a vector to report."""

    reports: tuple[str, ...]


class Gradient:
    def __init__(self, objective: Objective, compiles: bool) -> None:
        self.objective, self.compiles = objective, compiles
        self.trained = [parameter for parameter in objective.parameters() if parameter.requires_grad]
        self.compile_seconds = 0.0
        self._shapes: list[torch.Size] = []
        self._compiled: Callable[[list[Tensor]], Sequence[Tensor]] | None = None

    def __call__(self, batch: list[Tensor]) -> Sequence[Tensor]:
        """The flat gradient, and the objective's report."""
        if self.compiles:
            shapes = [tensor.shape for tensor in batch]
            if self._compiled is None:
                began = time.perf_counter()
                self._compiled, self._shapes = self._compile(batch), shapes
                self.compile_seconds += time.perf_counter() - began
            if shapes == self._shapes:
                return self._compiled(batch)
        return _differentiate(*self.objective(*batch), self.trained)

    def _compile(self, batch: list[Tensor]) -> Callable[[list[Tensor]], Sequence[Tensor]]:
        from torch import _inductor
        from torch.fx.experimental.proxy_tensor import make_fx

        held = dict(self.objective.named_parameters()) | dict(self.objective.named_buffers())

        def pure(*tensors: Tensor) -> Sequence[Tensor]:
            own = dict(zip(held, tensors, strict=False))
            loss, report = torch.func.functional_call(self.objective, own, tensors[len(held) :])
            return _differentiate(loss, report, [tensor for tensor in own.values() if tensor.requires_grad])

        graph = make_fx(pure, tracing_mode="fake")(*held.values(), *batch)
        values = [tensor.detach() for tensor in held.values()]
        options = {"cpp_wrapper": True, "compile_threads": 1}
        compiled = _inductor.compile(graph, values + batch, options=options)
        return lambda batch: compiled(*values, *batch)


def _differentiate(loss: Tensor, report: Tensor, parameters: list[Tensor]) -> tuple[Tensor, Tensor]:
    gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
    return torch.cat([gradient.reshape(-1) for gradient in gradients]), report.detach()
