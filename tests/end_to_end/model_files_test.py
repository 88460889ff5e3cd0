"""ONNX files as exporters really write them, and very large ones.

CINTER_TEST_HUGE=1 adds the tests that need 5 GB of memory.
"""

import os
from pathlib import Path

import cinter
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

CLEAN = """
    <ir_version: 10, opset_import: ["" : 18]>
    clean (float[rows, 2] x, float[more, 2] z) => (float[all, 2] y)
        <float[2, 2] w = {1, 2, 3, 4}, bool on = {1}> {
        product = MatMul(x, w)
        joined = Concat <axis = 0> (product, z)
        y = If(on) <then_branch = a () => (float[all, 2] p) { p = Relu(joined) },
                    else_branch = b () => (float[all, 2] q) { q = Neg(joined) }>
    }"""
FEEDS = {"x": np.array([[1, -1], [0, 2]], np.float32), "z": np.array([[5, -6]], np.float32)}
EXPECTED = [[0, 0], [6, 8], [5, 0]]


def first_sizes(model):
    return [port.type.tensor_type.shape.dim[0] for port in model.graph.input]


def branch(model, k):
    return model.graph.node[-1].attribute[k].g


def nodes_in_reverse(model, _):
    model.graph.node.reverse()


def stale_shapes(model, _):
    model.graph.value_info.append(helper.make_tensor_value_info("product", 7, [9, 9, 9]))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", 1, [77]))


def one_name_for_unequal_sizes(model, _):
    for dim in first_sizes(model):
        dim.dim_param = "None"


def minus_one_and_zero_for_any_size(model, _):
    first_sizes(model)[0].dim_value, first_sizes(model)[1].dim_value = -1, 0


def empty_name_and_no_shape(model, _):
    first_sizes(model)[0].dim_param = ""
    model.graph.input[1].type.tensor_type.ClearField("shape")


def weights_among_the_inputs(model, _):
    model.graph.input.append(helper.make_tensor_value_info("w", 1, [2, 2]))


def weights_among_the_inputs_of_an_old_file(model, folder):
    weights_among_the_inputs(model, folder)
    model.ir_version = 3


def standard_domain_spelled_out(model, _):
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"


def branches_of_other_ranks(model, _):
    branch(model, 1).node[0].op_type = "ReduceSum"
    branch(model, 1).node[0].attribute.append(helper.make_attribute("keepdims", 0))


def branches_that_reuse_the_outputs_name(model, _):
    for k in (0, 1):
        branch(model, k).node[0].output[0] = branch(model, k).output[0].name = "y"


def overloaded_functions_with_their_own_opsets(model, _):
    for overload, body in (("other", "b = Neg(a)"), ("wanted", "b = Clip <min = 0.0> (a)")):
        text = f'<domain: "local", opset_import: ["" : 6]> F (a) => (b) {{ {body} }}'
        model.functions.append(onnx.parser.parse_function(text))
        model.functions[-1].overload = overload
    call = helper.make_node("F", ["joined"], ["p"], domain="local", overload="wanted")
    branch(model, 0).node[0].CopyFrom(call)


def raw_weights(model, _):
    model.graph.initializer[0].CopyFrom(
        numpy_helper.from_array(numpy_helper.to_array(model.graph.initializer[0]), "w")
    )


def raw_weights_one_byte_further(model, folder):
    raw_weights(model, folder)
    model.producer_name = "a"


def make_external(tensor, **entries):
    tensor.ClearField("float_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))


def external_data_without_offset_or_length(model, folder):
    np.arange(1, 9, dtype=np.float32).tofile(folder / "data")
    make_external(model.graph.initializer[0], location="./data")


def misaligned_external_data_in_a_subfolder(model, folder):
    (folder / "more").mkdir()
    (folder / "more/data").write_bytes(b"abc" + np.arange(1, 5, dtype=np.float32).tobytes())
    make_external(model.graph.initializer[0], location="more/data", offset=3, length=16)


QUIRKS = [
    nodes_in_reverse,
    stale_shapes,
    one_name_for_unequal_sizes,
    minus_one_and_zero_for_any_size,
    empty_name_and_no_shape,
    weights_among_the_inputs,
    weights_among_the_inputs_of_an_old_file,
    standard_domain_spelled_out,
    branches_of_other_ranks,
    branches_that_reuse_the_outputs_name,
    overloaded_functions_with_their_own_opsets,
    raw_weights,
    raw_weights_one_byte_further,
    external_data_without_offset_or_length,
    misaligned_external_data_in_a_subfolder,
]


def opened(model: onnx.ModelProto | str, folder: Path) -> cinter.InferenceSession:
    if isinstance(model, str):
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18]> g {model}')
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return cinter.InferenceSession(folder / "model.onnx")


@pytest.mark.parametrize("quirk", QUIRKS)
@pytest.mark.parametrize("branch_on_data", [False, True])
def test_quirk_loads_like_a_clean_file(quirk, branch_on_data, tmp_path):
    model = onnx.parser.parse_model(CLEAN)
    if branch_on_data:  # The model then runs in pieces.
        del model.graph.initializer[1]
        model.graph.node.insert(0, helper.make_node("ReduceMax", ["z"], ["top"], keepdims=0))
        model.graph.node.insert(1, helper.make_node("Cast", ["top"], ["on"], to=9))
    quirk(model, tmp_path)
    np.testing.assert_array_equal(opened(model, tmp_path).run(None, FEEDS)[0], EXPECTED)


@pytest.mark.parametrize(
    ("shape", "message"),
    [([1] * 33, "rank 33 is over the limit"), ([2**21, 2**20], "over the limit of 2.40 elements")],
)
def test_tensor_past_a_limit_is_refused(shape, message, tmp_path):
    sizes = f"<int64[{len(shape)}] shape = {{{str(shape)[1:-1]}}}>"
    session = opened(f"(float x) => (float[] y) {sizes} {{ y = Expand(x, shape) }}", tmp_path)
    with pytest.raises(cinter.Error, match=message):
        session.run(None, {"x": np.array(1, np.float32)})


def test_unknown_opset_is_refused(tmp_path):
    model = onnx.parser.parse_model(CLEAN)
    model.opset_import[0].version = 29
    with pytest.raises(cinter.Error, match="an opset after 28"):
        opened(model, tmp_path)


huge = pytest.mark.skipif("CINTER_TEST_HUGE" not in os.environ, reason="it needs much memory")
SIDE = 47_000  # Its square is over 2^31.


@huge
def test_input_and_output_beyond_2_to_the_31(tmp_path):
    model = """(uint8[n, n] x, uint8[n] row) => (uint8[n, n] y, int64 at) <int64[1] all = {-1}> {
        y = Add(x, row)
        flat = Reshape(x, all)
        at = ArgMax <keepdims = 0> (flat) }"""
    x, row = np.zeros((SIDE, SIDE), np.uint8), np.arange(SIDE).astype(np.uint8)
    x[-1, -2] = 7
    y, at = opened(model, tmp_path).run(None, {"x": x, "row": row})
    assert at == SIDE * SIDE - 2
    np.testing.assert_array_equal(y[[0, SIDE // 2, -1]], x[[0, SIDE // 2, -1]] + row)


def length_field(number: int, length: int) -> bytes:
    """The start of a protobuf field. Protobuf's own writer stops at 2 GiB."""
    digits = [length >> shift & 0x7F for shift in range(0, 35, 7)]
    return bytes([number << 3 | 2, *(digit | 0x80 for digit in digits[:-1]), digits[-1]])


@huge
@pytest.mark.parametrize("is_inline", [False, True])
def test_weights_beyond_2_gb(is_inline, tmp_path):
    """The weights are 0 but for their last row, so the file is sparse."""
    side, row = SIDE // 2, np.arange(SIDE // 2, dtype=np.float32)
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 18]>
        g (float[1, {side}] x) => (float[1, {side}] y) {{ y = MatMul(x, w) }}""")
    weight = onnx.TensorProto(name="w", data_type=1, dims=[side, side])
    size, path = 4 * side * side, tmp_path / "model.onnx"
    if is_inline:
        start = weight.SerializeToString() + length_field(9, size)
        start = model.graph.SerializeToString() + length_field(5, len(start) + size) + start
        model.ClearField("graph")
        path.write_bytes(model.SerializeToString() + length_field(7, len(start) + size) + start)
    else:
        make_external(weight, location="data")
        model.graph.initializer.append(weight)
        path.write_bytes(model.SerializeToString())
    with (path if is_inline else tmp_path / "data").open("ab") as file:
        file.truncate(file.tell() + size - row.nbytes)
        file.write(row.tobytes())
    (y,) = cinter.InferenceSession(path).run(None, {"x": np.full((1, side), 2, np.float32)})
    np.testing.assert_array_equal(y, [2 * row])
