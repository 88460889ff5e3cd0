"""The batch embedding job, on a local Ray cluster of two workers."""

import os
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pyarrow.parquet
import pytest
from harness import BIN, ROOT, execute
from huggingface_hub import constants, hf_hub_download
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS = [f"Sentence {i} is {'very ' * (i % 23)}long." for i in range(128)]

# Runs the example, and then prints how many of its workers the cluster had.
DRIVER = """
import runpy, sys, ray
ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=400 << 20)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
actors = ray._private.state.actors().values()
print(sum("Embedder" in actor["ActorClassName"] for actor in actors))
"""


def keep_ray_on_this_machine(home: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # With this it binds the loopback address, and does not look for its route to the internet.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    # Without this file it asks the clouds' metadata servers where it is, even with statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", os.fspath(home))
    monkeypatch.setenv("HF_HUB_CACHE", constants.HF_HUB_CACHE)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def test_two_workers_embed_as_onnx_runtime_does(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    reference = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    (texts := tmp_path / "texts").mkdir()
    for part in range(4):
        (texts / f"{part}.txt").write_text("\n".join(TEXTS[part::4]))

    keep_ray_on_this_machine(tmp_path, monkeypatch)
    monkeypatch.setenv("PYTHONPATH", os.fspath(BIN.parent / "python"))
    example = ROOT / "examples/embed_with_ray.py"
    job = [sys.executable, "-c", DRIVER, example, texts, tmp_path / "embeddings"]
    printed = execute("timeout", "300", *job)  # Ray waits for ever for what it cannot schedule.
    assert printed.split()[-1] == "2"

    rows = pyarrow.parquet.read_table(tmp_path / "embeddings").to_pylist()
    assert sorted(row["text"] for row in rows) == sorted(TEXTS)
    for row in rows[::8]:
        ids = np.array([tokenizer.encode(row["text"], padding=None).ids])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = reference.run(None, feed)[0][0].mean(axis=0)
        np.testing.assert_allclose(row["embedding"], mean / np.linalg.norm(mean), atol=1e-5)
