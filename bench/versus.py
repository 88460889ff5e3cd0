"""Compares cinter with ONNX Runtime on one job: its results, its speed and its first result.

Both engines run from Python in this process, so each pays for its own binding and its own outputs.
A job is any function of a way to open models: one call, or a whole loop of text generation.
"""

import functools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import numpy as np
from engines import relative_error

# isort: split
import onnxruntime  # After engines, which turns its telemetry off.

Feeds = dict[str, np.ndarray]
# Gives one engine's InferenceSession for a file: the same one each time.
Open = Callable[[Path], Any]
Job = Callable[[Open], Sequence[np.ndarray]]

_ROUNDS = 3
# ONNX Runtime's threads spin for a while after a call, and would take cores from cinter's.
_SETTLE_SECONDS = 0.05


@dataclass(frozen=True)
class Outcome:
    error: float  # The worst output's relative L2 distance from ONNX Runtime's.
    cinter_ms: float
    ort_ms: float
    cinter_first_ms: float  # From opening the files to the end of the first job, with no cache.
    ort_first_ms: float

    @property
    def speedup(self) -> float:
        return self.ort_ms / self.cinter_ms


def one_call(model: Path, feeds: Feeds) -> Job:
    return lambda open_model: open_model(model).run(None, feeds)


def opener(engine: ModuleType, threads: int) -> Open:
    options = engine.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return functools.cache(
        lambda model: engine.InferenceSession(model, options, ["CPUExecutionProvider"])
    )


def built_cinter() -> ModuleType:
    """The module that is installed or on PYTHONPATH, or else the one that `./dev test` builds."""
    sys.path.append(str(Path(__file__).resolve().parents[1] / "build/python"))
    import cinter

    return cinter


def error_of(job: Job, threads: int = 2) -> float:
    ours, theirs = opener(built_cinter(), threads), opener(onnxruntime, threads)
    return relative_error(job(ours), job(theirs))


def _timed(job: Job, open_model: Open) -> tuple[Sequence[np.ndarray], float]:
    start = time.perf_counter()
    outputs = job(open_model)
    return outputs, (time.perf_counter() - start) * 1e3


def _times_ms(job: Job, open_model: Open, seconds: float) -> list[float]:
    time.sleep(_SETTLE_SECONDS)
    deadline = time.perf_counter() + seconds
    times = [_timed(job, open_model)[1]]
    while time.perf_counter() < deadline:
        times.append(_timed(job, open_model)[1])
    return times


def compare(job: Job, threads: int = 2, seconds: float = 1.0) -> Outcome:
    """Times each engine for about `seconds`, in turns, so that a busy moment falls on both."""
    ours, theirs = opener(built_cinter(), threads), opener(onnxruntime, threads)
    with (
        tempfile.TemporaryDirectory() as empty,
        mock.patch.dict(os.environ, CINTER_CACHE_DIR=empty),
    ):
        actual, our_first_ms = _timed(job, ours)
    expected, their_first_ms = _timed(job, theirs)
    error = relative_error(actual, expected)
    del actual, expected
    our_times: list[float] = []
    their_times: list[float] = []
    for _ in range(_ROUNDS):
        our_times += _times_ms(job, ours, seconds / _ROUNDS)
        their_times += _times_ms(job, theirs, seconds / _ROUNDS)
    medians = statistics.median(our_times), statistics.median(their_times)
    return Outcome(error, *medians, our_first_ms, their_first_ms)
