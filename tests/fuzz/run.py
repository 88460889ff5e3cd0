"""Writes seeds for a fuzzer, and runs it for some minutes of CPU time. See docs/model-files.md."""

import argparse
import contextlib
import itertools
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper

sys.path.append(str(Path(__file__).parents[1] / "end_to_end"))
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # The harness imports ONNX Runtime.

from harness import ROOT, cinter
from random_graph import RandomGraph

MAX_BYTES = 4000  # Longer inputs make the search much slower.

STRUCTURED_MODEL = """
    <ir_version: 10, opset_import: ["" : 21, "local" : 1]>
    structured (float[n, 4] x, bool flag, int64 count) => (float[n, 4] y, int64[2, m] where) {
        a = local.Scaled <gain = 2.0> (x)
        b = If(flag) <then_branch = t () => (float[n, 4] p) { p = Neg(a) },
                      else_branch = e () => (float[n, 4] q) { q = Relu(x) }>
        c = Loop(count, flag, b) <body = l (int64 i, bool on, float[n, 4] v)
                                  => (bool on, float[n, 4] w) { w = Add(v, a) }>
        s, y = Scan(c, c) <num_scan_inputs = 1, body = r (float[n, 4] h, float[4] row)
                           => (float[n, 4] g, float[4] row) { g = Mul(h, row) }>
        where = NonZero(s)
    }
    <domain: "local", opset_import: ["" : 21]>
    Scaled <gain> (x) => (y) { y = LeakyRelu <alpha: float = @gain> (x) }"""

# Small enough for its script to be a seed.
COUNTING_MODEL = """
    <ir_version: 10, opset_import: ["" : 21]>
    counting (float[n] x) => (int64 y) { parts = SplitToSequence(x)  y = SequenceLength(parts) }"""


def one_node(schema: onnx.defs.OpSchema, rank: int, everything: bool) -> onnx.ModelProto:
    """A guess at a use of the operator, with its optional parts or without."""
    allowed = {rule.type_param_str: rule.allowed_type_strs for rule in schema.type_constraints}
    graph = helper.make_graph([], "g", [], [])
    node = graph.node.add(op_type=schema.name)
    for port in schema.inputs:
        if port.option.name == "Optional" and not everything:
            break
        node.input.append(name := f"x{len(node.input)}")
        types = allowed.get(port.type_str, [port.type_str])
        dtype = next((t for t in ("float", "int64", "uint8") if f"tensor({t})" in types), "bool")
        array = np.ones([2] * rank, dtype.replace("float", "float32"))
        if dtype == "int64":
            graph.initializer.append(numpy_helper.from_array(np.arange(rank), name))
        else:
            code = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(name, code, ["n", *array.shape[1:]]))
    guesses = {AttributeProto.INT: 1, AttributeProto.INTS: [1, 1], AttributeProto.FLOAT: 0.5}
    for name, attribute in schema.attributes.items():
        if attribute.default_value.name and everything:
            node.attribute.append(attribute.default_value)
        elif (attribute.required or everything) and int(attribute.type) in guesses:
            node.attribute.append(helper.make_attribute(name, guesses[int(attribute.type)]))
    node.output.extend(f"y{i}" for i in range(len(schema.outputs) if everything else 1))
    graph.output.extend(map(helper.make_empty_tensor_value_info, node.output))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", schema.since_version)])


def small_graphs(count: int) -> Iterator[bytes]:
    models = (RandomGraph(seed).model().SerializeToString() for seed in itertools.count())
    return itertools.islice((model for model in models if len(model) < 2000), count)


def onnx_seeds(_: Path) -> Iterator[bytes]:
    from operators_test import CASES

    yield from small_graphs(40)
    yield from (case.model().SerializeToString() for case in CASES)
    yield onnx.parser.parse_model(STRUCTURED_MODEL).SerializeToString()
    schemas = [schema for schema in onnx.defs.get_all_schemas() if not schema.domain]
    for use in itertools.product(schemas, (1, 2, 3, 4), (False, True)):
        yield one_node(*use).SerializeToString()
    for code in (1, 2, 7, 9, 10, 11, 13, 17, 22):
        yield helper.make_tensor("t", code, (2, 2), [0, 1, 1, 0]).SerializeToString()
    external = numpy_helper.from_array(np.ones(4), "t")
    onnx.external_data_helper.set_external_data(external, "weights", offset=3, length=32)
    yield external.SerializeToString()


def npy_seeds(folder: Path) -> Iterator[bytes]:
    forms = ["?", "i1", ">u2", "<f2", ">f4", "i8"], [(), (0,), (2, 3, 2)], "CF", (1, 2, 3)
    for dtype, shape, order, version in itertools.product(*forms):
        with (folder / "x.npy").open("wb") as file:
            np.lib.format.write_array(file, np.ones(shape, dtype, order), (version, 0))
        yield (folder / "x.npy").read_bytes()


def compiled(folder: Path, command: str, flag: str) -> Iterator[bytes]:
    """The files that a command writes for some small models."""
    counting = onnx.parser.parse_model(COUNTING_MODEL).SerializeToString()
    models = counting, *small_graphs(24)
    for model, arch in zip(models, itertools.cycle(("host", "host", "sm_90"))):
        (folder / "model.onnx").write_bytes(model)
        (out := folder / "out").mkdir()
        with contextlib.suppress(AssertionError):  # NVRTC may be missing, or a size unfit.
            cinter(command, folder / "model.onnx", f"--arch={arch}", flag.format(out))
        yield from (file.read_bytes() for file in out.iterdir() if file.suffix == ".cinn")
        shutil.rmtree(out)


def paddle_seeds(folder: Path) -> Iterator[bytes]:
    """Each operation of the tests' models, with its constant operands, and one with weights."""
    from paddle_test import CASES, Case, nn

    Case(lambda: nn.Linear(2, 3), [None, 2], []).export(folder)
    program, weights = folder / "inference.json", folder / "inference.pdiparams"
    yield program.read_bytes() + b"\n" + weights.read_bytes()
    for case in CASES.values():
        case.export(folder)
        whole = json.loads(program.read_text(), object_hook=without_extras)
        block = whole["program"]["regions"][0]["blocks"][0]
        ops = block["ops"]
        writers = {x["%"]: op for op in ops for x in ([op["O"]] if op["#"] == "p" else op["O"])}
        for op in (op for op in ops if op.get("I") and op["O"]):
            fetch = {"#": "1.fetch", "A": named("y"), "I": op["O"][:1], "O": op["O"][:1]}
            block["ops"] = [*paddle_operands(op, writers), op, fetch]
            yield json.dumps(whole, separators=(",", ":")).encode()


def named(name: str) -> list[dict]:
    return [{"N": "name", "AT": {"#": "0.a_str", "D": name}}]


def without_extras(entry: dict) -> dict:
    if isinstance(entry.get("A"), list) and entry["#"] != "p":
        entry["A"] = [a for a in entry["A"] if a["N"] not in ("struct_name", "place")]
    return {key: value for key, value in entry.items() if key != "OA"}


def paddle_operands(op: dict, writers: dict[int, dict]) -> Iterator[dict]:
    for number in dict.fromkeys(x["%"] for x in op["I"] if x["%"] in writers):
        writer = writers[number]
        if writer["#"] in ("0.combine", "1.full", "1.full_int_array"):
            yield from (*paddle_operands(writer, writers), writer)
        else:
            results = [writer["O"]] if writer["#"] == "p" else writer["O"]
            result = [x for x in results if x["%"] == number]
            yield {"#": "1.data", "A": named(f"x{number}"), "O": result}


SEEDS = {
    "paddle": paddle_seeds,
    "onnx": onnx_seeds,
    "npy": npy_seeds,
    "ir_text": lambda folder: compiled(folder, "explain", "--dump-dir={}"),
    "saved_program": lambda folder: compiled(folder, "compile", "--output={}/program.cinn"),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parser", choices=SEEDS)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--build", type=Path, default=ROOT / "build-fuzz")
    args = parser.parse_args()

    corpus = args.build / "corpus" / args.parser
    if not corpus.exists():
        with tempfile.TemporaryDirectory() as scratch:
            seeds = [seed for seed in SEEDS[args.parser](Path(scratch)) if len(seed) <= MAX_BYTES]
        corpus.mkdir(parents=True)
        for number, seed in enumerate(seeds):
            (corpus / f"seed_{number}").write_bytes(seed)

    seconds = round(args.minutes * 60)
    flags = [
        f"-max_len={MAX_BYTES}",
        "-timeout=900",
        "-print_funcs=0",
        f"-artifact_prefix={corpus}-",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        status = subprocess.call(
            [args.build / f"bin/{args.parser}_fuzzer", corpus, *flags],
            env={**os.environ, "TMPDIR": scratch},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1)),
        )
    return 0 if status == -signal.SIGXCPU else 1


if __name__ == "__main__":
    sys.exit(main())
