"""What a user does with each kind of real model, as a job for `versus.compare`."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from versus import Feeds, Job, Open, one_call

_SENTENCE = "The quick brown fox jumps over the lazy dog"
_PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."  # noqa: RUF001
_NEW_TOKENS = 32


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def tokens(batch: int, length: int, vocabulary: int = 30000) -> Feeds:
    ids = np.random.default_rng(0).integers(1, vocabulary, (batch, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)}


def embed(model: Path, batch: int, length: int) -> Job:
    feeds = tokens(batch, length)
    return one_call(model, feeds | {"token_type_ids": np.zeros_like(feeds["input_ids"])})


def drawn_text(height: int, width: int, batch: int = 1) -> np.ndarray:
    """Lines of text, 48 pixels apart, as [batch, 3, height, width] in [-1, 1]."""
    image = Image.new("RGB", (width, height), "white")
    for top in range(4, height, 48):
        ImageDraw.Draw(image).text((4, top), _SENTENCE, "black", ImageFont.load_default(32))
    planes = np.asarray(image, np.float32).transpose(2, 0, 1) / 127.5 - 1
    return np.ascontiguousarray([planes] * batch)


def detect_objects(model: Path) -> Job:
    feeds = {"pixel_values": drawn_text(480, 640), "pixel_mask": np.ones((1, 64, 64), np.int64)}
    return lambda open_model: list(_run(open_model(model), feeds).values())


def detect_speech(model: Path) -> Job:
    """One second of a rising hum, in chunks of 32 ms that carry a state."""
    time = np.arange(32 * 576, dtype=np.float32).reshape(32, 1, 576) / 16000
    chunks = np.sin(900 * time * (1 + time)) ** 5 / 3 + noise(*time.shape) / 100

    def job(open_model: Open) -> list[np.ndarray]:
        state, rate, chances = np.zeros((2, 1, 128), np.float32), np.array(16000), []
        for chunk in chunks:
            chance, state = open_model(model).run(
                None, {"input": chunk, "state": state, "sr": rate}
            )
            chances.append(chance)
        return [np.concatenate(chances), state]

    return job


def speak_with_piper(model: Path, config: Path) -> Job:
    id_of = json.loads(config.read_text())["phoneme_id_map"]
    ids = [id_of[symbol][0] for symbol in "_".join(f"^{_PHONEMES}$")]
    no_noise = np.array([0, 1, 0], np.float32)
    feeds = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": no_noise}
    return one_call(model, feeds)


def kokoro_feeds() -> Feeds:
    ids = np.pad(tokens(1, 24, vocabulary=150)["input_ids"], ((0, 0), (1, 1)))
    return {"input_ids": ids, "style": noise(1, 256) / 10, "speed": np.ones(1, np.float32)}


def _run(session: Any, offered: Feeds) -> Feeds:  # noqa: ANN401
    """Gives a model those of the values that it takes. Returns its outputs by name."""
    outputs = session.run(None, {port.name: offered[port.name] for port in session.get_inputs()})
    return {port.name: x for port, x in zip(session.get_outputs(), outputs, strict=True)}


def _empty_cache(session: Any, head_size: int) -> Feeds:  # noqa: ANN401
    return {
        port.name: np.zeros((1, port.shape[1], 0, head_size), np.float32)
        for port in session.get_inputs()
        if port.name.startswith("past_key_values")
    }


def _keep_cache(outputs: Feeds, values: Feeds) -> None:
    """After its first step, a merged decoder gives empty tensors for the encoder's part."""
    for name, cache in outputs.items():
        if name.startswith("present") and cache.size:
            values[name.replace("present", "past_key_values")] = cache


def generate(model: Path, prompt_length: int, head_size: int = 64) -> Job:
    """Reads a prompt and picks tokens greedily. Its results are the logits of each choice."""

    def job(open_model: Open) -> list[np.ndarray]:
        session, logits = open_model(model), []
        values = tokens(1, prompt_length) | _empty_cache(session, head_size)
        for length in range(prompt_length, prompt_length + _NEW_TOKENS):
            values["attention_mask"] = np.ones((1, length), np.int64)
            values["position_ids"] = np.arange(length - values["input_ids"].size, length)[None]
            outputs = _run(session, values)
            _keep_cache(outputs, values)
            logits.append(outputs["logits"][:, -1:])
            values["input_ids"] = logits[-1].argmax(-1)
        return logits

    return job


def translate(folder: Path, source: Feeds, start: int, merged: bool, head_size: int = 64) -> Job:
    """Runs Optimum's encoder, and then generates with its one merged decoder or its two others."""
    first = folder / ("decoder_model_merged.onnx" if merged else "decoder_model.onnx")
    later = first if merged else folder / "decoder_with_past_model.onnx"

    def job(open_model: Open) -> list[np.ndarray]:
        (encoded,) = _run(open_model(folder / "encoder_model.onnx"), source).values()
        values = _empty_cache(open_model(first), head_size) | {
            "input_ids": np.array([[start]]),
            "encoder_hidden_states": encoded,
            "encoder_attention_mask": np.ones(encoded.shape[:2], np.int64),
        }
        results = [encoded]
        for step in range(_NEW_TOKENS):
            values["use_cache_branch"] = np.array([step > 0])
            values["cache_position"] = np.array([step])
            outputs = _run(open_model(later if step else first), values)
            _keep_cache(outputs, values)
            results.append(outputs["logits"])
            values["input_ids"] = results[-1].argmax(-1)
        return results

    return job
