"""Text to vectors: MiniLM for real use, a hashing embedder for offline use, or your own."""

import math
import os
import re
import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engramgate.errors import InputError
from engramgate.substrate.pacing import paced

Vectors = NDArray[np.float32]


class Embedder(Protocol):
    """Any object with these three members can embed for a store.

    A store remembers `name` and `dimensions`. Change the name whenever the vectors change.
    """

    @property
    def name(self) -> str: ...
    @property
    def dimensions(self) -> int: ...
    def embed(self, texts: Sequence[str]) -> ArrayLike:
        """One row for each text."""


def unit_vectors(embedder: Embedder, texts: Sequence[str]) -> Vectors:
    vectors = np.asarray(embedder.embed(texts), dtype=np.float32)
    if vectors.shape != (wanted := (len(texts), embedder.dimensions)):
        raise InputError(f"embedder {embedder.name!r} returned shape {vectors.shape}, not {wanted}")
    if not math.isfinite(vectors.sum()):
        raise InputError(f"embedder {embedder.name!r} returned a value that is not finite")
    return normalised(vectors)


def normalised(vectors: Vectors) -> Vectors:
    unit: Vectors = vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-12)[:, None]
    return unit


class HashingEmbedder:
    """Needs no model. Texts are near when they share words, whatever those mean."""

    name = "hashing-v1"
    _WORD = re.compile(r"\w+|[^\w\s]")

    def __init__(self, dimensions: int = 384) -> None:
        if not isinstance(dimensions, int) or not 1 <= dimensions <= 65_536:
            raise InputError(f"dimensions must be from 1 to 65536, not {dimensions!r}")
        self.dimensions = dimensions

    def embed(self, texts: Sequence[str]) -> Vectors:
        # Each word takes three signed slots, so that one collision does not make two words alike.
        mixers = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)
        vectors = np.zeros((len(texts), self.dimensions), np.float32)
        for row, text in enumerate(paced(texts)):
            words = {zlib.crc32(word.encode()) for word in self._WORD.findall(text.casefold())}
            bits = (np.fromiter(words, np.uint64)[:, None] * mixers).ravel() >> np.uint64(33)
            codes = bits.astype(np.int64)
            signs = (codes & 1) * 2.0 - 1.0
            vectors[row] = np.bincount((codes >> 1) % self.dimensions, signs, self.dimensions)
        return vectors


class MiniLMEmbedder:
    """The default: all-MiniLM-L6-v2 at one pinned revision. It reads a text's first 256 tokens.

    The model (90 MB) is fetched from huggingface.co on first use, unless `folder` holds
    `tokenizer.json` and the fp32 `model.onnx` (or `onnx/model.onnx`) of Xenova/all-MiniLM-L6-v2.
    Those files are trusted to be that model. A store remembers the last folder that it was given.
    """

    name = "all-MiniLM-L6-v2"
    dimensions = 384
    _REPOSITORY = "Xenova/all-MiniLM-L6-v2"
    # The store knows this model by its name alone, so its vectors must never change.
    _REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
    _BATCH = 32

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = None if folder is None else Path(folder).absolute()

    def embed(self, texts: Sequence[str]) -> Vectors:
        tokenizer, session = self._model
        vectors = np.zeros((len(texts), self.dimensions), np.float32)
        by_length = sorted(range(len(texts)), key=lambda row: len(texts[row]))  # less padding
        for start in range(0, len(texts), self._BATCH):
            rows = by_length[start : start + self._BATCH]
            tokens = tokenizer.encode_batch([texts[row] for row in rows])
            ids = np.array([each.ids for each in tokens], np.int64)
            mask = np.array([each.attention_mask for each in tokens], np.int64)
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0}
            pooled = (session.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1)
            vectors[rows] = pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
        return vectors

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Padding, Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        vocabulary, weights = self._file("tokenizer.json"), self._file("onnx/model.onnx")
        try:
            tokenizer = Tokenizer.from_file(vocabulary)
            session = onnxruntime.InferenceSession(weights, providers=["CPUExecutionProvider"])
        except Exception as error:  # both libraries raise plain exceptions
            raise InputError(
                f"cannot load MiniLM from {Path(vocabulary).parent}: {error}"
            ) from None
        tokenizer.truncation, tokenizer.padding = Truncation(256), Padding()
        return tokenizer.compile(), session

    def _file(self, name: str) -> str:
        if self.folder is not None:
            for path in (self.folder / name, self.folder / Path(name).name):
                if path.is_file():
                    return str(path)
            raise InputError(f"the model folder {self.folder} has no {Path(name).name}")
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = try_to_load_from_cache(self._REPOSITORY, name, revision=self._REVISION)
        if isinstance(cached, str):
            return cached
        try:
            return hf_hub_download(self._REPOSITORY, name, revision=self._REVISION, token=False)
        except Exception as error:  # its HTTP client's errors share no base with its own
            raise InputError(
                f"cannot fetch the model {self._REPOSITORY} ({type(error).__name__}). Without a "
                "network, name a folder that holds it (MiniLMEmbedder(folder), or --model DIR), "
                "or use the hashing embedder (HashingEmbedder(), or --embedder hashing)"
            ) from None
