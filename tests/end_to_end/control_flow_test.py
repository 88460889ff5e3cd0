"""Branches, loops and sizes that depend on data, against ONNX Runtime."""

import platform
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import Feeds, assert_matches_onnx_runtime, cinter, save_feeds

RANDOM = np.random.default_rng(1)
HEADER = '<ir_version: 10, opset_import: ["": 18, "local": 1]>'


def floats(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape).astype(np.float32)


def few_values(*shape: int) -> np.ndarray:
    return RANDOM.integers(0, 3, shape).astype(np.float32)


def unique(attributes: str) -> str:
    return f"""g (float[?,?,?] x) => (float[] y, int64[] at, int64[] inverse, int64[] repeats) {{
        y, at, inverse, repeats = Unique <{attributes}> (x) }}"""


def suppression(centered: int, most: int, floor: float) -> str:
    return f"""g (float[?,?,4] boxes, float[?,?,?] scores) => (int64[?,3] kept)
        <int64 most = {{{most}}}, float overlap = {{0.3}}, float floor = {{{floor}}}> {{
        kept = NonMaxSuppression <center_point_box = {centered}> (
            boxes, scores, most, overlap, floor)
    }}"""


NESTED = """g (float[?,4] x, float[4,4] w, int64 n) => (float[] y, float[] trace)
    <float zero = {0}, int64 three = {3}, bool yes = {1}> {
    y, trace = Loop (n, yes, x) <body = outer (int64 i, bool c, float[?,4] a) =>
                                              (bool go, float[?,4] b, float total) {
        go = Identity (c)
        total = ReduceSum <keepdims = 0> (a)
        up = Greater (total, zero)
        b = If (up) <then_branch = t () => (float[?,4] p) {
            p = Loop (three, yes, a) <body = inner (int64 j, bool d, float[?,4] u) =>
                                                   (bool on, float[?,4] v) {
                on = Less (j, i)
                m = MatMul (u, w)
                v = Sin (m) }>
        }, else_branch = e () => (float[?,4] q) {
            minus = Neg (a)
            q = Concat <axis = 0> (minus, x) }> }> }"""

UNTIL = """g (float[?,?] x) => (float[] y) <float limit = {100}, bool yes = {1}> {
    y = Loop ("", yes, x) <body = b (int64 i, bool c, float[?,?] a) => (bool go, float[?,?] twice) {
        twice = Add (a, a)
        top = ReduceMax <keepdims = 0> (twice)
        go = Less (top, limit) }> }"""

SCAN = """g (float[?] s, float[?,?] x, float[?,?] z) => (float[] last, float[] ys, float[] zs) {
    last, ys, zs = Scan <num_scan_inputs = 2, scan_input_axes = [1, 0],
                         scan_input_directions = [1, 0], scan_output_axes = [-1, 0],
                         scan_output_directions = [0, 1],
                         body = b (float[?] a, float[?] u, float[?] v) =>
                                  (float[?] next, float[?] y, float[?] w) {
        y = Mul (a, u)
        next = Add (y, v)
        w = Neg (next) }> (s, x, z) }"""

SEQUENCES = """g (float[?,?] x, float[?,1] z) => (float[] y, int64 n)
    <int64 two = {2}, int64 one = {1}> {
    parts = SplitToSequence <axis = 1> (x, two)
    fewer = SequenceErase (parts, one)
    more = SequenceInsert (fewer, z, one)
    mapped = SequenceMap (more, z) <body = b (float[?,?] a, float[?,1] k) => (float[?,?] m) {
        m = Mul (a, k) }>
    y = ConcatFromSequence <axis = -1> (mapped)
    n = SequenceLength (parts) }"""

COUNTED = """g (float[?,?] x) => (float[] top, float[] ramp, float[] tiled)
    <float zero = {0}, float half = {0.5}, int64[1] flat = {-1}> {
    row = Reshape (x, flat)
    positive = Greater (row, zero)
    ones = Cast <to = 7> (positive)
    k = ReduceSum (ones)
    top, at = TopK (row, k)
    high = ReduceMax <keepdims = 0> (x)
    ramp = Range (zero, high, half)
    tiled = Tile (top, k) }"""

IN_FUNCTION = """g (float[?,?] x, bool[?] keep) => (float[] y, float[] z) {
    y = local.Keep <along = 1> (x, keep)
    z = local.Keep (x, keep) }
    <domain: "local", opset_import: ["": 18]>
    Keep <along> (x, keep) => (y) { y = Compress <axis: int = @along> (x, keep) }"""

NON_ZERO = "g (float[?,?,?] x) => (int64[] y) { y = NonZero (x) }"
BOXES = {"boxes": np.abs(floats(2, 150, 4)), "scores": floats(2, 3, 150).round(1)}
SCATTERED_BOXES = {
    "boxes": np.tile(floats(1, 700, 2) * 3, 2) + np.float32([0, 0, 1, 1]),
    "scores": floats(1, 2, 700),
}
INTEGERS = RANDOM.integers(-40, 40, (3, 4, 50)) << 35
NESTED_FEEDS = {"x": floats(2, 4), "w": floats(4, 4)}

CASES: dict[str, tuple[str, Feeds]] = {
    "nested": (NESTED, {**NESTED_FEEDS, "n": np.array(9)}),
    "no_rounds": (NESTED, {**NESTED_FEEDS, "n": np.array(0)}),
    "until": (UNTIL, {"x": floats(3, 5)}),
    "scan": (SCAN, {"s": floats(3), "x": floats(3, 5), "z": floats(5, 3)}),
    "sequences": (SEQUENCES, {"x": floats(3, 7), "z": floats(3, 1)}),
    "counted": (COUNTED, {"x": floats(4, 9)}),
    "in_function": (IN_FUNCTION, {"x": floats(3, 5), "keep": np.array([False, True, True])}),
    "none_kept": (IN_FUNCTION, {"x": floats(3, 5), "keep": np.array([False, False])}),
    "non_zero": (NON_ZERO, {"x": few_values(3, 17, 5)}),
    "non_zero_of_nothing": (NON_ZERO, {"x": floats(3, 0, 5)}),
    "unique": (unique("sorted = 1"), {"x": floats(7, 9, 5).round(1)}),
    "unique_unsorted": (unique("sorted = 0"), {"x": floats(7, 9, 5).round(1)}),
    "unique_slices": (unique("axis = 1"), {"x": few_values(1, 37, 2)}),
    "unique_slices_unsorted": (unique("axis = -1, sorted = 0"), {"x": few_values(2, 1, 37)}),
    "corners": (suppression(0, 2**62, -9.0), BOXES),
    "centres": (suppression(1, 5, 0.5), BOXES),
    "many_kept": (suppression(0, 2**62, -9.0), SCATTERED_BOXES),
    "unique_integers": (unique("sorted = 1").replace("float", "int64"), {"x": INTEGERS}),
    "no_boxes": (suppression(0, 5, 9.0), BOXES),
}


# A program is saved for the first feeds, and must serve the others, whose data lead elsewhere.
NO_SCORES = {**BOXES, "scores": BOXES["scores"] - 99}
WHOLE = few_values(4, 9)
SAVED_CASES: dict[str, tuple[str, list[Feeds]]] = {
    "nested": (NESTED, [{**NESTED_FEEDS, "n": np.array(n)} for n in (0, 1, 9)]),
    "until": (UNTIL, [{"x": floats(3, 5) + 999}, {"x": floats(4, 2)}]),
    "scan": (SCAN, [{"s": floats(3), "x": floats(3, n), "z": floats(n, 3)} for n in (5, 1, 8)]),
    "sequences": (SEQUENCES, [{"x": floats(3, n), "z": floats(3, 1)} for n in (7, 10)]),
    "counted": (COUNTED, [{"x": x} for x in (WHOLE, WHOLE[:2] + 9, 0 * WHOLE)]),
    "non_zero": (NON_ZERO, [{"x": x} for x in (0 * floats(2, 2, 2), few_values(3, 17, 5))]),
    "boxes_first": (suppression(1, 5, 0.5), [BOXES, NO_SCORES]),
    "no_boxes_first": (suppression(1, 5, 0.5), [NO_SCORES, BOXES]),
}


def write_model(text: str, folder: Path) -> Path:
    onnx.save(onnx.parser.parse_model(HEADER + text), folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize("name", CASES)
def test_matches_onnx_runtime(name: str, tmp_path: Path) -> None:
    text, feeds = CASES[name]
    model = write_model(text, tmp_path)
    cinter("run", model, *save_feeds(tmp_path, feeds), f"--output-dir={tmp_path}")
    assert_matches_onnx_runtime(model, feeds, tmp_path)


@pytest.mark.parametrize("name", SAVED_CASES)
def test_a_saved_program_serves_other_data(name: str, tmp_path: Path) -> None:
    text, calls = SAVED_CASES[name]
    model, saved = write_model(text, tmp_path), tmp_path / "saved.cinter"
    cinter("compile", model, *save_feeds(tmp_path, calls[0]), f"--output={saved}")
    for feeds in calls:
        cinter("run", saved, *save_feeds(tmp_path, feeds), f"--output-dir={tmp_path}")
        assert_matches_onnx_runtime(model, feeds, tmp_path)


def test_pieces_are_saved_for_a_processor_that_is_not_here(tmp_path: Path) -> None:
    arch = "x86-64" if platform.machine() == "aarch64" else "armv8-a"
    model, saved = write_model(UNTIL, tmp_path), tmp_path / "saved.cinter"
    feeds = save_feeds(tmp_path, {"x": floats(3, 5)})
    here = cinter("compile", model, *feeds, f"--output={saved}")
    there = cinter("compile", model, *feeds, f"--output={saved}", f"--arch={arch}")
    assert here.split(" to ")[0] == there.split(" to ")[0]
    assert arch.encode() in saved.read_bytes()
