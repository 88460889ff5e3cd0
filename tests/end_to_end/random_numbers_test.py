"""The random operators, by their statistics."""

from pathlib import Path

import numpy as np
import onnx
from harness import cinter, model_of, save_feeds

MODEL = """<ir_version: 10, opset_import: ["": 18]>
    g (float[?,?] x) => (float[] a, float[] b, float[] c, double[] d, bool[] e, int32[] f) {
        a = RandomNormalLike <mean = 3.0, scale = 2.0> (x)
        b = RandomNormalLike (x)
        c = RandomUniformLike <low = -1.0, high = 5.0, seed = 7.0> (x)
        d = RandomUniform <low = -1.0, high = 5.0, seed = 7.0, shape = [9], dtype = 11> ()
        quarter = Constant <value_float = 0.25> ()
        chances = Add (x, quarter)
        e = Bernoulli <dtype = 9> (chances)
        logits = Constant <value = float[1, 3] {0.0, -1000.0, 1.0986}> ()
        f = Multinomial <sample_size = 50000> (logits) }"""


def test_distributions_and_seeds(tmp_path: Path) -> None:
    path = tmp_path / "model.onnx"
    onnx.save(onnx.parser.parse_model(MODEL), path)
    feeds = save_feeds(tmp_path, {"x": np.zeros((300, 333), np.float32)})
    cinter("run", path, *feeds, f"--output-dir={tmp_path}")
    a, b, c, d, e, f = (np.load(tmp_path / f"output_{i}.npy").ravel() for i in range(6))

    np.testing.assert_allclose([a.mean(), a.std()], [3, 2], atol=0.03)
    np.testing.assert_allclose(np.quantile(b, [0.025, 0.5, 0.8413]), [-1.96, 0, 1], atol=0.04)
    np.testing.assert_allclose(np.quantile(c, [0, 0.25, 1]), [-1, 0.5, 5], atol=0.04)
    assert abs(np.corrcoef(a, b)[0, 1]) < 0.02
    assert abs(np.corrcoef(b[1:], b[:-1])[0, 1]) < 0.02
    np.testing.assert_allclose(d, c[:9], atol=1e-6)
    np.testing.assert_allclose(e.mean(), 0.25, atol=0.01)
    np.testing.assert_allclose(np.bincount(f) / f.size, [0.25, 0, 0.75], rtol=0.04)


def test_each_round_of_a_loop_draws_anew(tmp_path: Path) -> None:
    path = tmp_path / "model.onnx"
    path.write_bytes(
        model_of("""g () => (float[] draws) <int64 rounds = {40}> {
            draws = Loop (rounds, "") <body = b (int64 i, bool c) => (bool c, float[50] row) {
                row = RandomUniform <shape = [50], seed = 1.0> () }> }""")
    )
    cinter("run", path, f"--output-dir={tmp_path}")
    draws = np.load(tmp_path / "output_0.npy")
    assert np.unique(draws).size > 1990
    assert abs(np.corrcoef(draws[1:].ravel(), draws[:-1].ravel())[0, 1]) < 0.1
