"""Times models whose pictures and signals may have any size, beside ONNX Runtime.

    python bench/free_sizes.py [--threads=2] [--seconds=1]

Needs torchvision, timm and transformers. The weights are random. Each job is two calls, of other
sizes than the export saw.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from real_models import HEADER, row
from real_models_files import cached
from real_models_jobs import noise
from torchvision.models import detection
from versus import Job, compare

Shape = tuple[int, ...]
Forward = Callable[[Any, torch.Tensor], torch.Tensor]


class Wrapped(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, forward: Forward) -> None:
        super().__init__()
        self.model, self.apply_to = model, forward

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.apply_to(self.model, x)


def job_of(name: str, build: Callable[[], Any], forward: Forward, shapes: list[Shape]) -> Job:
    """Exports at the first shape, with the axes free in which the shapes differ."""

    def write(folder: Path) -> None:
        torch.manual_seed(0)
        free = [axis for axis, sizes in enumerate(zip(*shapes, strict=True)) if len(set(sizes)) > 1]
        torch.onnx.export(
            Wrapped(build(), forward).eval(),
            (torch.rand(shapes[0]),),
            folder / "model.onnx",
            dynamo=False,
            input_names=["x"],
            dynamic_axes={"x": {axis: f"size{axis}" for axis in free}},
        )

    model = cached(f"{name}.free", write) / "model.onnx"
    feeds = [{"x": noise(*shape) % 1} for shape in shapes[1:]]
    return lambda open_model: [open_model(model).run(None, feed)[0] for feed in feeds]


def detector(make: Callable[..., Any], **options: float) -> tuple[Callable[[], Any], Forward]:
    """It gives the scores alone, since boxes whose scores nearly tie may come in either order."""

    def build() -> torch.nn.Module:
        model = make(weights=None, weights_backbone=None, num_classes=11, **options)
        # Without the statistics of some picture, random layers would let every activation vanish.
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1
        model.backbone(torch.randn(2, 3, 240, 320))
        return model

    return build, lambda model, x: model([x])[0]["scores"]


def from_config(config: Any) -> tuple[Callable[[], Any], Forward]:  # noqa: ANN401
    return lambda: transformers.AutoModel.from_config(config), lambda model, x: model(x)[0]


def from_timm(name: str) -> tuple[Callable[[], Any], Forward]:
    return lambda: timm.create_model(name), lambda model, x: model(x)


PHOTOS: list[Shape] = [(3, 240, 320), (3, 300, 200), (3, 211, 333)]
BATCHES: list[Shape] = [(2, 3, 256, 256), (1, 3, 224, 224), (1, 3, 320, 416)]
SOUNDS: list[Shape] = [(1, 16000), (1, 24000), (1, 48000)]

MODELS = {
    "ssdlite": (detector(detection.ssdlite320_mobilenet_v3_large), PHOTOS),
    "faster_rcnn": (detector(detection.fasterrcnn_mobilenet_v3_large_320_fpn), PHOTOS),
    "fcos": (
        detector(detection.fcos_resnet50_fpn, min_size=256, max_size=320, score_thresh=0.05),
        PHOTOS,
    ),
    "resnet50": (from_timm("resnet50"), BATCHES),
    "poolformer": (from_timm("poolformer_s12"), BATCHES),
    "segformer": (from_config(transformers.SegformerConfig()), BATCHES),
    "wav2vec2": (from_config(transformers.Wav2Vec2Config()), SOUNDS),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=1, help="for each engine and model")
    args = parser.parse_args()
    jobs = {name: job_of(name, *model, shapes) for name, (model, shapes) in MODELS.items()}
    print(HEADER)
    for name, job in jobs.items():
        print(row(name, compare(job, args.threads, args.seconds)), flush=True)


if __name__ == "__main__":
    main()
