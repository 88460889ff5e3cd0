"""Compares a model's results, and tells a wrong one from what rounding explains."""

import numpy as np
import onnx
import onnxruntime
from harness import Feeds
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

# Of an output's largest magnitude, or of 1 if that is more.
TOLERANCES = {"float16": 3e-2, "float32": 2e-4, "float64": 1e-11}
# A compiled node rounds a few times, where `evaluate` disturbs it once.
ROUNDINGS_PER_NODE = 4


def is_float(array: np.ndarray) -> bool:
    return array.dtype.kind == "f"


def largest(array: np.ndarray) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))


def unfused_onnx_runtime(model: onnx.ModelProto, feeds: Feeds) -> list[np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def run_alone(node: onnx.NodeProto, values: Feeds, model: onnx.ModelProto) -> np.ndarray:
    """ONNX Runtime lacks some operators in float64, and ONNX's own evaluator gets others wrong."""
    constants = [onnx.numpy_helper.from_array(values[name], name) for name in set(node.input)]
    output = onnx.helper.make_tensor_value_info(node.output[0], onnx.TensorProto.DOUBLE, None)
    graph = onnx.helper.make_graph([node], "alone", [], [output], constants)
    alone = onnx.helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=model.ir_version
    )
    try:
        return unfused_onnx_runtime(alone, {})[0]
    except NoKernel:
        return ReferenceEvaluator(alone).run(None, {})[0]


def evaluate(model: onnx.ModelProto, feeds: Feeds, name: str, noise: float = 0) -> np.ndarray:
    """One tensor in float64. Each result on the way is off by a random part of up to `noise`."""
    rng = np.random.default_rng(0)
    given = {w.name: onnx.numpy_helper.to_array(w) for w in model.graph.initializer} | feeds
    # A Resize takes its scales in float32 alone.
    scales = {node.input[2] for node in model.graph.node if node.op_type == "Resize"}
    values = {
        key: x.astype(np.float64) if is_float(x) and key not in scales else x
        for key, x in given.items()
    }
    for node in model.graph.node:
        result = run_alone(node, values, model)
        values[node.output[0]] = result * (1 + rng.uniform(-noise, noise, result.shape))
    return values[name]


def assert_close(
    actual: np.ndarray, expected: np.ndarray, model: onnx.ModelProto, feeds: Feeds, name: str
) -> None:
    """Both are the model's output `name`, and both have rounded, which a model may amplify.

    So where they disagree, `actual` is held to a float64 evaluation instead. The tolerance stays,
    unless disturbing every node by a few roundings moves that evaluation further still.
    """
    if not is_float(expected):
        np.testing.assert_array_equal(actual, expected, strict=True)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    tolerance = TOLERANCES[expected.dtype.name] * max(largest(expected), 1)
    try:
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)
    except AssertionError:
        exact = evaluate(model, feeds, name)
        noise = ROUNDINGS_PER_NODE * float(np.finfo(expected.dtype).eps) / 2
        with np.errstate(invalid="ignore"):
            moved = largest(evaluate(model, feeds, name, noise) - exact)
        np.testing.assert_allclose(actual, exact, rtol=0, atol=max(tolerance, moved))
