"""Makes quantised and float16 models with ONNX Runtime's tools, and compares cinter with it.

    python bench/quantized_models.py
    python bench/quantized_models.py --only 'minilm_*' '*_q4' --seconds 0.5

MiniLM is downloaded. The others start from the exports that `scoreboard.py models` leaves in its
cache, and so have random weights. Each model runs at a short and a long size: tokens, images in a
batch, or tokens in the key-value cache.
`error` is the relative L2 distance from ONNX Runtime's result, and `rounding` is that result's own
distance from the float32 model's. Where activations are rounded to 8 bits, a last bit can move one
by a whole step, and such steps spread. Then `error` has to stay below `rounding`.
Exits 1 where a result is wrong.
"""

import argparse
import fnmatch
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnx
from engines import CACHE, TOLERANCE, relative_error
from versus import Feeds, Job, compare, one_call, opener

# isort: split
import onnxruntime  # After engines, which turns its telemetry off.
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import (
    DefaultWeightOnlyQuantConfig,
    MatMulNBitsQuantizer,
)
from onnxruntime.transformers.float16 import convert_float_to_float16

FOLDER = CACHE / "quantized"


@dataclass
class Family:
    """A float32 model, and its inputs at a size."""

    load: Callable[[], onnx.ModelProto]
    feed: Callable[[np.random.Generator, int], Feeds]
    sizes: tuple[int, int]  # A short and a long one.
    recipes: str
    quantized_ops: list[str] | None = None  # By static quantisation, if not all that it knows.


def minilm() -> onnx.ModelProto:
    from huggingface_hub import hf_hub_download

    return onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def exported(name: str) -> onnx.ModelProto:
    model = onnx.load(CACHE / name / "model.onnx")
    del model.graph.value_info[:]
    return model


def classifier(name: str) -> onnx.ModelProto:
    """The exported model, for any batch size."""
    model = exported(name)
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    for node in model.graph.node:
        if node.op_type == "Reshape":
            node.CopyFrom(onnx.helper.make_node("Flatten", node.input[:1], node.output, node.name))
    return model


def decoder() -> onnx.ModelProto:
    """The exported model, with output weights of its own: the tools skip a shared table."""
    model = exported("llama_decode_step")
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in [n for n in model.graph.node if n.op_type == "Transpose" and n.input[0] in weights]:
        transposed = onnx.numpy_helper.to_array(weights[node.input[0]]).T
        model.graph.initializer.append(onnx.numpy_helper.from_array(transposed, node.output[0]))
        model.graph.node.remove(node)
    return model


def sentence(rng: np.random.Generator, tokens: int) -> Feeds:
    ids = rng.integers(1000, 20000, (1, tokens))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}


def images(rng: np.random.Generator, batch: int) -> Feeds:
    return {"image": rng.standard_normal((batch, 3, 224, 224), np.float32)}


def next_token(rng: np.random.Generator, past: int) -> Feeds:
    return {
        "input_ids": np.array([[1234]]),
        "attention_mask": np.ones((1, past + 1), np.int64),
        "position_ids": np.array([[past]]),
        **{f"past_{i}": rng.standard_normal((1, 3, past, 64), np.float32) for i in range(60)},
    }


VISION = "fp16 uint8 qdq_s8 qdq_u8 qlinear"
FAMILIES = {
    "minilm": Family(
        minilm,
        sentence,
        (16, 256),
        "fp16 int8 int8_fused uint8 qdq_u8 qlinear q4 q4f16 q4_level4 bnb4",
        ["MatMul"],
    ),
    "resnet18": Family(partial(classifier, "resnet18"), images, (1, 8), VISION),
    "mobilenet_v2": Family(partial(classifier, "mobilenet_v2"), images, (1, 8), VISION),
    "llama": Family(
        decoder, next_token, (16, 256), "fp16 int8 q4 q4f16 q4_zeros q4_level4 q4_qdq q8"
    ),
}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, family: Family) -> None:
        rng = np.random.default_rng(1)
        self.feeds: Iterator[Feeds] = (family.feed(rng, family.sizes[0]) for _ in range(4))

    def get_next(self) -> Feeds | None:
        return next(self.feeds, None)


def static(family: Family, path: Path, **options: object) -> None:
    quantization.quantize_static(
        family.load(), path, Samples(family), op_types_to_quantize=family.quantized_ops, **options
    )


def dynamic(family: Family, path: Path, **options: object) -> None:
    quantization.quantize_dynamic(family.load(), path, **options)


def dynamic_fused(family: Family, path: Path) -> None:
    """As ONNX Runtime's optimiser saves it, with DynamicQuantizeMatMul and MatMulIntegerToFloat."""
    dynamic(family, path, per_channel=True)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(path.read_bytes(), options)


def halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """With float16 inside, and float32 inputs and outputs."""
    return convert_float_to_float16(model, keep_io_types=True)


def float32(family: Family, path: Path) -> None:
    onnx.save(family.load(), path)


def float16(family: Family, path: Path) -> None:
    onnx.save(halved(family.load()), path)


def blocked(family: Family, path: Path, half: bool = False, **options: object) -> None:
    config = DefaultWeightOnlyQuantConfig(**{"block_size": 32, "is_symmetric": True, **options})
    quantizer = MatMulNBitsQuantizer(family.load(), config.bits, algo_config=config)
    quantizer.process()
    onnx.save(halved(quantizer.model.model) if half else quantizer.model.model, path)


def bnb4(family: Family, path: Path) -> None:
    quantizer = MatMulBnb4Quantizer(family.load(), MatMulBnb4Quantizer.NF4, block_size=64)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


UNSIGNED = {"activation_type": QuantType.QUInt8}
RECIPES: dict[str, Callable[[Family, Path], None]] = {
    "fp32": float32,
    "fp16": float16,
    "int8": partial(dynamic, per_channel=True),
    "int8_fused": dynamic_fused,
    "uint8": partial(dynamic, weight_type=QuantType.QUInt8),
    "qdq_s8": partial(static, per_channel=True),
    "qdq_u8": partial(static, **UNSIGNED),
    "qlinear": partial(static, quant_format=QuantFormat.QOperator, per_channel=True, **UNSIGNED),
    "q4": blocked,
    "q4f16": partial(blocked, half=True),
    "q4_zeros": partial(
        blocked, block_size=128, is_symmetric=False, op_types_to_quantize=("MatMul", "Gather")
    ),
    "q4_level4": partial(blocked, accuracy_level=4),
    "q4_qdq": partial(blocked, quant_format=QuantFormat.QDQ),
    "q8": partial(blocked, bits=8, block_size=64),
    "bnb4": bnb4,
}
# For the recipes in which neither engine rounds an activation to an integer. ONNX Runtime does so
# for q4_qdq.
TOLERANCES = dict.fromkeys(("q4", "q4_zeros", "q8", "bnb4"), TOLERANCE) | {
    "fp16": 2e-2,
    "q4f16": 2e-2,
}


def model_path(family: str, recipe: str) -> Path:
    """Makes the model if it is not there yet."""
    path = FOLDER / f"{family}_{recipe}.onnx"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        RECIPES[recipe](FAMILIES[family], path)
    return path


def job_of(family: str, recipe: str, size: int) -> Job:
    feeds = FAMILIES[family].feed(np.random.default_rng(0), size)
    return one_call(model_path(family, recipe), feeds)


@cache
def float32_results(family: str, size: int) -> Sequence[np.ndarray]:
    return job_of(family, "fp32", size)(opener(onnxruntime, 1))


def report(args: argparse.Namespace, family: str, recipe: str, size: int) -> bool:
    """Prints one row, and returns whether cinter's result is right."""
    job = job_of(family, recipe, size)
    outcome = compare(job, args.threads, args.seconds)
    rounding = relative_error(job(opener(onnxruntime, args.threads)), float32_results(family, size))
    is_right = outcome.error <= TOLERANCES.get(recipe, rounding)
    print(
        f"{family + '_' + recipe:22}{size:6}{outcome.cinter_ms:10.2f}{outcome.ort_ms:10.2f}"
        f"{outcome.speedup:10.2f}{outcome.error:10.0e}{rounding:10.0e}",
        "" if is_right else "WRONG",
        flush=True,
    )
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns of model names")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=1.0)
    args = parser.parse_args()
    logging.disable(logging.WARNING)  # The quantisers name each node that they leave alone.

    columns = "cinter ms", "ort ms", "speedup", "error", "rounding"
    print(f"{'size':>28}" + "".join(f"{column:>10}" for column in columns))
    results = [
        report(args, name, recipe, size)
        for name, family in FAMILIES.items()
        for recipe in family.recipes.split()
        if any(fnmatch.fnmatch(f"{name}_{recipe}", pattern) for pattern in args.only)
        for size in family.sizes
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
