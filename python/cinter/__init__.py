"""Compiles ONNX models into fused kernels and runs them, through ONNX Runtime's interface.

import cinter as ort

session = ort.InferenceSession("model.onnx")
outputs = session.run(None, {"x": x})
"""

from cinter._arrays import empty
from cinter._native import Cancelled, Error, ModelMetadata, NodeArg, __version__
from cinter._options import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_default_logger_severity,
)
from cinter._session import InferenceSession, get_available_providers, get_device

__all__ = [
    "Cancelled",
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "empty",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]
