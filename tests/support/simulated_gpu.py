"""A GPU for a machine without one: CPU tensors whose storage is marked, and which say that they are on CUDA.

It refuses what CUDA refuses, and counts transfers and synchronisations. Its CUDA graphs repeat the
operations that were captured, so they freeze Python's values as real ones do.
"""

from collections import Counter
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from sparring.policies.executors.tape.recording import Interceptor, tensors_in

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
READS = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__", "__format__", "__repr__"}
WAITS = {"nonzero", "argwhere", "masked_select", "unique", "bincount", "equal", "allclose"}
INDEXING = {"__getitem__", "__setitem__"}
FROM_DATA = {"tensor", "as_tensor", "new_tensor"}
NO_COMPUTATION = {"__set__", "_has_compatible_shallow_copy_type", "view_as", "expand_as", "_parse_to"}


def marked(tensor, mark="on_gpu"):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), mark, False)


def mark(tree, mark="on_gpu"):
    with torch._C.DisableTorchFunction():
        for tensor in tensors_in(tree):
            setattr(tensor.untyped_storage(), mark, True)
    return tree


class SimulatedGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()
        """Of transfers, the bytes uploaded, synchronisations, and graphs captured and replayed."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs, given = function.__name__, dict(kwargs or {}), tensors_in((args, kwargs))
        on_gpu = any(map(marked, given))
        if name == "__get__" and on_gpu:
            answers = {"device": CUDA, "is_cpu": False, "is_cuda": True}
            if (attribute := getattr(function.__self__, "__name__", None)) in answers:
                return answers[attribute]
        if name in NO_COMPUTATION:
            return function(*args, **kwargs)
        if name in ("to", "cpu", "cuda", "copy_"):
            return self._move(name, *args, **kwargs)
        if name in ("numpy", "__array__") and on_gpu:
            if not kwargs.get("force"):
                raise TypeError("can't convert cuda:0 device type tensor to numpy.")
            return self._move("cpu", args[0].detach()).numpy()
        if on_gpu:
            self._check(name, args, given)
        if kwargs.pop("pin_memory", False):
            return mark(function(*args, **kwargs), "pinned")
        if kwargs.get("device") is not None and (on_gpu := torch.device(kwargs["device"]).type == "cuda"):
            kwargs["device"] = CPU
        if on_gpu and name in FROM_DATA:
            self.counts.update(["transfers", "synchronisations"])
        result = function(*args, **kwargs)
        return mark(result) if on_gpu else result

    def _check(self, name, args, given):
        strays = [each for each in given if not marked(each) and each.ndim]
        if name in INDEXING and marked(args[0]):
            indices = tree_leaves(args[1], is_leaf=lambda each: isinstance(each, list))
            for index in indices:
                if isinstance(index, Tensor) and marked(index):
                    self.counts["synchronisations"] += index.dtype == torch.bool
                elif getattr(index, "ndim", isinstance(index, list)):
                    self.counts.update(["transfers", "synchronisations"])
            strays = [each for each in strays if not any(each is index for index in indices)]
        if strays:
            raise RuntimeError(f"{name} expected all tensors to be on the same device, but found two.")
        self.counts["transfers"] += name in READS
        self.counts["synchronisations"] += name in READS or name in WAITS

    def _move(self, name, tensor, *args, **kwargs):
        if name == "copy_":
            source, to_gpu, moved = args[0], marked(tensor), tensor.copy_(args[0])
            non_blocking = kwargs.get("non_blocking", False)
        else:
            device, dtype, non_blocking = torch.device("cuda" if name == "cuda" else "cpu"), None, False
            copies = kwargs.pop("copy", False)
            if name == "to" and args and isinstance(args[0], Tensor):
                device, dtype = CUDA if marked(args[0]) else CPU, args[0].dtype
            elif name == "to":
                device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
            source, to_gpu = tensor, marked(tensor) if device is None else device.type == "cuda"
            moved = tensor.to(dtype or tensor.dtype, copy=copies or to_gpu != marked(tensor))
        if to_gpu != marked(source) and source.numel():
            self.counts["transfers"] += 1
            self.counts["bytes uploaded"] += to_gpu * source.nbytes
            self.counts["synchronisations"] += not (to_gpu and non_blocking and marked(source, "pinned"))
        return mark(moved) if to_gpu else moved


class Graph(Interceptor):
    def __init__(self, gpu):
        super().__init__()
        self.gpu, self.operations, self.before = gpu, [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunction():
            if operation._schema.is_mutable:
                written = [each for each in tensors_in(args) if 0 not in each.stride()]
                self.before += [(each.detach(), each.clone()) for each in written]
            result = operation(*args, **kwargs or {})
            if torch.Tag.inplace_view not in operation.tags and not operation.is_view:
                # Views of their own, which a later `squeeze_` leaves alone.
                self.operations.append(
                    (operation, *tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}, result)))
                )
        return result

    @contextmanager
    def capturing(self, **_):
        waits = self.gpu.counts["synchronisations"]
        try:
            with self:
                yield
        finally:
            with torch._C.DisableTorchFunction():
                for tensor, value in reversed(self.before):  # a capture computes nothing
                    tensor.data.copy_(value)
        if self.gpu.counts["synchronisations"] > waits:
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
        self.gpu.counts["captures"] += 1

    def replay(self):
        self.gpu.counts["replays"] += 1
        with torch._C.DisableTorchFunction(), _disable_current_modes(), torch.no_grad():
            for operation, args, kwargs, result in self.operations:
                again = operation(*args, **kwargs)
                for place, value in zip(tensors_in(result), tensors_in(again), strict=True):
                    place.data.copy_(value)


@contextmanager
def simulated_gpu(memory=2**34):
    """In this thread. It yields the counts."""
    gpu, stream = SimulatedGpu(), SimpleNamespace(wait_stream=lambda _: None)
    cuda = {
        "is_available": lambda: True,
        "is_bf16_supported": lambda **_: True,
        "Stream": lambda: stream,
        "current_stream": lambda: stream,
        "stream": lambda _: nullcontext(),
        "synchronize": lambda *_: gpu.counts.update(["synchronisations"]),
        "CUDAGraph": lambda: Graph(gpu),
        "graph": Graph.capturing,
        "mem_get_info": lambda _: (memory, memory),
        "memory_reserved": lambda _: 0,
        "memory_allocated": lambda _: 0,
    }
    asking_the_driver = mock.patch.object(torch.optim.Optimizer, "_accelerator_graph_capture_health_check")
    with mock.patch.multiple(torch.cuda, **cuda), asking_the_driver, gpu:
        yield gpu.counts
