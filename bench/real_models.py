"""Checks real models against ONNX Runtime, and times both. docs/models.md has the method.

    python bench/real_models.py [PATTERN...] [--threads=2] [--seconds=1]

It prints a Markdown table, and fails if a model is refused, wrong or slower than ONNX Runtime.
"""

import argparse
import fnmatch
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import real_models_files as files
import real_models_jobs as jobs
from engines import TOLERANCE
from versus import Job, Outcome, built_cinter, compare, error_of, one_call


def minilm() -> Path:
    return files.from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def optimized_minilm() -> Path:
    return files.by_transformer_optimizer("all-MiniLM-L6-v2", minilm())


def resnet18() -> Job:
    return one_call(files.timm_classifier("resnet18.a1_in1k"), {"x": jobs.noise(3, 3, 224, 224)})


def piper() -> Job:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    fetch = partial(files.from_hub, "rhasspy/piper-voices")
    return jobs.speak_with_piper(fetch(voice), fetch(f"{voice}.json"))


def kokoro() -> Path:
    return files.from_hub("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")


def kokoro_in_parts() -> Job:
    """Cut before the sine of a large phase and the angle of a spectrum, which magnify rounding."""
    generator = "/decoder/decoder/generator"
    seams = [f"{generator}/m_source/l_sin_gen/Resize_1_output_0", f"{generator}/STFT_output_0"]
    return one_call(*files.cut_open("Kokoro-82M", kokoro(), jobs.kokoro_feeds(), seams))


def silero_vad() -> Job:
    return jobs.detect_speech(files.from_package("silero-vad", "silero_vad/data/silero_vad.onnx"))


def rapidocr(name: str, height: int, width: int, batch: int) -> Job:
    model = files.from_package("rapidocr", f"rapidocr/models/{name}.onnx")
    return one_call(model, {"x": jobs.drawn_text(height, width, batch)})


def distilgpt2(exporter: str) -> Job:
    folder = files.by_optimum("distilbert/distilgpt2", "text-generation-with-past", exporter)
    return jobs.generate(folder / "model.onnx", prompt_length=64)


def smollm2(prompt_length: int) -> Job:
    model = files.by_genai_builder("HuggingFaceTB/SmolLM2-135M-Instruct")
    return jobs.generate(model, prompt_length)


def t5(exporter: str, merged: bool = False) -> Job:
    folder = files.by_optimum("google-t5/t5-small", "text2text-generation-with-past", exporter)
    return jobs.translate(folder, jobs.tokens(1, 64), start=0, merged=merged)


def whisper(exporter: str, merged: bool = False) -> Job:
    task = "automatic-speech-recognition-with-past"
    folder = files.by_optimum("openai/whisper-tiny", task, exporter)
    spectrogram = {"input_features": jobs.noise(1, 80, 3000) / 2}
    return jobs.translate(folder, spectrogram, start=50258, merged=merged)


def detr(exporter: str) -> Job:
    folder = files.by_optimum("facebook/detr-resnet-50", "object-detection", exporter)
    return jobs.detect_objects(folder / "model.onnx")


MODELS: dict[str, Callable[[], Job]] = {
    "minilm": lambda: jobs.embed(minilm(), 1, 128),
    "minilm.optimized": lambda: jobs.embed(optimized_minilm(), 1, 128),
    "resnet18": resnet18,
    "piper": piper,
    "kokoro": lambda: one_call(kokoro(), jobs.kokoro_feeds()),
    "silero_vad": silero_vad,
    "rapidocr.det": partial(rapidocr, "PP-OCRv6_det_small", 736, 736, batch=1),
    "rapidocr.cls": partial(rapidocr, "ch_ppocr_mobile_v2.0_cls_mobile", 48, 192, batch=6),
    "rapidocr.rec": partial(rapidocr, "PP-OCRv6_rec_small", 48, 320, batch=6),
    "smollm2": partial(smollm2, prompt_length=64),
    "smollm2.long": partial(smollm2, prompt_length=960),
    **{
        f"{model.__name__}.{exporter}": partial(model, exporter)
        for model in (distilgpt2, t5, whisper, detr)
        for exporter in ("torchscript", "dynamo")
    },
    "t5.merged": partial(t5, "torchscript", merged=True),
    "whisper.merged": partial(whisper, "torchscript", merged=True),
}

# Where no two engines agree on a whole model, another job gives its error.
CHECKED_BY = {"kokoro": kokoro_in_parts}

HEADER = """\
| Model | Error | cinter, ms | ONNX Runtime, ms | Speed-up | First result, s | ONNX Runtime's, s |
|---|--:|--:|--:|--:|--:|--:|"""


def row(name: str, outcome: Outcome) -> str:
    return (
        f"| `{name}` | {outcome.error:.0e} | {outcome.cinter_ms:.4g} | {outcome.ort_ms:.4g} "
        f"| {outcome.speedup:.2f} | {outcome.cinter_first_ms / 1e3:.1f} "
        f"| {outcome.ort_first_ms / 1e3:.1f} |"
    )


def check(name: str, threads: int, seconds: float) -> bool:
    job = MODELS[name]()
    try:
        outcome = compare(job, threads, seconds)
        if name in CHECKED_BY:
            outcome = replace(outcome, error=error_of(CHECKED_BY[name](), threads))
    except built_cinter().Error as error:
        print(f"| `{name}` | {error} |", flush=True)
        return False
    print(row(name, outcome), flush=True)
    return outcome.error <= TOLERANCE and outcome.speedup >= 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], help=", ".join(MODELS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=1, help="for each engine and model")
    args = parser.parse_args()
    names = [name for name in MODELS if any(fnmatch.fnmatch(name, p) for p in args.patterns)]
    if not names:
        parser.error(f"no model matches; they are {', '.join(MODELS)}")
    print(HEADER)
    if failed := [name for name in names if not check(name, args.threads, args.seconds)]:
        sys.exit(f"refused, wrong or slower: {', '.join(failed)}")


if __name__ == "__main__":
    main()
