"""Times cinter's Python module against C++, for `scoreboard.py --python`.

Two processes differ by far more than a call costs, since their memory lies differently in the
caches. So Python's calls take turns with C++'s on one session, with the same buffers.
"""

import argparse
import statistics
import time
from functools import partial

from engines import CACHE, TOLERANCE, error, load_inputs

_LEAST_TURN_SECONDS = 0.01
_LEAST_TURNS = 8


def compare(args: argparse.Namespace, name: str) -> tuple[float, float]:
    """C++'s median in microseconds, and that times the median of Python's ratio within a turn."""
    import cinter

    options = cinter.SessionOptions(intra_op_num_threads=args.threads)
    session = cinter.InferenceSession(CACHE / name / "model.onnx", options)
    feed = load_inputs(name)
    if error(name, session.run(None, feed)) > TOLERANCE:
        raise ValueError(f"{name}: wrong result")
    cpp_times = partial(session._session.time_in_cpp, feed)

    def python_times(count: int) -> list[float]:
        times = []
        for _ in range(count):
            start = time.perf_counter()
            session.run(None, feed)
            times.append(time.perf_counter() - start)
        return times

    one_call = min(cpp_times(3))
    count = max(1, round(_LEAST_TURN_SECONDS / one_call))
    turns = [
        (statistics.median(cpp_times(count)), statistics.median(python_times(count)))
        for _ in range(max(_LEAST_TURNS, round(args.seconds / (count * one_call))))
    ]
    cpp_us = statistics.median(cpp for cpp, _ in turns) * 1e6
    return cpp_us, cpp_us * statistics.median(python / cpp for cpp, python in turns)
