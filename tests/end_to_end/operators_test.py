"""Single operators against ONNX Runtime, in forms that ONNX's own test suite leaves out."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import Feeds, assert_matches_onnx_runtime, cinter, save_feeds
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(1)

# An array is an input whose sizes may vary, a TensorProto is a weight, and None is left out.
Operand = np.ndarray | onnx.TensorProto | None


@dataclass
class Case:
    node: onnx.NodeProto
    operands: list[Operand]
    opset: int = 21

    def feeds(self) -> Feeds:
        pairs = zip(self.node.input, self.operands, strict=True)
        return {name: x for name, x in pairs if isinstance(x, np.ndarray)}

    def model(self) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim
            )
            for name, x in self.feeds().items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.node.output if name]
        graph = helper.make_graph([self.node], "case", inputs, outputs)
        for name, x in zip(self.node.input, self.operands, strict=True):
            if isinstance(x, onnx.TensorProto):
                graph.initializer.append(x)
                graph.initializer[-1].name = name
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def case(op: str, operands: list[Operand], outputs: str = "y", **attributes: object) -> Case:
    """`op` may begin with a domain, and `outputs` is a list of names with commas between."""
    domain, _, name = op.rpartition(".")
    inputs = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    node = helper.make_node(name, inputs, outputs.split(","), domain=domain)
    node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
    return Case(node, operands)


def contrib(op: str, operands: list[Operand], outputs: str = "y", **attributes: object) -> Case:
    return case(f"com.microsoft.{op}", operands, outputs, **attributes)


def floats(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32)


def codes(*shape: int, dtype: str = "uint8") -> np.ndarray:
    """Signed ones stay small, since ONNX Runtime's products of bytes can saturate."""
    return (
        RANDOM.integers(0, 256, shape) if dtype == "uint8" else RANDOM.integers(-60, 60, shape)
    ).astype(dtype)


def int32(values: object) -> np.ndarray:
    return np.array(values, np.int32)


def weight(values: object, dtype: str | None = None) -> onnx.TensorProto:
    return numpy_helper.from_array(np.array(values, dtype))


def weights(*shape: int) -> onnx.TensorProto:
    return weight(floats(*shape) / 2)


def quantization(scale: float, zero: int) -> list[Operand]:
    return [weight(scale, "float32"), weight(zero, "uint8")]


def window_cases() -> Iterator[Case]:
    window = {"strides": [2, 3], "pads": [1, 0, 2, 1], "dilations": [2, 1]}
    yield case(
        "ConvTranspose",
        [floats(2, 4, 5, 6), weights(4, 3, 3, 2), weights(6)],
        "y",
        group=2,
        output_padding=[1, 2],
        **window,
    )
    yield case(
        "Conv",
        [floats(2, 4, 9, 8), weights(6, 2, 4, 3)],
        group=2,
        strides=[2, 3],
        auto_pad="SAME_LOWER",
    )
    yield case(
        "MaxPool",
        [floats(2, 2, 9, 8)],
        "y,at",
        kernel_shape=[3, 2],
        ceil_mode=1,
        storage_order=1,
        **window,
    )
    for counts in (0, 1):
        yield case(
            "AveragePool",
            [floats(1, 2, 9, 8)],
            "y",
            kernel_shape=[3, 2],
            ceil_mode=1,
            count_include_pad=counts,
            **window,
        )
    transforms = ("half_pixel", "asymmetric", "align_corners")
    for mode, transform in itertools.product(("nearest", "linear", "cubic"), transforms):
        target: list[Operand] = (
            [None, weight([1, 2, 15, 5])]
            if mode == "cubic"
            else [weight([1, 1, 3, 0.75], "float32")]
        )
        yield case(
            "Resize",
            [floats(1, 2, 6, 8), None, *target],
            mode=mode,
            coordinate_transformation_mode=transform,
        )


def recurrent_cases() -> Iterator[Case]:
    def recurrent(
        op: str, gates: int, more: list[Operand], outputs: str, **attributes: object
    ) -> Case:
        size = 20
        learnt = [
            weights(2, gates * size, 4),
            weights(2, gates * size, size),
            weights(2, 2 * gates * size),
        ]
        operands = [floats(5, 3, 4), *learnt, int32([5, 2, 4]), floats(2, 3, size), *more]
        return case(
            op, operands, outputs, direction="bidirectional", hidden_size=size, **attributes
        )

    yield recurrent("RNN", 1, [], "y,h", activations=["Relu", "Softsign"], clip=1.5)
    for reset_last in (0, 1):
        yield recurrent("GRU", 3, [], "y,h", linear_before_reset=reset_last)
    yield recurrent("LSTM", 4, [floats(2, 3, 20), weights(2, 60)], "y,h,c")
    # More sequences than one tile has rows, with no lengths, bias or first state.
    for op, gates, direction in (("LSTM", 4, "reverse"), ("GRU", 3, "forward")):
        operands = [floats(3, 6, 5), weights(1, gates * 37, 5), weights(1, gates * 37, 37)]
        yield case(op, operands, "y,h", direction=direction, hidden_size=37)


def fusion_cases() -> Iterator[Case]:
    x = floats(2, 3, 8)
    yield from (contrib(op, [x]) for op in ("Gelu", "QuickGelu"))
    yield from (contrib(op, [x, weights(8)]) for op in ("BiasGelu", "FastGelu"))
    yield case("SimplifiedLayerNormalization", [x, weights(8)], epsilon=1e-5)
    for op, count in (("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2)):
        yield contrib(
            op, [x, floats(2, 3, 8), *(weights(8) for _ in range(count))], "y,,,sum", epsilon=1e-5
        )
    ids, mask = int32([[1, 2, 3], [4, 0, 1]]), int32([[1, 1, 0], [1, 1, 1]])
    tables = [weights(5, 8), weights(6, 8), weights(2, 8), weights(8), weights(8)]
    yield contrib("EmbedLayerNormalization", [ids, ids % 2, *tables, mask], "y,lengths,sum")
    yield contrib("FusedMatMul", [floats(2, 4, 3), floats(2, 5, 4)], transA=1, transB=1, alpha=0.5)


def quantized_cases() -> Iterator[Case]:
    for bits, zero in (
        (4, None),
        (4, weights(15)),
        (4, weight(codes(10))),
        (2, weight(codes(5))),
        (8, None),
    ):
        operands: list[Operand] = [
            floats(2, 3, 40),
            weight(codes(5, 3, 2 * bits)),
            weights(15),
            zero,
            None,
            weights(5),
        ]
        yield contrib("MatMulNBits", operands, K=40, N=5, bits=bits, block_size=16)
    for kind in (0, 1):
        yield contrib(
            "MatMulBnb4",
            [floats(3, 32), weight(codes(80)), weights(10)],
            K=32,
            N=5,
            block_size=16,
            quant_type=kind,
        )
    int4 = helper.make_tensor("", onnx.TensorProto.INT4, (6, 48), codes(144).tobytes(), raw=True)
    for table, zero in ((int4, None), (weight(codes(6, 24)), weight(codes(6, 2)))):
        yield contrib(
            "GatherBlockQuantized",
            [table, np.array([[1, 5], [0, -1]]), weights(6, 3), zero],
            block_size=16,
        )
    # Two of these lie half way between steps.
    yield case("DynamicQuantizeLinear", [np.array([0, 2, -3, -2.5, 1.34, 0.5], "float32")], "y,s,z")
    a = [codes(3, 8), *quantization(0.0131, 100)]
    b, b_scale, b_zero = (
        weight(codes(8, 5, dtype="int8")),
        weight(abs(floats(5)) / 50),
        weight(codes(5, dtype="int8")),
    )
    yield contrib("DynamicQuantizeMatMul", [floats(3, 8), b, b_scale, b_zero, weights(5)])
    yield contrib("MatMulIntegerToFloat", [a[0], b, a[1], b_scale, a[2], b_zero, weights(5)])
    yield contrib(
        "QGemm",
        [*a, b, b_scale, b_zero, weight(int32([1, 2, 3, 4, 500])), *quantization(0.23, 120)],
    )
    for op in ("QLinearAdd", "QLinearMul"):
        yield contrib(op, [*a, codes(8), *quantization(0.0217, 90), *quantization(0.0333, 120)])
    image = [codes(1, 2, 5, 5), *quantization(0.131, 100)]
    yield contrib("QLinearGlobalAveragePool", [*image, *quantization(0.0933, 120)])
    result = quantization(0.0933, 120)
    yield contrib("QLinearAveragePool", [*image, *result], kernel_shape=[3, 3])
    yield contrib("QLinearLeakyRelu", [*image, *result], alpha=0.2)
    yield contrib("QLinearSigmoid", [*a, *quantization(1 / 256, 0)])
    for opset in (11, 13):
        yield contrib("QLinearSoftmax", [*image, *quantization(1 / 256, 0)], axis=1, opset=opset)
    other = [codes(3, 8), *quantization(0.0217, 90)]
    yield contrib("QLinearConcat", [*result, *a, *other], axis=1)
    yield contrib("QLinearWhere", [floats(3, 8) > 0, *a, *other, *result])
    filters = [weight(codes(5, 2, 3, 3, dtype="int8")), b_scale, weight([0] * 5, "int8")]
    yield case(
        "QLinearConv",
        [*image, *filters, *quantization(0.73, 120), weight(int32([5, -900, 77, 0, 1]))],
        pads=[1] * 4,
    )


def attention_cases() -> Iterator[Case]:
    yield contrib(
        "RotaryEmbedding",
        [floats(2, 3, 16), np.array([[0, 1, 2], [4, 2, 1]]), weights(6, 4), weights(6, 4)],
    )
    yield contrib(
        "RotaryEmbedding",
        [floats(2, 2, 3, 8), np.array([2]), weights(6, 2), weights(6, 2)],
        interleaved=1,
        rotary_embedding_dim=4,
        num_heads=2,
    )
    for mask, causal in (
        (int32([3, 2]), 1),
        (int32([3, 3, 1, 0]), 0),
        (int32([[1, 1, 0], [1, 1, 1]]), 1),
    ):
        operands: list[Operand] = [
            floats(2, 2, 6),
            weights(6, 24),
            weights(24),
            mask,
            floats(2, 2, 2, 1, 4),
        ]
        yield contrib("Attention", operands, "y,present", num_heads=2, unidirectional=causal)
    qkv = [floats(2, 2, 8) for _ in range(3)]
    past = [floats(2, 2, 1, 4) for _ in range(2)]
    yield contrib(
        "MultiHeadAttention",
        [*qkv, weights(24), int32([3, 2]), floats(1, 2, 2, 3), *past],
        "y,k,v",
        num_heads=2,
        unidirectional=1,
    )
    yield contrib(
        "MultiHeadAttention",
        [floats(2, 3, 8), floats(2, 2, 5, 4), floats(2, 2, 5, 4)],
        num_heads=2,
        scale=0.3,
    )


def standard_attention_cases() -> Iterator[Case]:
    qkv = [floats(2, 4, 3, 8), floats(2, 2, 5, 8), floats(2, 2, 5, 8)]
    past = [floats(2, 2, 2, 8) for _ in range(2)]
    first_sees_nothing = np.tri(3, 5, -1, bool)
    yield in_opset(23, case("Attention", [*qkv, floats(3, 5) * 9], softcap=2.0))
    yield in_opset(23, case("Attention", [*qkv, first_sees_nothing]))
    yield in_opset(24, case("Attention", [*qkv, None, None, None, np.array([4, 2])], is_causal=1))
    yield in_opset(25, case("Attention", qkv, left_window_size=0, right_window_size=1))
    window = {"left_window_size": 2, "is_causal": 1}
    yield in_opset(25, case("Attention", [*qkv, None, *past], "y,k,v", **window))
    for stage in (1, 2, 3):
        options = {"softcap": 2.0, "qk_matmul_output_mode": stage}
        yield in_opset(25, case("Attention", [*qkv, floats(3, 5)], "y,,,stage", **options))


def grouped_query_cases() -> Iterator[Case]:
    def grouped(
        steps: int,
        lengths: list[int],
        more: list[Operand],
        packed: bool = False,
        **attributes: object,
    ) -> Case:
        batch, total = len(lengths), max(lengths)
        widths = (128, 0, 0) if packed else (64, 32, 32)
        qkv = [floats(batch, steps, width) if width else None for width in widths]
        past = [floats(batch, 2, total - steps, 16) for _ in range(2)]
        operands = [*qkv, *past, int32(lengths) - 1, int32(total), *more]
        return contrib(
            "GroupQueryAttention", operands, "y,k,v", num_heads=4, kv_num_heads=2, **attributes
        )

    # A prompt, one more token for sequences of two lengths, and several more tokens.
    for steps, lengths in ((4, [4, 4]), (1, [6, 4]), (3, [7])):
        yield grouped(steps, lengths, [weights(8, 8), weights(8, 8)], packed=True, do_rotary=1)
        yield grouped(
            steps, lengths, [None, None, None, None, weights(4)], local_window_size=2, softcap=2.0
        )


def ordered_cases() -> Iterator[Case]:
    for axis, exclusive, reverse in ((2, 0, 0), (2, 1, 1), (1, 0, 1), (0, 1, 0)):
        operands = [floats(2, 7, 37), weight(axis)]
        yield case("CumSum", operands, exclusive=exclusive, reverse=reverse)
    ties = floats(5, 19, 70).round()
    for op, axis, last in (("ArgMax", 2, 0), ("ArgMax", 1, 1), ("ArgMin", 2, 1), ("ArgMin", 0, 0)):
        yield case(op, [ties], axis=axis, select_last_index=last)
    yield case("TopK", [floats(3, 500), weight([4])], "y,at")
    yield case("Mish", [floats(99) * 30])


def in_opset(opset: int, one: Case) -> Case:
    return Case(one.node, one.operands, opset)


def newest_cases() -> Iterator[Case]:
    """What came after the release of ONNX that has the test suite."""
    yield case("SpaceToDepth", [floats(2, 3, 4, 6)], blocksize=2, mode="CRD")
    yield case("Mod", [floats(4, 9) * 5, floats(9)])
    yield case("Range", [weight(v, "float16") for v in (1, 9, 0.5)])
    for direction in ("LEFT", "RIGHT"):
        shifts = int32([[0], [3], [31], [32], [-1]])
        yield case("BitShift", [int32([-77, 5]), shifts], direction=direction)
    for more, activation in (([], "none"), ([weights(6), floats(2, 6, 3)], "silu")):
        operands = [floats(2, 6, 2), weights(6, 1, 4), *more]
        yield case("CausalConvWithState", operands, "y,state", activation=activation)
    for rule, more in (
        ("linear", []),
        ("gated", [floats(2, 2, 3, 20), -abs(floats(2, 5, 6))]),
        ("delta", [None, None, abs(floats(2, 5, 1))]),
        ("gated_delta", [floats(2, 2, 3, 20), -abs(floats(2, 5, 2)), abs(floats(2, 5, 2))]),
    ):
        operands = [floats(2, 5, 12), floats(2, 5, 6), floats(2, 5, 40), *more]
        yield case(
            "LinearAttention", operands, "y,state", q_num_heads=4, kv_num_heads=2, update_rule=rule
        )


def rare_cases() -> Iterator[Case]:
    boxes = np.array([[1, 0, 1, 13, 9], [0, 5, 3, 30, 40], [0, -3, 2, 2, 2]], "float32")
    yield case("MaxRoiPool", [floats(2, 3, 9, 8), boxes], pooled_shape=[3, 2], spatial_scale=0.5)
    yield in_opset(8, case("ImageScaler", [floats(2, 2, 3, 4)], scale=0.5, bias=[1.0, -2.0]))
    pool = {"pool_int64s": [1, 2, 0, 1, 2, 2, 1, 0, 2], "ngram_counts": [0, 2, 6]}
    lengths = {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 2}
    for mode in ("TF", "IDF", "TFIDF"):
        places = {"ngram_indexes": [0, 1, 2, 3, 4], "weights": [0.5, 1.0, 2.0, 3.0, 4.0]}
        tokens = RANDOM.integers(0, 3, (3, 9))
        yield case("TfIdfVectorizer", [tokens], mode=mode, **pool, **lengths, **places)


def corner_cases() -> Iterator[Case]:
    yield case("Celu", [floats(9)], alpha=-2.0)
    yield case("Trilu", [floats(3, 4), weight(-(2**63))])
    yield case("Hardmax", [floats(2, 0)])
    yield case("Concat", [floats(1, 0), floats(3, 2), floats(0, 0), floats(3, 1)], axis=1)
    to_one_row = [floats(1, 1, 4, 6), None, weight([1, 1, 0.3, 2], "float32")]
    yield case(
        "Resize", to_one_row, mode="linear", coordinate_transformation_mode="pytorch_half_pixel"
    )
    one_query = [floats(2, 1, 8), floats(2, 5, 8), floats(2, 5, 8)]
    yield contrib("MultiHeadAttention", one_query, num_heads=2, unidirectional=1)
    yield case("DequantizeLinear", [codes(6), floats(1), codes(1)])
    yield case("MatMulInteger", [codes(4), codes(4, 3), codes(1)])
    for flags in ({"across_channels": 1}, {"normalize_variance": 0}):
        yield in_opset(8, case("MeanVarianceNormalization", [floats(2, 3, 4, 4)], **flags))
    too_tall = {"kernel_shape": [5, 2], "strides": [3, 2], "pads": [1, 0, 0, 0]}
    yield case("MaxPool", [floats(1, 2, 2, 6)], "y,at", **too_tall)
    yield case("AveragePool", [floats(1, 2, 2, 6)], count_include_pad=1, **too_tall)


def sampling_cases(channels: int) -> Iterator[Case]:
    """Few channels and many take different ways."""
    boxes = np.array([[0, 0, 8, 7], [-3, 2.5, 4, 20], [5, 5, 5, 5], [30, 30, 40, 40]], np.float32)
    images = np.array([1, 0, 1, 0])
    bins = {"output_height": 3, "output_width": 2}
    x = floats(2, channels, 9, 8)
    yield case("RoiAlign", [x, boxes, images], **bins)
    yield case("RoiAlign", [x, boxes, images], mode="max", sampling_ratio=2, **bins)
    regions = np.column_stack([images, boxes]).astype("float32")
    yield case("MaxRoiPool", [x, regions], pooled_shape=[2, 3])
    yield case("GridSample", [x, floats(2, 5, 7, 2)])
    yield case("GridSample", [x, floats(2, 5, 1, 2)], mode="cubic", padding_mode="reflection")
    operands = [x, weights(6, channels // 2, 2, 3), floats(2, 24, 8, 6), weights(6)]
    yield case("DeformConv", [*operands, floats(2, 12, 8, 6)], group=2, offset_group=2)
    yield case(
        "ScatterND",
        [floats(5, 3, channels), np.array([[4], [0], [4]]), floats(3, 3, channels)],
        reduction="add",
    )


def math_cases() -> Iterator[Case]:
    inside = np.tanh(floats(37))
    for op in ("Acos", "Atan", "Atanh", "Tan", "Sinh"):
        yield case(op, [inside])
    yield case("Exp", [inside.astype("float64")])
    yield case("Pow", [np.abs(inside), floats(37)])
    yield case("Mod", [floats(64) * 1e5, floats(64)], fmod=1)
    yield case("MaxPool", [floats(1, 3, 11, 19)], kernel_shape=[7, 7], pads=[3, 2, 3, 1])
    yield case("AveragePool", [floats(1, 3, 14, 19)], kernel_shape=[5, 7], pads=[2, 3, 2, 3])


CASES = [
    *math_cases(),
    *(in_opset(28, one) for one in newest_cases()),
    *sampling_cases(channels=2),
    *sampling_cases(channels=20),
    *rare_cases(),
    *corner_cases(),
    *ordered_cases(),
    *window_cases(),
    *recurrent_cases(),
    *fusion_cases(),
    *quantized_cases(),
    *attention_cases(),
    *standard_attention_cases(),
    *grouped_query_cases(),
]


@pytest.mark.parametrize("one", CASES, ids=lambda one: one.node.op_type)
def test_matches_onnx_runtime(one: Case, tmp_path: Path) -> None:
    model, feeds = tmp_path / "model.onnx", one.feeds()
    onnx.save(one.model(), model)
    cinter("run", model, *save_feeds(tmp_path, feeds), f"--output-dir={tmp_path}")
    assert_matches_onnx_runtime(model, feeds, tmp_path)


def test_a_causal_mask_that_is_not_square_is_refused(tmp_path: Path) -> None:
    operands = [floats(2, 3, 8), floats(2, 5, 8), floats(2, 5, 8)]
    one = contrib("MultiHeadAttention", operands, num_heads=2, unidirectional=1)
    onnx.save(one.model(), tmp_path / "model.onnx")
    message = cinter("run", tmp_path / "model.onnx", *save_feeds(tmp_path, one.feeds()), status=1)
    assert "as many new keys as queries" in message
