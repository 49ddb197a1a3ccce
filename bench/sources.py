"""Make the data sets that come from Debian's packages."""

import gzip
from pathlib import Path

import numpy as np

WORDNET, FASHION = Path("/usr/share/wordnet"), Path("/usr/share/datasets/fashion-mnist")
MODEL = "Xenova/all-MiniLM-L6-v2"
_BATCH = 128


class Unavailable(Exception):
    """A run cannot be made on this machine; the message says what is missing."""


def _installed(folder: Path, package: str) -> Path:
    if not folder.is_dir():
        raise Unavailable(f"needs Debian's package {package}")
    return folder


def definitions() -> list[str]:
    """WordNet's definitions, without their examples. Indented lines are its licence."""
    folder = _installed(WORDNET, "wordnet-base")
    files = (folder / f"data.{part}" for part in ("noun", "verb", "adj", "adv"))
    lines = (line for file in files for line in file.read_text("utf-8").splitlines())
    return [line.split("|", 1)[1].split(";")[0].strip() for line in lines if line[0] != " "]


def embed(texts: list[str]) -> np.ndarray:
    """The mean of each text's tokens, at unit length."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    model = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    tokens = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
    lengths, out = np.array(list(map(len, tokens))), np.empty((len(texts), 384), np.float32)
    for length in np.unique(lengths):  # Texts of one length need no padding.
        rows = np.flatnonzero(lengths == length)
        for batch in np.split(rows, range(_BATCH, len(rows), _BATCH)):
            ids = np.array([tokens[row] for row in batch])
            given = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
            out[batch] = model.run(None, given)[0].mean(axis=1)
    return out / np.linalg.norm(out, axis=1, keepdims=True)


def fashion_pixels() -> np.ndarray:
    folder = _installed(FASHION, "dataset-fashion-mnist")
    files = (folder / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
    pixels = (np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8)[16:] for file in files)
    return np.concatenate(list(pixels)).reshape(-1, 28 * 28)


def principal_components(points: np.ndarray, count: int) -> np.ndarray:
    centred = points - points.mean(axis=0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :count]
