"""Compiled quantised and float16 contractions, with and without VNNI, against NumPy in float64."""

import platform
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import cinter, save_feeds
from numpy.lib.stride_tricks import sliding_window_view

RANDOM = np.random.default_rng(1)
ARCHS = ["host", "x86-64-v3", "x86-64"] if platform.machine() == "x86_64" else ["host"]
TYPE_NAMES = {"float32": "float"}

# Gives the result of a node or two for x, of which the first axis varies.
Run = Callable[..., np.ndarray]


@pytest.fixture(params=ARCHS)
def run(request: pytest.FixtureRequest, tmp_path: Path) -> Run:
    def result(nodes: str, x: np.ndarray, **weights: np.ndarray) -> np.ndarray:
        shape = ", ".join(["n", *map(str, x.shape[1:])])
        model = onnx.parser.parse_model(
            '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>'
            f"g ({TYPE_NAMES.get(x.dtype.name, x.dtype.name)}[{shape}] x) => (y) {{ {nodes} }}"
        )
        for name, values in weights.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), name))
        onnx.save(model, tmp_path / "model.onnx")
        flags = f"--arch={request.param}", f"--output-dir={tmp_path}"
        cinter("run", tmp_path / "model.onnx", *save_feeds(tmp_path, {"x": x}), *flags)
        return np.load(tmp_path / "output_0.npy")

    return result


def codes(dtype: str, *shape: int) -> np.ndarray:
    return RANDOM.integers(0, 256, shape, np.uint8).view(dtype)


def error(actual: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


@pytest.mark.parametrize(
    ("dtype", "zero", "channels", "groups"),
    [
        ("uint8", 0, 8, 1),
        ("int8", 9, 8, 1),
        ("uint8", 120, 3, 1),
        ("uint8", 0, 12, 2),
        ("int8", -128, 20, 20),
        ("uint8", 7, 20, 20),
    ],
)
def test_integer_convolution_is_exact(
    run: Run, dtype: str, zero: int, channels: int, groups: int
) -> None:
    x, w = codes(dtype, 2, channels, 6, 9), codes(dtype, 20, channels // groups, 3, 3)
    zeros = codes(dtype, 20)
    node = f"y = ConvInteger <pads = [1, 1, 1, 1], group = {groups}> (x, w, xz, wz)"
    y = run(node, x, w=w, xz=np.array(zero, dtype), wz=zeros)

    padded = np.pad(x.astype(int) - zero, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = sliding_window_view(padded, (3, 3), (2, 3)).reshape(2, groups, -1, 6, 9, 3, 3)
    filters = (w - zeros.astype(int)[:, None, None, None]).reshape(groups, -1, *w.shape[1:])
    expected = np.einsum("ngchwij,gfcij->ngfhw", windows, filters)
    np.testing.assert_array_equal(y, expected.reshape(2, 20, 6, 9))


def test_dequantised_gemm(run: Run) -> None:
    x, w, scales = codes("int8", 15, 70), codes("int8", 37, 70), RANDOM.random(37, np.float32)
    nodes = """a = DequantizeLinear (x, xs, xz)
               b = DequantizeLinear <axis = 0> (w, ws)
               y = Gemm <transB = 1> (a, b)"""
    y = run(nodes, x, xs=np.float32(0.02), xz=np.int8(-3), w=w, ws=scales)
    assert error(y, (x + 3.0) * 0.02 @ (w * scales[:, None]).T) < 1e-6


def unpacked(packed: np.ndarray, bits: int) -> np.ndarray:
    fields = packed[..., None] >> np.arange(0, 8, bits) & (1 << bits) - 1
    return fields.reshape(*packed.shape[:-1], -1)


@pytest.mark.parametrize(
    ("dtype", "bits", "block", "has_zeros", "level", "tolerance"),
    [
        ("float32", 4, 32, False, 0, 1e-6),
        ("float32", 4, 128, True, 0, 1e-6),
        ("float32", 8, 64, True, 0, 1e-6),
        ("float16", 4, 32, True, 0, 1e-3),
        ("float32", 4, 32, False, 4, 1e-2),
        ("float32", 4, 128, True, 4, 1e-2),
    ],
)
def test_narrow_weights(
    run: Run, *, dtype: str, bits: int, block: int, has_zeros: bool, level: int, tolerance: float
) -> None:
    depth, columns = 192, 70
    blocks = -(-depth // block)
    w = codes("uint8", columns, blocks, block * bits // 8)
    scales = RANDOM.random((columns, blocks)).astype(dtype)
    zeros = codes("uint8", columns, -(-blocks * bits // 8))
    attributes = f"K={depth}, N={columns}, bits={bits}, block_size={block}, accuracy_level={level}"
    node = f"y = com.microsoft.MatMulNBits <{attributes}> (x, w, s{', z' * has_zeros})"
    middle = unpacked(zeros, bits)[:, :blocks, None] if has_zeros else 1 << bits - 1
    weights = ((unpacked(w, bits) - middle) * scales[..., None]).reshape(columns, -1)[:, :depth]
    for rows in (1, 29):
        x = RANDOM.standard_normal((rows, depth)).astype(dtype)
        assert error(run(node, x, w=w, s=scales, z=zeros), x @ weights.T) < tolerance


def test_four_bit_floats_are_looked_up(run: Run) -> None:
    levels = np.array([0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4])
    w, scales = codes("uint8", 70 * 64), RANDOM.random(140, np.float32)
    high_half_first = unpacked(w[:, None], 4)[:, ::-1].reshape(140, 64)
    weights = np.concatenate([levels, -levels])[high_half_first] * scales[:, None]
    node = "y = com.microsoft.MatMulBnb4 <K=128, N=70, block_size=64, quant_type=0> (x, w, s)"
    x = RANDOM.standard_normal((29, 128), np.float32)
    assert error(run(node, x, w=w, s=scales), x @ weights.reshape(70, 128).T) < 1e-6


@pytest.mark.parametrize(("dtype", "zero"), [("uint8", 3), ("int8", -7), ("int16", 101)])
def test_quantising_rounds_to_even_and_saturates(run: Run, dtype: str, zero: int) -> None:
    x = np.concatenate([np.arange(-300, 300, 0.25), [np.inf, -np.inf, 1e30, -1e7, 32766.5]])
    y = run("y = QuantizeLinear (x, s, z)", np.float32(x), s=np.float32(1), z=np.array(zero, dtype))
    np.testing.assert_array_equal(
        y, (x.round() + zero).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    )


def test_float16_sums_in_float32(run: Run) -> None:
    x, w = np.ones((7, 4096), np.float16), np.ones((4096, 20), np.float16)
    w[0] = np.arange(20) * 4 + 1
    np.testing.assert_array_equal(run("y = MatMul (x, w)", x, w=w)[6], 4096 + np.arange(20) * 4)
