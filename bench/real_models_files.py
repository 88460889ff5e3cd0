"""Fetches or exports the files of the real models, once, into a cache."""

import inspect
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.metadata import distribution
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnx
from engines import CACHE
from huggingface_hub import hf_hub_download
from versus import Feeds


def from_hub(repository: str, file: str) -> Path:
    return Path(hf_hub_download(repository, file))


def from_package(package: str, file: str) -> Path:
    return Path(str(distribution(package).locate_file(file)))


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """A folder that `write` has filled. An export that fails leaves nothing behind."""
    folder = CACHE / "real" / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (unfinished := Path(scratch) / name).mkdir()
            write(unfinished)
            unfinished.rename(folder)
    return folder


def export_by_dynamo(
    export: Callable[..., object],
    model: Any,  # noqa: ANN401
    arguments: tuple[dict[str, Any]],
    f: str,
    input_names: list[str],
    output_names: list[str],
    dynamic_axes: dict[str, dict[int, str]],
    **_: object,
) -> None:
    """Takes what Optimum gives the TorchScript exporter, and gives it to the torch.export one."""
    import torch
    from torch.utils import _pytree as tree

    (given,) = arguments
    # Optimum names the inputs in the order of forward's parameters.
    order = inspect.signature(model.forward).parameters
    example = {key: given[key] for key in order if key in given}

    class Flat(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
            remaining = iter(inputs)
            nested = tree.tree_map_only(torch.Tensor, lambda _: next(remaining), example)
            return tree.tree_leaves(self.model(**nested))

    axes = [dict.fromkeys(dynamic_axes[name], torch.export.Dim.AUTO) for name in input_names]
    export(
        Flat().eval(),
        tuple(x for x in tree.tree_leaves(example) if x is not None),
        f,
        input_names=input_names,
        output_names=output_names,
        dynamic_shapes=(tuple(axes),),
        external_data=False,
        verbose=False,
    )


def forget_output_shapes(file: Path) -> None:
    """Optimum fixes the sizes whose names it does not know, and ONNX Runtime then trusts them."""
    model = onnx.load(file)
    for port in model.graph.output:
        port.type.tensor_type.ClearField("shape")
    onnx.save(model, file)


def by_optimum(repository: str, task: str, exporter: str = "torchscript") -> Path:
    """The folder that Optimum writes. Only with TorchScript does it merge the decoders."""

    def write(folder: Path) -> None:
        import torch
        from optimum.exporters.onnx import main_export

        dynamo = exporter == "dynamo"
        export = partial(export_by_dynamo, torch.onnx.export) if dynamo else torch.onnx.export
        with mock.patch.object(torch.onnx, "export", export):
            main_export(repository, folder, task, no_post_process=dynamo, do_validation=False)
        for file in folder.glob("*.onnx") if dynamo else []:
            forget_output_shapes(file)

    return cached(f"{repository.split('/')[1]}.{exporter}", write)


def by_genai_builder(repository: str) -> Path:
    def write(folder: Path) -> None:
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
        options = ["-m", repository, "-p", "fp32", "-e", "cpu", "--extra_options", "hf_token=false"]
        subprocess.run([*builder, "-o", folder, "-c", folder.parent, *options], check=True)

    return cached(f"{repository.split('/')[1]}.genai", write) / "model.onnx"


def by_transformer_optimizer(name: str, bert: Path) -> Path:
    def write(folder: Path) -> None:
        from onnxruntime.transformers.optimizer import optimize_model

        optimize_model(str(bert)).save_model_to_file(str(folder / "model.onnx"))

    return cached(f"{name}.optimized", write) / "model.onnx"


def cut_open(name: str, whole: Path, feeds: Feeds, seams: list[str]) -> tuple[Path, Feeds]:
    """A copy of a model in which each seam is an output, and its readers take a new input instead.

    The feeds come back with ONNX Runtime's values for those inputs, so no error crosses a seam.
    """

    def write(folder: Path) -> None:
        import onnxruntime

        model = onnx.load(whole)
        model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, seams))
        values = onnxruntime.InferenceSession(model.SerializeToString()).run(seams, feeds)
        inputs = {seam: f"seam_{i}" for i, seam in enumerate(seams)}
        for node in model.graph.node:
            node.input[:] = [inputs.get(operand, operand) for operand in node.input]
        for port, x in zip(inputs.values(), values, strict=True):
            dtype = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
            model.graph.input.append(onnx.helper.make_tensor_value_info(port, dtype, x.shape))
        onnx.save(model, folder / "model.onnx")
        np.savez(folder / "seams.npz", **dict(zip(inputs.values(), values, strict=True)))

    folder = cached(f"{name}.cut", write)
    return folder / "model.onnx", feeds | dict(np.load(folder / "seams.npz"))


def timm_classifier(name: str) -> Path:
    def write(folder: Path) -> None:
        import timm
        import torch

        torch.onnx.export(
            timm.create_model(name, pretrained=True).eval(),
            (torch.randn(2, 3, 224, 224),),
            folder / "model.onnx",
            input_names=["x"],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )

    return cached(name, write) / "model.onnx"
