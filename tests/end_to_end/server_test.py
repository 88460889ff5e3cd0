"""What a process that runs for a month relies on: stopping, threads, fork and memory."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cinter
import numpy as np
import pytest
from harness import BIN, ROOT, execute, model_of, read_terminal_until

CLASSIFIER = ROOT / "examples/classifier.onnx"
LARGE_FEED = {"features": np.random.default_rng(0).standard_normal((4096, 16), np.float32)}
ATTENTION = model_of("""
    g (float[batch, length, 8] x) => (float[batch, length, 8] y, float[8] mean)
    <int64[2] axes = {0, 1}> {
        keys = Transpose <perm = [0, 2, 1]> (x)  scores = MatMul (x, keys)
        weights = Softmax (scores)  y = MatMul (weights, x)
        mean = ReduceMean <keepdims = 0> (y, axes) }""")


def endless_loop(folder: Path) -> Path:
    """A model that counts to its input `rounds`, however long that takes."""
    graph = """g (int64 rounds) => (float count) <float zero = {0}, float one = {1}> {
        count = Loop (rounds, "", zero) <body = b (int64 i, bool c, float n) => (bool d, float m) {
            d = Identity (c)  m = Add (n, one) }> }"""
    (folder / "loop.onnx").write_bytes(model_of(graph))
    return folder / "loop.onnx"


def in_new_process(function: Callable[[], None]) -> None:
    """Runs a function of this file where no other test has left threads or memory."""
    paths = [str(BIN.parent / "python"), str(Path(__file__).parent)]
    code = f"import sys; sys.path += {paths}; import server_test; server_test.{function.__name__}()"
    execute(sys.executable, "-c", code)


def workers() -> list[Path]:
    tasks = Path("/proc/self/task").iterdir()
    return [task for task in tasks if (task / "comm").read_text() == "cinter\n"]


def wait_until(condition: Callable[[], object]) -> None:
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never came true")


def test_terminate_ends_a_call_in_flight_and_can_be_taken_back(tmp_path: Path) -> None:
    session, options = cinter.InferenceSession(endless_loop(tmp_path)), cinter.RunOptions()
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(session.run, None, {"rounds": 1 << 62}, options)
        wait_until(lambda: session.compilations)
        options.terminate = True
        assert isinstance(call.exception(), cinter.Cancelled)
    with pytest.raises(cinter.Error, match="cancelled"):
        session.run(None, {"rounds": 3}, options)
    options.terminate = False
    assert session.run(None, {"rounds": 3}, options) == [3]


@pytest.mark.parametrize("method", ["run", "prepare"])
def test_ctrl_c_ends_an_endless_loop_in_python(tmp_path: Path, method: str) -> None:
    session = cinter.InferenceSession(endless_loop(tmp_path))
    arguments = [None] if method == "run" else []

    def press_ctrl_c() -> None:
        wait_until(lambda: session.compilations)
        os.kill(os.getpid(), signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press_ctrl_c).start()
    with pytest.raises(KeyboardInterrupt):
        getattr(session, method)(*arguments, {"rounds": 1 << 62})
    signal.signal(signal.SIGINT, before)
    assert session.run(None, {"rounds": 3}) == [3]


def test_command_shows_progress_until_ctrl_c_ends_an_endless_loop(tmp_path: Path) -> None:
    np.save(tmp_path / "rounds.npy", 1 << 62)
    screen, terminal = os.openpty()
    with subprocess.Popen(
        [BIN / "cinter", "run", endless_loop(tmp_path), f"rounds={tmp_path}/rounds.npy"],
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        os.close(terminal)
        shown = read_terminal_until(screen, "\rcinter: running, ")
        command.send_signal(signal.SIGINT)
    assert "running" in shown
    assert command.returncode == -signal.SIGINT


def check_threads() -> None:
    processors = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(processors)})
    options = cinter.SessionOptions(intra_op_num_threads=3)
    expected = cinter.InferenceSession(CLASSIFIER).run(None, LARGE_FEED)
    cinter.InferenceSession(CLASSIFIER, options).run(None, LARGE_FEED)
    assert workers() == []

    os.sched_setaffinity(0, processors)
    crew = min(len(processors), 3) - 1
    sessions = [cinter.InferenceSession(CLASSIFIER, options) for _ in range(4)]
    for session in sessions:
        np.testing.assert_equal(session.run(None, LARGE_FEED), expected)
    wait_until(lambda: len(workers()) >= crew)
    assert len(workers()) == crew

    wait_until(lambda: all(") S " in (task / "stat").read_text() for task in workers()))
    schedules = [(task / "status").read_text().partition("voluntary")[2] for task in workers()]
    time.sleep(0.2)
    for task, schedule in zip(workers(), schedules, strict=True):
        assert (task / "status").read_text().endswith(schedule)

    if (child := os.fork()) == 0:
        np.testing.assert_equal(sessions[0].run(None, LARGE_FEED), expected)
        wait_until(lambda: len(workers()) == crew)
        cinter.InferenceSession(ATTENTION).run(None, {"x": np.ones((2, 3, 8), np.float32)})
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def test_threads_follow_affinity_are_shared_sleep_and_survive_fork() -> None:
    in_new_process(check_threads)


def leave_calls_in_flight() -> None:
    session = cinter.InferenceSession(CLASSIFIER)
    session.prepare(LARGE_FEED)

    def serve() -> None:
        while True:
            session.run(None, LARGE_FEED)

    for _ in range(3):
        threading.Thread(target=serve, daemon=True).start()
    time.sleep(0.05)


def test_process_exits_cleanly_while_daemon_threads_call() -> None:
    in_new_process(leave_calls_in_flight)


def footprint() -> np.ndarray:
    """The resident KiB once malloc has returned what is free, the mappings and the open files."""
    ctypes.CDLL(None).malloc_trim(0)
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    mappings = Path("/proc/self/maps").read_text().count("\n")
    files = len(list(Path("/proc/self/fd").iterdir()))
    return np.array([pages * os.sysconf("SC_PAGESIZE") // 1024, mappings, files])


def assert_flat(action: Callable[[], object], times: int) -> None:
    for _ in range(times // 10):
        action()
    before = footprint()
    for _ in range(times):
        action()
    growth = footprint() - before
    assert all(growth <= [512, 10, 0]), growth


def check_memory() -> None:
    random = np.random.default_rng(0)
    values = random.standard_normal(32 * 48 * 8, np.float32)
    session = cinter.InferenceSession(ATTENTION)

    def call_with_random_shape() -> None:
        batch, length = random.integers(1, [33, 49])
        session.run(None, {"x": values[: batch * length * 8].reshape(batch, length, 8)})

    assert_flat(call_with_random_shape, 100_000)
    assert session.compilations == 1
    feed = {"features": values[:32].reshape(2, 16)}
    assert_flat(lambda: cinter.InferenceSession(CLASSIFIER).run(None, feed), 1000)


def test_memory_is_flat_over_calls_and_over_models() -> None:
    in_new_process(check_memory)
