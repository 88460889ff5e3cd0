"""Measures what a server sees of a transformer: its start, new sizes, crowding and memory.

    PYTHONPATH=build/python python bench/serving.py start minilm.onnx

start    The first result of a new process, with a warm kernel cache. At most 200 ms.
sizes    After one call, the wait for the compiler at each batch to 32 and each length to 512, and
         for a decoder also at each length of its cache, once one is prepared. At most 50 ms.
crowded  A call with too many threads and beside busy processes, against its fair share.
memory   The resident size as the model is opened, compiled with no cache, run and closed.

Exits 1 where a bound is missed.
"""

import argparse
import itertools
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import cinter
import numpy as np

MOST_START_MS, MOST_WAIT_MS = 200, 50
MOST_OVER_FAIR_SHARE = 1.15
MOST_GROWTH_MB = 5


@cache
def filled(value: int, dtype: str, size: int) -> np.ndarray:
    return np.full(size, value, dtype)


def feed_for(
    session: cinter.InferenceSession, batch: int, length: int, past: int = 0
) -> dict[str, np.ndarray]:
    """Zeros and full masks. Tells the axes by the names that exporters give them."""

    def size_of(axis: int | str | None) -> int:
        if isinstance(axis, int):
            return axis
        name = axis or ""
        if "total" in name or "+" in name:
            return past + length
        return batch if "batch" in name else past if "past" in name else length

    feed = {}
    for port in session.get_inputs():
        shape = [size_of(axis) for axis in port.shape]
        size, dtype = math.prod(shape), "int64" if "int" in port.type else "float32"
        # Views of a few arrays take no time to make.
        values = filled(int("mask" in port.name), dtype, 1 << size.bit_length())
        feed[port.name] = values[:size].reshape(shape)
    return feed


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1e3


def open_and_run(model: Path) -> None:
    session = cinter.InferenceSession(model)
    session.run(None, feed_for(session, 1, 128))


def start(model: Path) -> bool:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        cold, *warm = processes.map(milliseconds, [partial(open_and_run, model)] * 6)
    print(f"first result: {cold:.0f} ms cold, {min(warm):.0f} to {max(warm):.0f} ms warm")
    return statistics.median(warm) <= MOST_START_MS


def sizes(model: Path) -> bool:
    session = cinter.InferenceSession(model)
    session.run(None, feed_for(session, 1, 16))
    calls = list(itertools.product(range(1, 33), range(1, 513), [0]))
    if any("past" in port.name for port in session.get_inputs()):
        wait = milliseconds(partial(session.prepare, feed_for(session, 1, 1, past=16)))
        print(f"the first cache that is not empty: {wait:.0f} ms")
        calls += itertools.product(range(1, 33), [1, 5], range(1, 508))
    waits = {
        call: milliseconds(partial(session.prepare, feed_for(session, *call))) for call in calls
    }
    worst = max(calls, key=waits.__getitem__)
    print(
        f"{len(calls)} sizes, {session.compilations} compiled: median wait"
        f" {statistics.median(waits.values()):.2f} ms, worst {waits[worst]:.2f} ms"
        f" at (batch, length, past) = {worst}"
    )
    return waits[worst] <= MOST_WAIT_MS


def mean_ms(model: Path, threads: int, busy: int, length: int) -> float:
    session = cinter.InferenceSession(model, cinter.SessionOptions(intra_op_num_threads=threads))
    run = partial(session.run, None, feed_for(session, 1, length))
    run()
    with ExitStack() as stack:
        for _ in range(busy):
            spinner = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            stack.enter_context(spinner)
            stack.callback(spinner.kill)
        times: list[float] = []
        while sum(times) < 2000:
            times.append(milliseconds(run))
    return statistics.mean(times)


def crowded(model: Path) -> bool:
    """Each busy process takes one processor, until all processes have an equal share."""
    cores, worst = len(os.sched_getaffinity(0)), 0.0
    print("length  threads  busy        ms  slowdown  in proportion")
    for length in 16, 128:
        alone = mean_ms(model, cores, 0, length)
        print(f"{length:6} {cores:8} {0:5} {alone:9.2f}")
        for threads, busy in (2 * cores, 0), (8 * cores, 0), (cores, 1), (cores, cores):
            ms = mean_ms(model, threads, busy, length)
            fair = cores / max(cores - busy, cores / (busy + 1))
            worst = max(worst, ms / alone / fair)
            print(f"{length:6} {threads:8} {busy:5} {ms:9.2f} {ms / alone:9.2f} {fair:14.2f}")
    return worst <= MOST_OVER_FAIR_SHARE


def memory(model: Path) -> bool:
    os.environ["CINTER_CACHE_DIR"] = ""
    resident_mb = []
    for _ in range(10):
        for _ in range(100):
            open_and_run(model)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        resident_mb.append(pages * os.sysconf("SC_PAGESIZE") / 2**20)
    print("MiB after each 100:", *(f"{mb:.1f}" for mb in resident_mb))
    return resident_mb[-1] - resident_mb[1] <= MOST_GROWTH_MB


def main() -> int:
    measures = {measure.__name__: measure for measure in (start, sizes, crowded, memory)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=measures)
    parser.add_argument("model", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CINTER_CACHE_DIR"] = folder
        return int(not measures[args.measure](args.model))


if __name__ == "__main__":
    sys.exit(main())
