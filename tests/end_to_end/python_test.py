"""The Python module, held against ONNX Runtime's where the two share a call."""

import gc
import os
import pickle
import sys
import threading
import tomllib
from collections import UserDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any

import cinter
import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from harness import BIN, ROOT, execute, model_of

CLASSIFIER = ROOT / "examples/classifier.onnx"
FEED = {"features": np.load(ROOT / "examples/features.npy")}


def with_metadata(serialized: bytes) -> bytes:
    model = onnx.load_from_string(serialized)
    model.producer_name, model.domain, model.model_version = "tests", "example", 7
    model.doc_string, model.graph.doc_string = "the model", "the graph"
    onnx.helper.set_model_props(model, {"labels": "cat, dög"})
    return model.SerializeToString()


TWO_RESULTS = with_metadata(
    model_of("""
    two (float[n, ?, 3] x, float[1] bias) => (float[n, ?, 3] sum, float[n, ?, 3] negated)
    <float[1] bias = {1}> { sum = Add(x, bias)  negated = Neg(x) }""")
)


@pytest.fixture(scope="module")
def session() -> cinter.InferenceSession:
    return cinter.InferenceSession(TWO_RESULTS)


def cube(*shape: int) -> np.ndarray:
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def ordinary_script(ort: ModuleType) -> list[Any]:
    ort.set_default_logger_severity(3)
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(TWO_RESULTS, options, providers=["CPUExecutionProvider"])
    meta = session.get_modelmeta()
    lists = session.get_inputs(), session.get_overridable_initializers(), session.get_outputs()
    x = cube(2, 4, 3)
    return [
        [[(arg.name, arg.type, arg.shape) for arg in args] for args in lists],
        (meta.producer_name, meta.domain, meta.version, meta.description),
        (meta.graph_name, meta.graph_description, meta.custom_metadata_map),
        "CPUExecutionProvider" in ort.get_available_providers(),
        session.get_providers(),
        session.get_session_options().intra_op_num_threads,
        session.run(None, {"x": x}),
        session.run([], {"x": x.tolist()}, ort.RunOptions()),
        session.run(["negated", "sum"], input_feed={"x": x, "bias": np.full(1, 5, np.float32)}),
    ]


def test_ordinary_script_gives_what_onnx_runtime_gives() -> None:
    np.testing.assert_equal(ordinary_script(cinter), ordinary_script(onnxruntime))


@pytest.mark.parametrize(
    "name",
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float double".split(),  # noqa: SIM905
)
def test_every_type_passes_through(name: str) -> None:
    flip = cinter.InferenceSession(
        model_of(f"g ({name}[a, b] x) => ({name}[b, a] y) {{ y = Transpose(x) }}")
    )
    x = cube(2, 3).astype({"float": np.float32, "bfloat16": ml_dtypes.bfloat16}.get(name, name))
    assert flip.get_inputs()[0].type == f"tensor({name})"
    for given in x, x.T:
        np.testing.assert_array_equal(flip.run(None, {"x": given})[0], given.T, strict=True)


class OnlyDlpack:
    """An array of another library."""

    def __init__(self, array: np.ndarray) -> None:
        self.__dlpack_device__ = array.__dlpack_device__
        self._array = array

    def __dlpack__(self, **options: Any) -> object:
        return self._array.__dlpack__(**options)


def in_record(x: np.ndarray) -> np.ndarray:
    records = np.zeros(x.shape, [("flag", "u1"), ("value", "f4")])
    records["value"] = x
    return records["value"]


LAYOUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "fortran": np.asfortranarray,
    "sliced": lambda x: x[1:, ::2],
    "reversed": lambda x: x[::-1, :, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[:1, :, :1], x.shape),
    "empty": lambda x: x[:0],
    "big_endian": lambda x: x.astype(">f4"),
    "misaligned": lambda x: np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    "in_record": in_record,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read(session: cinter.InferenceSession, layout: str) -> None:
    x = LAYOUTS[layout](cube(4, 5, 3))
    np.testing.assert_array_equal(session.run(["negated"], {"x": x})[0], -x, strict=True)


def test_dlpack_and_any_mapping_are_read(session: cinter.InferenceSession) -> None:
    x = cube(4, 5, 3)[:, ::2]
    np.testing.assert_array_equal(session.run(None, UserDict(x=OnlyDlpack(x)))[1], -x)


def test_torch_shares_the_process_and_its_tensors(session: cinter.InferenceSession) -> None:
    torch = pytest.importorskip("torch")
    x = torch.arange(24.0).reshape(3, 4, 2).permute(2, 1, 0)
    (negated,) = session.run(["negated"], {"x": x})
    shared = torch.from_dlpack(negated)
    assert shared.data_ptr() == negated.ctypes.data
    assert torch.equal(shared, -x)


def test_negation_that_is_put_off_is_done(session: cinter.InferenceSession) -> None:
    class LazilyNegated(OnlyDlpack):
        def resolve_neg(self) -> np.ndarray:
            return -self._array

    x = cube(1, 2, 3)
    np.testing.assert_array_equal(session.run(["negated"], {"x": LazilyNegated(x)})[0], x)


@pytest.mark.parametrize("x", [3, np.int64(3), np.array(3)])
def test_scalars_are_read(x: object) -> None:
    negate = cinter.InferenceSession(model_of("g (int64 x) => (int64 y) { y = Neg(x) }"))
    np.testing.assert_array_equal(negate.run(None, {"x": x})[0], np.array(-3), strict=True)


def test_memory_of_a_result_is_reused_only_once_it_is_dropped() -> None:
    session = cinter.InferenceSession(TWO_RESULTS)
    x = cube(4, 5, 3)
    view = session.run(None, {"x": x})[1][2:]
    dropped = session.run(None, {"x": 2 * x})[1].ctypes.data
    reusing = session.run(None, {"x": 3 * x})[1]
    assert reusing.ctypes.data == dropped
    smaller = session.run(None, {"x": reusing[:1]})[0]
    del session
    gc.collect()
    np.testing.assert_array_equal(view, -x[2:])
    np.testing.assert_array_equal(reusing, -3 * x)
    np.testing.assert_array_equal(smaller, 1 - 3 * x[:1])
    assert reusing.flags.writeable


@pytest.mark.parametrize("shape", [(2, 5, 3), (0, 5, 3), (500, 500, 3)])
def test_empty_gives_aligned_inputs(session: cinter.InferenceSession, shape: tuple) -> None:
    x = cinter.empty(shape)
    x[...] = cube(*shape)
    assert x.size == 0 or x.ctypes.data % 64 == 0
    np.testing.assert_array_equal(session.run(None, {"x": x})[1], -cube(*shape), strict=True)


def test_calls_keep_no_references(session: cinter.InferenceSession) -> None:
    x = cube(1, 2, 3)
    before = sys.getrefcount(x)
    session.run(None, {"x": x})
    with pytest.raises(cinter.Error):
        session.run(None, {"x": x, "y": x})
    assert sys.getrefcount(x) == before


def test_threads_share_a_session(session: cinter.InferenceSession) -> None:
    batches = [cube(1 + i % 7, 50, 3) + i for i in range(200)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda x: session.run(None, {"x": x}), batches))
    np.testing.assert_equal(results, [[x + 1, -x] for x in batches])


def test_other_threads_run_during_a_call(session: cinter.InferenceSession) -> None:
    x = cube(100, 1000, 3)
    go, ran = threading.Event(), threading.Event()

    def other() -> None:
        go.wait()
        ran.set()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So only a thread that gives up the GIL lets another run.
    try:
        threading.Thread(target=other).start()
        go.set()
        assert any(session.run(None, {"x": x}) and ran.is_set() for _ in range(10_000))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("model", [CLASSIFIER, str(CLASSIFIER), CLASSIFIER.read_bytes()], ids=type)
def test_session_pickles(model: Path | str | bytes) -> None:
    session = cinter.InferenceSession(model, cinter.SessionOptions(intra_op_num_threads=1))
    twin = pickle.loads(pickle.dumps(session))
    twin.prepare(FEED)
    assert twin.get_session_options().intra_op_num_threads == 1
    np.testing.assert_equal(twin.run(None, FEED), session.run(None, FEED))


def test_saved_program_runs(tmp_path: Path) -> None:
    execute(BIN / "cinter", "compile", CLASSIFIER, f"--output={tmp_path}/saved")
    np.testing.assert_equal(
        cinter.InferenceSession(tmp_path / "saved").run(None, FEED),
        cinter.InferenceSession(CLASSIFIER).run(None, FEED),
    )


def test_unknown_provider_is_skipped_with_a_warning() -> None:
    with pytest.warns(UserWarning, match="CoreMLExecutionProvider"):
        session = cinter.InferenceSession(CLASSIFIER, providers=[("CoreMLExecutionProvider", {})])
    assert session.get_providers() == ["CPUExecutionProvider"]


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {}, "input 'x' .* is missing"),
        (["nothing"], {"x": cube(1, 1, 3)}, "no output 'nothing'"),
        (None, {"x": np.zeros((1, 1, 3))}, "wrong type: it is float64"),
        (None, {"x": np.zeros((1, 1, 3), np.complex64)}, "'x' has the wrong type: .* complex64"),
        (None, {"x": np.array(["text"])}, "'x' has the wrong type"),
        (None, {"x": None}, "'x' has the wrong type"),
        (None, {"x": [[1], [2, 3]]}, "'x' is no array of float32"),
        (None, {"x": cube(3)}, "wrong rank"),
    ],
)
def test_bad_call_is_refused(
    session: cinter.InferenceSession, names: list[str] | None, feed: dict[str, Any], message: str
) -> None:
    with pytest.raises(cinter.Error, match=message) as raised:
        session.run(names, feed)
    assert pickle.loads(pickle.dumps(raised.value)).args == raised.value.args


@pytest.mark.parametrize(
    ("model", "message"), [("missing.onnx", "missing.onnx"), (b"", "the model in memory")]
)
def test_bad_model_is_refused(model: str | bytes, message: str) -> None:
    with pytest.raises(cinter.Error, match=message):
        cinter.InferenceSession(model)


def test_package_has_the_command(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PYTHONPATH", os.fspath(BIN.parent / "python"))
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert execute(sys.executable, "-m", "cinter", "--version") == f"cinter {version}\n"
    assert cinter.__version__ == version
