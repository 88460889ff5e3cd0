"""Whole models through the GPU compiler: on the emulator, and through NVRTC and hiprtc."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from gpu_models import FUSION, LIBRARY_CALLS, NETWORKS, SHAPES
from harness import BIN, ROOT, Feeds, cinter, execute, save_feeds
from operators_test import Case, case, floats, sampling_cases, weight
from random_graph import RandomGraph

MODELS = FUSION | NETWORKS | SHAPES | LIBRARY_CALLS
DEVICES = ["cuda", "hip"]
CASES = ROOT.parent / "shared/cases/run_cases.py"
SEEDS = range(*map(int, os.environ.get("CINTER_TEST_GPU_GRAPHS", "0:12").split(":")))


def save(model: onnx.ModelProto, feeds: Feeds, folder: Path) -> list[str]:
    """Returns the words that name the model and its inputs."""
    onnx.save(model, folder / "model.onnx")
    return [str(folder / "model.onnx"), *save_feeds(folder / "inputs", feeds)]


def assert_right(model: onnx.ModelProto, feeds: Feeds, device: str, folder: Path) -> None:
    words = save(model, feeds, folder)
    execute(BIN / "cinter-emulated", "run", *words, f"--device={device}", f"--output-dir={folder}")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    for i, wanted in enumerate(onnxruntime.InferenceSession(words[0], options).run(None, feeds)):
        actual = np.load(folder / f"output_{i}.npy")
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        tolerance = 2e-3 if wanted.dtype == np.float16 else 1e-4
        exact = wanted.astype(np.float64)
        assert np.linalg.norm(actual - exact) <= tolerance * np.linalg.norm(exact)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", MODELS)
def test_model_is_right(name: str, device: str, tmp_path: Path) -> None:
    assert_right(*MODELS[name].build(), device, tmp_path)


OWN_LOOPS = [
    *sampling_cases(channels=20),
    case("TopK", [floats(70, 500), weight([4])], "y,at"),
    case("TopK", [floats(200, 3), weight([150])], "y,at", axis=0),
]


@pytest.mark.parametrize("one", OWN_LOOPS, ids=lambda one: one.node.op_type)
def test_operator_with_its_own_loops_is_right(one: Case, tmp_path: Path) -> None:
    assert_right(one.model(), one.feeds(), "cuda", tmp_path)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph_is_right(seed: int, tmp_path: Path) -> None:
    graph = RandomGraph(seed, kinds=("plain",))  # ONNX Runtime lacks the other kinds' types.
    assert_right(graph.model(), graph.feeds, DEVICES[seed % 2], tmp_path)


@pytest.mark.parametrize("name", MODELS)
def test_model_takes_its_tactic(name: str, tmp_path: Path) -> None:
    model = MODELS[name]
    words = save(*model.build(), tmp_path)
    text = execute(BIN / "cinter-emulated", "explain", *words, "--device=cuda")
    assert any(model.tactic in tactic for tactic in re.findall(r"tactic +(.*)", text))
    if model.launches is not None:
        assert sum(map(int, re.findall(r"(\d+) grids?\n", text))) == model.launches


@pytest.mark.parametrize(
    ("name", "present", "absent"),
    [
        ("squared_error", ["TakeTicket(", "Load<Vec<float, 4>>"], ["SyncGrid("]),
        ("standardize", ["SyncGrid(", "+= GridDim(0)"], ["TakeTicket("]),
        ("half_rows", ["Load<Vec<u16, 8>>"], []),
        ("masked_softmax", ["Shuffle("], ["SharedMemory()", "SyncThreads()"]),
    ],
)
def test_source(name: str, present: list[str], absent: list[str], tmp_path: Path) -> None:
    words = save(*MODELS[name].build(), tmp_path)
    execute(BIN / "cinter-emulated", "explain", *words, "--device=cuda", f"--dump-dir={tmp_path}")
    source = (tmp_path / "kernel_0.cu").read_text()
    assert [part for part in present + absent if part in source] == present


@pytest.mark.skipif(not CASES.exists(), reason="the shared cases are not beside the checkout")
@pytest.mark.parametrize("device", DEVICES)
def test_shared_cases(device: str) -> None:
    program = f"--cinter={BIN / 'cinter-emulated'}"
    report = execute(sys.executable, CASES, program, f"--device={device}", "--min-passed=1")
    assert "0 wrong, 0 crashed" in report


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "gfx942"])
@pytest.mark.parametrize("name", ["greedy_token", "half_product"])
def test_vendor_compiler_takes_the_source(name: str, arch: str, tmp_path: Path) -> None:
    # NVRTC uses any driver that it finds, so the emulator's must not upset it.
    program = "cinter-emulated" if arch == "sm_80" else "cinter"
    words = [BIN / program, "explain", *save(*MODELS[name].build(), tmp_path)]
    flags = [f"--arch={arch}", f"--dump-dir={tmp_path}"]
    done = subprocess.run([*map(str, words), *flags], capture_output=True, text=True, check=False)
    if "compiling for this GPU needs" in done.stderr:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stderr
    report = (tmp_path / "kernel_0.log").read_text()
    assert " 0 bytes spill stores" in report or "VGPRs Spill: 0" in report


@pytest.mark.parametrize(("arch", "library"), [("sm_90", "nvrtc"), ("gfx942", "hiprtc")])
def test_missing_compiler_is_named(
    arch: str, library: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv(f"CINTER_{library.upper()}", str(tmp_path / "absent.so"))
    monkeypatch.setenv("CINTER_CACHE_DIR", "")  # A cached kernel needs no compiler.
    words = save(*FUSION["swiglu"].build(), tmp_path)
    assert f"needs the {library} library" in cinter("explain", *words, f"--arch={arch}", status=1)
