"""The gradient of an objective: eager, or traced from that same definition.

On small networks, half of an eager update is Python and autograd's bookkeeping. A trace is the bare
list of operations, forward and backward, which TorchScript's interpreter replays or Inductor compiles.
"""

import time
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, fx, nn

SIGHTINGS = 8
"""A trace serves one shape of minibatch, and is made once that shape has come this often."""
MOST_TRACES = 2

Traced = Callable[..., Sequence[Tensor]]


class Objective(nn.Module):
    """Its `forward` takes a minibatch's tensors, and returns the loss and a vector to report.

    It may be traced, so whatever changes must be in the minibatch, a parameter or a buffer.
    """

    reports: tuple[str, ...]


class Gradient:
    def __init__(self, objective: Objective, compiles: bool | str) -> None:
        """`compiles` is the setting: false, "trace" or true."""
        self.objective = objective
        self.trained = [parameter for parameter in objective.parameters() if parameter.requires_grad]
        self.compile_seconds = 0.0
        self._backend = {"trace": _interpreted, True: _compiled}.get(compiles)
        self._seen: Counter[tuple[torch.Size, ...]] = Counter()
        self._traces: dict[tuple[torch.Size, ...], Traced] = {}

    def __call__(self, batch: list[Tensor]) -> Sequence[Tensor]:
        """The flat gradient, and the objective's report."""
        if self._backend:
            shapes = tuple([tensor.shape for tensor in batch])
            if traced := self._traces.get(shapes):
                return traced(*batch)
            if len(self._traces) < MOST_TRACES:
                self._seen[shapes] += 1
                if self._seen[shapes] == SIGHTINGS:
                    self._traces[shapes] = self.trace(batch)
        loss, report = self.objective(*batch)
        return _differentiate(loss, report, self.trained)

    def trace(self, batch: list[Tensor]) -> Traced:
        began = time.perf_counter()
        from torch.fx.experimental.proxy_tensor import make_fx

        held = [*self.objective.parameters(), *self.objective.buffers()]
        places = _places(self.objective, held)

        def pure(*tensors: Tensor) -> Sequence[Tensor]:
            own, given = {name: tensors[index] for name, index in places.items()}, tensors[len(held) :]
            loss, report = torch.func.functional_call(self.objective, own, given, tie_weights=False)
            return _differentiate(loss, report, [each for each in tensors[: len(held)] if each.requires_grad])

        assert self._backend
        values = [tensor.detach() for tensor in held]
        with warnings.catch_warnings(action="ignore"):
            traced = self._backend(make_fx(pure, tracing_mode="fake")(*held, *batch), values + batch)
        self.compile_seconds += time.perf_counter() - began
        return partial(traced, *values)


def _places(objective: Objective, held: list[Tensor]) -> dict[str, int]:
    """Where each module's tensors lie in `held`. A module that is used in two places is named once:
    `functional_call` would swap its tensors twice, and leave the trace's fake ones behind.
    """
    index = {id(tensor): place for place, tensor in enumerate(held)}
    return {
        name: index[id(tensor)]
        for prefix, module in objective.named_modules()
        for members in (module.named_parameters, module.named_buffers)
        for name, tensor in members(prefix, recurse=False, remove_duplicate=False)
    }


def _interpreted(graph: fx.GraphModule, example: list[Tensor]) -> Traced:
    for node in graph.graph.nodes:
        if node.target is torch.ops.aten.detach.default:
            node.replace_all_uses_with(node.args[0])
        elif node.target is torch.ops.aten.view.dtype:
            # TorchScript has no view by dtype, and would take the dtype's number for a size.
            node.target = torch.ops.aten.view_copy.dtype
            node.args, node.kwargs = node.args[:1], {"dtype": node.args[1]}
    graph.graph.eliminate_dead_code()
    for node in graph.graph.nodes:
        node.target = getattr(node.target, "overloadpacket", node.target)  # TorchScript picks the overload
    graph.recompile()
    script = torch.jit.script(graph)

    def run(*tensors: Tensor) -> Sequence[Tensor]:
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            return script(*tensors)

    return run


def _compiled(graph: fx.GraphModule, example: list[Tensor]) -> Traced:
    from torch import _inductor

    return _inductor.compile(graph, [*example], options={"cpp_wrapper": True, "compile_threads": 1})


def _differentiate(loss: Tensor, report: Tensor, parameters: list[Tensor]) -> tuple[Tensor, Tensor]:
    gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
    return torch.cat([gradient.reshape(-1) for gradient in gradients]), report.detach()
