"""Runs the built programs, and compares their results with ONNX Runtime's."""

import contextlib
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/bin"

Feeds = dict[str, np.ndarray]


def execute(*words: object, status: int = 0) -> str:
    """Returns what the command printed, once it has ended with `status`."""
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def cinter(*words: object, status: int = 0) -> str:
    return execute(BIN / "cinter", *words, status=status)


def read_terminal_until(screen: int, text: str) -> str:
    """What a terminal shows, up to `text` or until its last writer has gone. Closes it."""
    shown = ""
    with contextlib.suppress(OSError):
        while text not in shown:
            shown += os.read(screen, 4096).decode()
    os.close(screen)
    return shown


def model_of(graph: str) -> bytes:
    """From ONNX's text form."""
    header = '<ir_version: 10, opset_import: ["" : 21]>'
    return onnx.parser.parse_model(header + graph).SerializeToString()


def save_feeds(folder: Path, feeds: Feeds) -> list[str]:
    """Returns the NAME=FILE words for them."""
    folder.mkdir(exist_ok=True)
    for name, array in feeds.items():
        np.save(folder / f"{name}.npy", array)
    return [f"{name}={folder / name}.npy" for name in feeds]


def assert_matches_onnx_runtime(model: Path, feeds: Feeds, output_dir: Path) -> None:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    for i, expected in enumerate(session.run(None, feeds)):
        actual = np.load(output_dir / f"output_{i}.npy")
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert np.linalg.norm(actual - expected) <= 1e-4 * np.linalg.norm(expected)
