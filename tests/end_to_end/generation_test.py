"""Generating text and speech: sizes change from call to call, and little is compiled."""

import re
from collections.abc import Callable
from pathlib import Path

import cinter
import numpy as np
import onnx
import onnxruntime
import pytest
from harness import BIN, Feeds, execute, model_of, save_feeds

HEADER = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>'
RANDOM = np.random.default_rng(3)


def floats(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32)


def attention_of_parts(layer: int) -> str:
    return f"""
        heads# = Reshape(x#, split)
        q# = Transpose <perm = [0, 2, 1, 3]> (heads#)
        v# = Tanh(q#)
        keys# = Concat <axis = 2> (past_keys#, q#)
        values# = Concat <axis = 2> (past_values#, v#)
        columns# = Transpose <perm = [0, 1, 3, 2]> (keys#)
        scores# = MatMul(q#, columns#)
        shares# = Softmax(scores#)
        mixed# = MatMul(shares#, values#)
        rows# = Transpose <perm = [0, 2, 1, 3]> (mixed#)
        x{layer + 1} = Reshape(rows#, merge)"""


def grouped_query_attention(layer: int) -> str:
    return f"""
        x{layer + 1}, keys#, values# = com.microsoft.GroupQueryAttention
            <num_heads = 2, kv_num_heads = 2, do_rotary = 1>
            (x#, x#, x#, past_keys#, past_values#, last_position, total, cos, sin)"""


def write_decoder(path: Path, attention: Callable[[int], str], layers: int) -> Path:
    def each_layer(text: Callable[[int], str]) -> str:
        return "".join(text(layer).replace("#", str(layer)) for layer in range(layers))

    past = each_layer(lambda _: ", float[1,2,past,16] past_keys#, float[1,2,past,16] past_values#")
    present = each_layer(lambda _: ", float[1,2,?,16] keys#, float[1,2,?,16] values#")
    model = onnx.parser.parse_model(f"""{HEADER}
        decoder (float[1,steps,32] x0, int32[1,length] mask {past})
             => (float[1,steps,32] x{layers} {present})
        <int64[4] split = {{0, 0, 2, 16}}, int64[3] merge = {{0, 0, 32}}, int64[1] axis = {{1}},
         int32 one = {{1}}> {{
            size = Size(mask)
            total = Cast <to = 6> (size)
            count = ReduceSum <keepdims = 0> (mask, axis)
            last_position = Sub(count, one)
            {each_layer(attention)}
        }}""")
    for i, node in enumerate(model.graph.node):
        node.name = f"node{i}"
    angles = floats(32, 8)
    for name, table in (("cos", np.cos(angles)), ("sin", np.sin(angles))):
        model.graph.initializer.append(onnx.numpy_helper.from_array(table, name))
    onnx.save(model, path)
    return path


def call_with(steps: int, cache: list[np.ndarray]) -> Feeds:
    names = [f"past_{kind}{i}" for i in range(len(cache) // 2) for kind in ("keys", "values")]
    mask = np.ones((1, cache[0].shape[2] + steps), np.int32)
    return {"x0": floats(1, steps, 32), "mask": mask, **dict(zip(names, cache, strict=True))}


def run_checked(
    session: cinter.InferenceSession, model: Path | bytes, feeds: Feeds
) -> list[np.ndarray]:
    outputs = session.run(None, feeds)
    expected = onnxruntime.InferenceSession(model).run(None, feeds)
    for actual, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5, strict=True)
    return outputs


@pytest.mark.parametrize("attention", [attention_of_parts, grouped_query_attention])
def test_the_cache_grows_without_compiling(attention, tmp_path: Path) -> None:
    model = write_decoder(tmp_path / "decoder.onnx", attention, layers=2)
    session, cache, compilations = cinter.InferenceSession(model), [floats(1, 2, 0, 16)] * 4, []
    for steps in [5, *[1] * 14, 3, 2]:
        _, *cache = run_checked(session, model, call_with(steps, cache))
        compilations.append(session.compilations)
    # One variant reads the prompt, one takes single steps, and one extends a cache by more.
    assert compilations == [1, *[2] * 14, 3, 3]


def test_a_saved_decoder_reads_a_prompt_and_extends_its_cache(tmp_path: Path) -> None:
    model = write_decoder(tmp_path / "decoder.onnx", attention_of_parts, layers=1)
    saved, cache = tmp_path / "decoder.cinter", [floats(1, 2, 0, 16)] * 2
    prompt = save_feeds(tmp_path, call_with(4, cache))
    step = save_feeds(tmp_path / "step", call_with(1, [floats(1, 2, 4, 16)] * 2))
    execute(BIN / "cinter", "compile", model, *prompt, "+", *step, f"--output={saved}")
    session = cinter.InferenceSession(saved)
    for steps in (5, 1, 1, 3):
        _, *cache = run_checked(session, model, call_with(steps, cache))


def test_layers_share_the_checks_of_their_positions(tmp_path: Path) -> None:
    """A check names its node, so one in each layer would give each layer its own kernels."""
    model = write_decoder(tmp_path / "decoder.onnx", grouped_query_attention, layers=3)
    feeds = save_feeds(tmp_path, call_with(1, [floats(1, 2, 4, 16)] * 6))
    execute(BIN / "cinter", "explain", model, *feeds, f"--dump-dir={tmp_path}")
    kernels = "".join(file.read_text() for file in tmp_path.glob("*_lowered.cinn"))
    assert set(re.findall(r"node\d+", kernels)) == {"node4"}


@pytest.mark.parametrize("scale", [1 / 300, 1 / 3, 0.3, 1.1])
def test_a_signal_of_any_length_is_resampled_by_one_variant(scale: float) -> None:
    """As speech models do, with a scale that no float holds exactly."""
    model = model_of(f"""resample (float[1,1,n] x) => (float[1,1,m] y)
        <float[3] scales = {{1, 1, {scale}}}> {{ y = Resize <mode = "linear"> (x, , scales) }}""")
    session = cinter.InferenceSession(model)
    for length in (900, 899, 1201, 2100):
        run_checked(session, model, {"x": np.linspace(0, 1, length, dtype="f").reshape(1, 1, -1)})
    assert session.compilations == 1
