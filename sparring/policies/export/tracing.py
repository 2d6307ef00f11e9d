"""From a torch module to the bytes of an ONNX model, for any batch size."""

import io
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any

import torch
from onnxscript import ir

from sparring.errors import InputError
from sparring.policies.export.standalone import Standalone

OPSET = 18
EXAMPLE_BATCH = 2
"""torch takes a size of 1 for a constant."""
MOST_BYTES = 2**31 - 2**24
"""An ONNX file ends at 2 GiB."""


def to_onnx(module: Standalone) -> bytes:
    if sum(weight.nbytes for weight in module.state_dict().values()) > MOST_BYTES:
        raise InputError("This policy's weights take 2 GiB or more, which an ONNX file cannot hold.")
    with _quietly(), torch.no_grad():
        try:
            model = _convert(module)
        except RuntimeError as error:  # what torch raises for code that it cannot trace
            if not (own := module.network.spec.own_classes):
                raise
            reason = str(error.__cause__ or error).strip().partition("\n")[0]
            raise InputError(f"torch.onnx cannot export {own[0]}: {reason}") from None
    for value in (*model.graph.inputs, *model.graph.outputs):
        value.shape = ir.Shape(["batch", *value.shape[1:]])
    ir.passes.common.ClearMetadataAndDocStringPass()(model)  # stack traces, with this machine's paths
    model.metadata_props["agents"] = json.dumps(module.network.spec.agents)
    return bytes(ir.to_proto(model).SerializeToString())


def _convert(module: Standalone) -> Any:
    example = module.example(EXAMPLE_BATCH)
    batch_first = [{0: torch.export.Dim.DYNAMIC}] * len(example)
    converted = torch.onnx.export(
        torch.export.export(module.eval(), (example,), dynamic_shapes=(batch_first,)),
        input_names=list(module.inputs),
        output_names=list(module.outputs),
        opset_version=OPSET,
        verbose=False,
    )
    assert converted is not None
    return converted.model


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own deprecations and of a missing torchvision, and prints failed graphs."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)
