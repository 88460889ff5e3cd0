"""Exports a workload, and times one engine on it. Each peer runs in a process of its own."""

from __future__ import annotations

import argparse
import copy
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from workloads import Workload

# ONNX Runtime and OpenVINO would report their use to their makers. OpenVINO does not in CI.
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "CI": "true"}

CACHE = Path(os.environ.get("CINTER_BENCH_CACHE", Path.home() / ".cache/cinter-bench"))
# Relative L2 error against the float64 result. A less exact peer is still a peer to beat.
TOLERANCE, PEER_TOLERANCE = 1e-4, 1e-2


def build(args: argparse.Namespace, name: str) -> Workload:
    import torch

    torch.manual_seed(0)
    workload = importlib.import_module(args.workloads).SUITES[args.suite][name]()
    workload.module.eval().requires_grad_(False)
    return workload


def export(args: argparse.Namespace, name: str) -> None:
    """Writes model.onnx, inputs/ and the float64 results in expected/."""
    workload, folder = build(args, name), CACHE / name
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    workload.export(folder / "model.onnx")
    for key, x in workload.inputs.items():
        np.save(folder / "inputs" / f"{key}.npy", x.numpy())
    wide = (x.double() if x.is_floating_point() else x for x in workload.inputs.values())
    results = copy.deepcopy(workload.module).double()(*wide)
    np.savez(
        folder / "expected.npz",
        *(r.numpy() for r in (results if isinstance(results, tuple) else [results])),
    )


def count_work(args: argparse.Namespace, name: str) -> list[int]:
    """Bytes read, bytes written and floating-point operations, at the least."""
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils.flop_counter import FlopCounterMode

    workload = build(args, name)
    read_whole: set[int] = set()

    class Reads(TorchDispatchMode):
        def __torch_dispatch__(
            self, op: Callable, _: object, operands: tuple = (), options: dict | None = None
        ) -> object:
            if op not in (torch.ops.aten.embedding.default, torch.ops.aten.index.Tensor):
                read_whole.update(x.data_ptr() for x in operands if isinstance(x, torch.Tensor))
            return op(*operands, **(options or {}))

    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as flops, Reads():
        results = workload.module(*workload.inputs.values())
    read = [
        *workload.inputs.values(),
        *(w for w in workload.module.parameters() if w.data_ptr() in read_whole),
    ]
    written = results if isinstance(results, tuple) else [results]
    return [sum(x.nbytes for x in read), sum(y.nbytes for y in written), flops.get_total_flops()]


def limit_ms(args: argparse.Namespace, name: str) -> float:
    probe, work = CACHE / "limit", CACHE / name / "work.txt"
    if not work.exists():
        work.write_text(in_child("count", name).splitlines()[-1])
    output_of(
        [
            "g++",
            "-O2",
            "-march=native",
            "-fopenmp",
            str(Path(__file__).with_name("limit.cc")),
            "-o",
            str(probe),
        ]
    )
    return float(
        output_of([str(probe), *map(str, json.loads(work.read_text())), str(args.threads)])
    )


def load_inputs(name: str) -> dict[str, np.ndarray]:
    return {file.stem: np.load(file) for file in (CACHE / name / "inputs").iterdir()}


def relative_error(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    """The worst pair's relative L2 error. It is infinite for a NaN or a wrong shape."""
    if [a.shape for a in actual] != [e.shape for e in expected]:
        return float("inf")
    errors = [
        np.linalg.norm(a.astype(float) - e) / max(float(np.linalg.norm(e.astype(float))), 1e-30)
        for a, e in zip(actual, expected, strict=True)
    ]
    return float(np.nan_to_num(np.max(errors), nan=np.inf))


def error(name: str, outputs: list[np.ndarray]) -> float:
    return relative_error(outputs, list(np.load(CACHE / name / "expected.npz").values()))


Runner = Callable[[], list]


def ort(args: argparse.Namespace, name: str) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(
        CACHE / name / "model.onnx", options, ["CPUExecutionProvider"]
    )
    inputs, binding = load_inputs(name), session.io_binding()
    outputs = session.run(None, inputs)
    for key, x in inputs.items():
        binding.bind_cpu_input(key, x)
    for port, y in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_output(port.name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)

    def run(_keep_alive: object = inputs) -> list:
        session.run_with_iobinding(binding)
        return outputs

    return run


def openvino(args: argparse.Namespace, name: str) -> Runner:
    import openvino as ov

    config = {
        "INFERENCE_NUM_THREADS": args.threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = (
        ov.Core()
        .compile_model(str(CACHE / name / "model.onnx"), "CPU", config)
        .create_infer_request()
    )
    request.infer(load_inputs(name))
    outputs = [tensor.data for tensor in request.output_tensors]
    return lambda: (request.infer(share_outputs=True), outputs)[1]


def inductor(args: argparse.Namespace, name: str) -> Runner:
    os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = (
        "1"  # Where its self-test fails, it silently emits scalar code.
    )
    import torch
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if not pick_vec_isa():
        raise RuntimeError(
            "torch.compile found no vector instructions, so its time would mean nothing"
        )
    torch.set_num_threads(args.threads)
    torch.set_grad_enabled(False)
    workload = build(args, name)
    compiled = torch.compile(workload.module, options={"freezing": True, "cpp_wrapper": True})
    inputs = list(workload.inputs.values())
    return lambda: list(r) if isinstance(r := compiled(*inputs), tuple) else [r]


PEERS = {"ort": ort, "openvino": openvino, "inductor": inductor}


def time_peer(args: argparse.Namespace, peer: str, name: str) -> dict[str, float]:
    start = time.perf_counter()
    run = PEERS[peer](args, name)
    outputs = [np.asarray(o).copy() for o in run()]
    ready_ms = (time.perf_counter() - start) * 1e3
    times: list[float] = []
    deadline = time.perf_counter() + args.seconds
    while len(times) < 8 or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append((time.perf_counter() - start) * 1e3)
    return {
        "median_ms": statistics.median(times[3:]),
        "compile_ms": ready_ms,
        "error": error(name, outputs),
    }


def time_cinter(args: argparse.Namespace, name: str) -> dict[str, float]:
    model = [
        str(CACHE / name / "model.onnx"),
        f"--threads={args.threads}",
        *(f"{file.stem}={file}" for file in (CACHE / name / "inputs").iterdir()),
    ]
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as folder:
        os.environ["CINTER_CACHE_DIR"] = cache  # Empty, so that compile_ms is a cold start.
        result = json.loads(
            output_of([args.cinter, "bench", *model, f"--seconds={args.seconds}", "--json"])
        )
        output_of([args.cinter, "run", *model, f"--output-dir={folder}"])
        outputs = [
            np.load(f"{folder}/output_{i}.npy") for i in range(len(list(Path(folder).iterdir())))
        ]
    return {**result, "error": error(name, outputs)}


def output_of(command: list[str]) -> str:
    # glibc would otherwise unmap each large result and charge a peer for faulting it back in.
    tuned = (
        {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}
        if command[0] == sys.executable
        else {}
    )
    return subprocess.run(
        command, check=True, capture_output=True, text=True, env=os.environ | tuned
    ).stdout


def in_child(job: str, name: str) -> str:
    return output_of([sys.executable, *sys.argv, "--child", job, name])
