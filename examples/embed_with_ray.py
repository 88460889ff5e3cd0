"""Embeds each line of some text files with MiniLM, on the workers of a Ray cluster.

    pip install "ray[data]" huggingface_hub "tokenizers>=1"
    python examples/embed_with_ray.py TEXTS EMBEDDINGS --workers 2

TEXTS is a file or a folder, and EMBEDDINGS a folder that gets Parquet files with the columns `text`
and `embedding`. It uses the cluster that RAY_ADDRESS names, and else starts one on this machine.
"""

import argparse
from pathlib import Path

import cinter
import numpy as np
import ray
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer, Truncation

MODEL = "Xenova/all-MiniLM-L6-v2"
Batch = dict[str, np.ndarray]


class Embedder:
    """Each worker makes one, from a pickled session, and keeps it for all of its batches."""

    def __init__(self, session: cinter.InferenceSession, tokenizer: Tokenizer) -> None:
        self.session = session
        self.tokenizer = tokenizer.compile()

    def __call__(self, batch: Batch) -> Batch:
        # Each batch is padded only to its longest text, since a new length compiles nothing.
        encodings = self.tokenizer.encode_batch(
            list(batch["text"]), padding=Padding(), truncation=Truncation(256)
        )
        ids = np.array([encoding.ids for encoding in encodings])
        mask = np.array([encoding.attention_mask for encoding in encodings])
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        (hidden,) = self.session.run(None, feed)
        total = hidden.sum(axis=1, where=mask[..., None] == 1)
        return batch | {"embedding": total / np.linalg.norm(total, axis=1, keepdims=True)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("texts")
    parser.add_argument("embeddings")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="of each worker")
    args = parser.parse_args()

    # A session that is made from bytes pickles with them, so the workers need not see the file.
    model = Path(hf_hub_download(MODEL, "onnx/model.onnx")).read_bytes()
    options = cinter.SessionOptions(intra_op_num_threads=args.threads)
    session = cinter.InferenceSession(model, options)
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))

    # The workers may hold every processor, so reading comes before them and writing asks for none.
    texts = ray.data.read_text(args.texts).materialize()
    embeddings = texts.map_batches(
        Embedder,
        fn_constructor_args=(session, tokenizer),
        compute=ray.data.ActorPoolStrategy(size=args.workers),
        num_cpus=args.threads,
        batch_size=32,
    )
    embeddings.write_parquet(args.embeddings, ray_remote_args={"num_cpus": 0})


if __name__ == "__main__":
    main()
