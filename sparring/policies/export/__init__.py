"""A network as an ONNX model that needs nothing of Sparring's to run."""

from sparring.errors import not_installed

try:
    import onnxscript  # noqa: F401
except ModuleNotFoundError:
    raise not_installed("Exporting", "onnx", "onnxruntime", "onnxscript") from None

from sparring.policies.export.standalone import Standalone
from sparring.policies.export.tracing import to_onnx

__all__ = ["Standalone", "to_onnx"]
