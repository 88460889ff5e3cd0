"""Compiled random graphs against the unfused interpreter, and the plain ones against ONNX Runtime.

CINTER_TEST_GRAPHS=FIRST:END runs other seeds, for a longer search.
"""

import contextlib
import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from harness import BIN, assert_matches_onnx_runtime, cinter, model_of, save_feeds
from random_graph import RandomGraph
from rounding import assert_close, evaluate, unfused_onnx_runtime

SEEDS = range(*map(int, os.environ.get("CINTER_TEST_GRAPHS", "0:150").split(":")))


class Runner:
    """One `run_and_interpret` for all graphs, which starts again after a crash."""

    def __init__(self):
        self.process = None

    def __call__(self, *words):
        if not self.process or self.process.poll() is not None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            environment = {**os.environ, "CINTER_CACHE_DIR": ""}
            self.process = subprocess.Popen(
                BIN / "run_and_interpret", text=True, env=environment, **pipes
            )
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        return self.process.stdout.readline() or f"crashed with status {self.process.wait()}"


@pytest.fixture(scope="module")
def runner():
    yield (runner := Runner())
    runner.process.communicate()


# In 6217 two norms amplify the rounding of a sum. In 6309 an uneven tile holds whole vectors.
@pytest.mark.parametrize("seed", sorted({*SEEDS, 6217, 6309}))
def test_matches_unfused_results(seed, runner, tmp_path):
    graph, path = RandomGraph(seed), tmp_path / "model.onnx"
    onnx.save(model := graph.model(), path)
    calls = {tmp_path / "first": graph.feeds}
    if graph.symbolic and seed % 2 == 0:  # It reuses the kernels if it passes their guards.
        calls[tmp_path / "second"] = graph.other_feeds()
    for folder, feeds in calls.items():
        save_feeds(folder, feeds)

    answered = runner(path, "x86-64-v3" if seed % 3 == 0 else "host", *calls)

    assert answered in ("1\n", f"{len(calls)}\n")
    for folder, feeds in list(calls.items())[: int(answered)]:
        for i, output in enumerate(graph.outputs):
            compiled, plain = (np.load(folder / f"{way}_{i}.npy") for way in ("compiled", "plain"))
            assert_close(compiled, plain, model, feeds, output.name)
    if graph.kind == "plain":
        for i, expected in enumerate(unfused_onnx_runtime(model, graph.feeds)):
            compiled = np.load(tmp_path / f"first/compiled_{i}.npy")
            assert_close(compiled, expected, model, graph.feeds, graph.outputs[i].name)
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize(
    ("shift", "error", "passes"), [(0, 1e-3, False), (1e4, 1e-3, True), (1e4, 1e-2, False)]
)
def test_only_a_model_that_amplifies_rounding_gets_more_tolerance(shift, error, passes):
    model = onnx.load_from_string(
        model_of(f"""
        there_and_back (float[100] x) => (float[100] y) <float shift = {{{shift}}}> {{
            far = Add(x, shift)
            y = Sub(far, shift)
        }}""")
    )
    feeds = {"x": np.linspace(-1, 1, 100, dtype=np.float32)}
    right = evaluate(model, feeds, "y").astype(np.float32)
    with contextlib.nullcontext() if passes else pytest.raises(AssertionError):
        assert_close(right + np.float32(error), right, model, feeds, "y")


@pytest.mark.parametrize("shape", [(9, 100), (1, 3_000_000)])
def test_scaled_softmax_of_huge_logits(shape, tmp_path):
    """The scaled logits are read twice, and must be the very same numbers both times."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["" : 18]>
        scaled (float{list(shape)} x) => (float{list(shape)} y) <float scale = {{0.3}}> {{
            logits = Mul(x, scale)
            y = Softmax(logits)
        }}""")
    onnx.save(model, tmp_path / "model.onnx")
    feeds = save_feeds(tmp_path, {"x": np.full(shape, -1.234e30, np.float32)})
    cinter("run", tmp_path / "model.onnx", *feeds, f"--output-dir={tmp_path}")
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), 1 / shape[1], rtol=1e-5)


def test_huge_output_that_is_read_again_is_streamed(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 18]>
        residual (float[1030, 4112] x) => (float[1030, 4112] h, float[1030, 4112] y) {
            h = Tanh(x)
            y = Softmax(h)
        }""")
    path = tmp_path / "model.onnx"
    onnx.save(model, path)
    feeds = {"x": np.random.default_rng(0).standard_normal((1030, 4112), np.float32)}
    cinter("run", path, *save_feeds(tmp_path, feeds), f"--output-dir={tmp_path}")
    assert_matches_onnx_runtime(path, feeds, tmp_path)
    assert "1 group" in cinter("explain", path, f"--dump-dir={tmp_path}")
    assert (tmp_path / "kernel_0.01_scheduled.cinn").read_text().count("streaming") == 2


def test_padding_reads_nothing_on_avx2(tmp_path):
    """The last vector of each row has a half that is masked off, far outside the input."""
    (tmp_path / "model.onnx").write_bytes(
        model_of("""
        padded (double[2, 96, 130] x, double[96, 1] bias) => (double[] y)
            <int64[6] pads = {200, 1, 2, 2, 2, 2}> {
            sum = Add(x, bias)
            y = Pad(sum, pads)
        }""")
    )
    x = np.random.default_rng(0).standard_normal((2, 96, 130))
    feeds = save_feeds(tmp_path, {"x": x, "bias": np.ones((96, 1))})
    cinter("run", tmp_path / "model.onnx", *feeds, "--arch=x86-64-v3", f"--output-dir={tmp_path}")
    expected = np.pad(x + 1, [(200, 2), (1, 2), (2, 2)])
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), expected)
