"""The cinter command, as a user meets it."""

import json
import os
import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import (
    BIN,
    ROOT,
    assert_matches_onnx_runtime,
    cinter,
    model_of,
    read_terminal_until,
    save_feeds,
)
from onnx import TensorProto, helper, numpy_helper

MODEL = ROOT / "examples/classifier.onnx"
FEATURES = ROOT / "examples/features.npy"


def one_node_model(
    folder: Path,
    op: str,
    element_type: int = TensorProto.FLOAT,
    shape: list[int | str] | None = None,
    node_name: str = "node",
) -> Path:
    graph = helper.make_graph(
        [helper.make_node(op, ["x:0"], ["y"], node_name)],
        "one_node",
        [helper.make_tensor_value_info("x:0", element_type, shape)],
        [helper.make_tensor_value_info("y", element_type, None)],
    )
    path = folder / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), path)
    return path


def test_run_matches_onnx_runtime(tmp_path: Path) -> None:
    printed = cinter("run", MODEL, f"features={FEATURES}", "--output-dir", tmp_path / "new")
    assert "probabilities: float32[8, 4] = [" in printed
    assert_matches_onnx_runtime(MODEL, {"features": np.load(FEATURES)}, tmp_path / "new")


CUBE = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("array", "version"),
    [
        *((CUBE.astype(code), (1, 0)) for code in ["?", "i1", "u2", "i4", "u8", "f2", "f8"]),
        (CUBE.astype("f4"), (2, 0)),
        (CUBE.astype("f4"), (3, 0)),
        (CUBE.astype(">i2"), (1, 0)),
        (np.asfortranarray(CUBE.astype(">f8")), (1, 0)),
        (np.array(2.5, "f4"), (1, 0)),
        (np.zeros((0,), "f4"), (1, 0)),
    ],
)
def test_npy_passes_through(tmp_path: Path, array: np.ndarray, version: tuple[int, int]) -> None:
    native = array.astype(array.dtype.newbyteorder("="))
    model = one_node_model(tmp_path, "Identity", helper.np_dtype_to_tensor_dtype(native.dtype))
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    cinter("run", model, f"x:0={tmp_path}/x.npy", f"--output-dir={tmp_path}")
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), native, strict=True)


def test_pb_passes_through(tmp_path: Path) -> None:
    onnx.save_tensor(numpy_helper.from_array(CUBE), tmp_path / "x.pb")
    model = one_node_model(tmp_path, "Neg", TensorProto.INT64)
    cinter("run", model, f"x:0={tmp_path}/x.pb", f"--output-dir={tmp_path}", "--output-format=pb")
    result = onnx.load_tensor(tmp_path / "output_0.pb")
    assert result.name == "y"
    np.testing.assert_array_equal(numpy_helper.to_array(result), -CUBE, strict=True)


def test_bench_reports_json_for_generated_inputs() -> None:
    report = json.loads(cinter("bench", MODEL, "--shape=features:5x16", "--seconds=0", "--json"))
    assert min(report[key] for key in ["median_ms", "compile_ms", "kernels", "peak_rss_mb"]) > 0
    assert report["arena_mb"] >= 0


def test_check_lists_ports_and_what_is_unsupported(tmp_path: Path) -> None:
    assert "features: float32[batch, 16]" in cinter("check", MODEL)
    message = cinter("check", one_node_model(tmp_path, "Twiddle", node_name="odd"), status=1)
    assert "Twiddle" in message
    assert "odd" in message


@pytest.mark.parametrize("command", ["explain", "profile"])
def test_report_names_the_nodes(command: str) -> None:
    printed = cinter(command, MODEL)
    assert "linear_1" in printed
    assert "norm" in printed


def test_names_from_the_model_stay_text(tmp_path: Path) -> None:
    model = one_node_model(tmp_path, "Exp", node_name='../up/"\x1b[2J')
    printed = cinter("explain", model, "--shape=x:0:3x5", f"--dump-dir={tmp_path}/ir")
    assert "\x1b" not in printed
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ir", "model.onnx"]
    dumps = list((tmp_path / "ir").iterdir())
    assert len(dumps) > 1
    for dump in dumps:
        assert re.fullmatch(r"[\w-]+\.\w+\.cinn", dump.name)
        assert "function " in dump.read_text()


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.tags: list[tuple[str, dict[str, str | None]]] = []
        self.texts: list[str] = []
        self.feed(path.read_text())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data: str) -> None:
        self.texts.append(data)

    def all(self, tag: str, attribute: str) -> list[str | None]:
        return [attributes.get(attribute) for name, attributes in self.tags if name == tag]


def test_explain_tells_groups_temp_spaces_and_arena_also_as_a_page(tmp_path: Path) -> None:
    graph = """g (float[2048, 2048] x, float[2048, 2048] w) => (float[1, 1] total)
        <int64 one = {1}> {
        [square] y = MatMul (x, w)  [flip] z = MatMul (x, y)  [grow] e = Exp (z)
        [reach] r = CumSum (e, one)  [sum] total = ReduceSum (r) }"""
    model = tmp_path / "model.onnx"
    model.write_bytes(model_of(graph))
    printed = cinter("explain", model, f"--html={tmp_path}/page.html")
    page = Page(tmp_path / "page.html")

    groups = re.findall(r"^group_\d+$", printed, re.MULTILINE)
    assert sorted(page.all("section", "id")) == sorted(groups)
    assert {*page.all("a", "href")} == {"#", *(f"#{group}" for group in groups)}
    assert len({*page.all("a", "style")} - {None}) == len(groups) > 1
    assert {"x", "w", "square", "flip", "grow", "reach", "sum", "total"} <= {*page.texts}
    assert len(page.all("path", "d")) >= 8
    for label in "not fused", "temp space":
        assert printed.count(label) == page.texts.count(label) > 0
    assert re.search(r"not fused +with group_0: \w", printed)
    assert re.search(r"an arena of [\d.]+ MiB", printed)
    listings = [text for text in page.texts if text.startswith("function ")]
    assert len(listings) == 3 * len(page.all("article", "id"))


def test_page_keeps_names_as_text_and_needs_no_other_file(tmp_path: Path) -> None:
    name = '</div><script src="x.js">&amp;'
    model = one_node_model(tmp_path, "Exp", shape=[name], node_name=name)
    cinter("explain", model, f"--html={tmp_path}/page.html")
    page = Page(tmp_path / "page.html")
    assert name in page.texts
    assert not {"script", "link", "img"} & {tag for tag, _ in page.tags}


def test_profile_gives_rates_that_fit_the_trace(tmp_path: Path) -> None:
    printed = cinter("profile", MODEL, "--shape=features:999x16", f"--trace={tmp_path}/trace.json")
    event = json.loads((tmp_path / "trace.json").read_text())["traceEvents"][0]
    heading, first_row = printed.splitlines()[:2]
    assert heading.split()[3:5] == ["GB/s", "GFLOP/s"]
    rates = [event["args"][key] / event["dur"] / 1e3 for key in ("bytes", "operations")]
    assert min(rates) > 0
    np.testing.assert_allclose([float(cell) for cell in first_row.split()[5:7]], rates, atol=0.1)


def test_progress_line_shows_only_on_a_terminal_and_is_erased() -> None:
    words = [BIN / "cinter", "bench", MODEL, f"features={FEATURES}", "--seconds=2", "--threads=1"]
    screen, terminal = os.openpty()
    with (
        subprocess.Popen(words, stdout=terminal, stderr=terminal),
        subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as piped,
    ):
        os.close(terminal)
        shown = read_terminal_until(screen, "arena")
        assert piped.communicate()[1] == b""
    assert re.search(r"\rcinter: timing, \d+ s\x1b\[K\r\x1b\[Kmedian", shown)


def test_trace_has_each_step_in_turn(tmp_path: Path) -> None:
    cinter("profile", MODEL, f"--trace={tmp_path}/trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert len(events) == json.loads(cinter("bench", MODEL, "--json", "--seconds=0"))["kernels"]
    assert "linear_1" in events[0]["name"]
    ends = np.cumsum([event["dur"] for event in events])
    np.testing.assert_allclose([event["ts"] for event in events], [0, *ends[:-1]])


def test_trace_keeps_a_name_whole(tmp_path: Path) -> None:
    name = 'a "quoted" \\ \x1b\n näme'
    model = one_node_model(tmp_path, "Exp", node_name=name)
    cinter("profile", model, "--shape=x:0:3x5", f"--trace={tmp_path}/trace.json")
    assert json.loads((tmp_path / "trace.json").read_bytes())["traceEvents"][0]["name"] == name


def test_verify_accepts_a_sound_model() -> None:
    assert ": agrees" in cinter("verify", MODEL)


def test_verify_names_the_node_that_magnifies_rounding(tmp_path: Path) -> None:
    """Fused, the product is not rounded before the subtraction. Unfused, the difference is 0."""
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21]>
        g (float[64] x, float[64] square) => (float[64] sound, float[64] y) {
            [negate] a = Neg(x)  [grow] sound = Exp(a)  [multiply] b = Mul(a, a)
            [cancel] c = Sub(b, square)  [size] d = Abs(c)  [root] y = Sqrt(d)
        }""")
    onnx.save(model, tmp_path / "model.onnx")
    x = np.linspace(1, 2, 64, dtype=np.float32)
    words = ["verify", tmp_path / "model.onnx", *save_feeds(tmp_path, {"x": x, "square": x * x})]
    assert "first differ at node 'cancel'" in cinter(*words, status=1)
    assert "--tolerance" in cinter(*words, "--tolerance=-1", status=2)


def test_help_has_examples_and_only_its_own_flags() -> None:
    assert "cinter run model.onnx" in cinter("--help")
    printed = cinter("bench", "--help")
    assert "--seconds" in printed
    assert "logtostderr" not in printed
    assert re.fullmatch(r"cinter \d+\.\d+\.\d+\n", cinter("--version"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "no command"),
        (["walk", MODEL], "'walk'"),
        (["run"], "needs a model"),
        (["run", MODEL, FEATURES], "NAME=FILE"),
        (["run", MODEL, "--fast"], "--fast"),
        (["run", MODEL, "--seconds=1"], "--seconds"),
        (["run", MODEL, "--logtostderr"], "--logtostderr"),
        (["run", MODEL, "--threads"], "needs a value"),
        (["run", MODEL, "--threads=many"], "'many'"),
        (["run", MODEL, "--threads=-1"], "'-1'"),
        (["run", MODEL, "--output-format=csv"], "'csv'"),
        (["bench", MODEL, "--seconds=nan"], "'nan'"),
        (["bench", MODEL, "--shape=features:1by16"], "NAME:SIZES"),
    ],
)
def test_bad_usage_exits_with_2(words: list[object], cause: str) -> None:
    assert cause in cinter(*words, status=2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "absent.onnx"], "absent.onnx"),
        (["run", ROOT], "is a folder"),
        (["check", FEATURES], "features.npy"),
        (["run", MODEL], "'features' (float32[batch, 16]) is missing"),
        (["run", MODEL, "features=absent.npy"], "absent.npy"),
        (["run", MODEL, f"feature={FEATURES}"], "no input 'feature'"),
        (["run", MODEL, f"features={FEATURES}", f"--output-dir={MODEL}"], "cannot make the folder"),
        (["check", MODEL, "--device=tpu"], "'tpu'"),
        (["bench", MODEL, "--shape=other:1"], "'other'"),
        (["bench", MODEL, "--shape=features:1x3"], "wrong size"),
        (["bench", MODEL, "--shape=features:9999999999999999x16"], "too large"),
    ],
)
def test_bad_input_exits_with_1(words: list[object], cause: str) -> None:
    assert cause in cinter(*words, status=1)


@pytest.mark.parametrize("device", ["cuda", "hip"])
def test_missing_gpu_is_named(device: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv(f"{device.upper()}_VISIBLE_DEVICES", "-1")
    message = cinter("run", MODEL, f"features={FEATURES}", f"--device={device}", status=1)
    assert re.search(
        f"the device '{device}' needs .* cannot be loaded|no usable '{device}'", message
    )


def test_saved_program_runs_and_refuses_another_device(tmp_path: Path) -> None:
    saved = tmp_path / "classifier.cinter"
    cinter("compile", MODEL, f"--output={saved}")
    cinter("run", saved, f"features={FEATURES}", "--output-dir", tmp_path)
    assert_matches_onnx_runtime(MODEL, {"features": np.load(FEATURES)}, tmp_path)
    assert "not for cuda" in cinter("bench", saved, "--device=cuda", status=1)
    assert "is a saved program" in cinter("explain", saved, status=1)


def test_program_of_the_first_format_still_runs(tmp_path: Path) -> None:
    """The file is the classifier, as the first format had it for --arch=x86-64."""
    saved = Path(__file__).with_name("classifier_format_1.cinter")
    cinter("run", saved, f"features={FEATURES}", "--output-dir", tmp_path)
    assert_matches_onnx_runtime(MODEL, {"features": np.load(FEATURES)}, tmp_path)
    assert "linear_1" in cinter("profile", saved)


def test_wrong_type_names_both(tmp_path: Path) -> None:
    words = save_feeds(tmp_path, {"features": np.zeros((1, 16))})
    message = cinter("run", MODEL, *words, status=1)
    assert "it is float64[1, 16], but the model takes float32[batch, 16]" in message
