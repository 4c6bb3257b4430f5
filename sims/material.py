"""The labelled, embedded texts that a simulation's tenants write and ask."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

from engramgate.corpus import Corpus, read_corpus
from engramgate.errors import InputError
from engramgate.sims.detection.balls import ball_threshold
from engramgate.substrate import Embedder, HashingEmbedder, MiniLMEmbedder
from engramgate.substrate.embedders import Vectors, unit_vectors

Progress = Callable[[str, int, int], None]
Rows = NDArray[np.int64]

MIN_TEXTS = 100
MAX_TEXTS = 200_000


@dataclass(frozen=True, eq=False, repr=False)
class Material:
    """Distinct texts. `set_aside` counts repeats, and rows with no label or a unique one."""

    name: str
    synthetic: bool
    embedder: str
    texts: tuple[str, ...]
    labels: Rows
    label_names: tuple[str, ...]
    groups: tuple[str, ...] | None
    vectors: Vectors
    tau: float
    set_aside: int = 0

    def __repr__(self) -> str:
        return f"Material({self.name!r}, {len(self.texts)} texts, {len(self.label_names)} labels)"


def load_material(
    path: str | os.PathLike[str] | None = None,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    encoding: str | None = None,
    progress: Progress | None = None,
) -> Material:
    """A corpus file, embedded with MiniLM once and cached; or, with no path, a generated one."""
    if path is None and (text_column or label_column or group_column or encoding):
        raise InputError("a column or an encoding was named, but no --corpus")
    if path is None:
        corpus, name = _generated(), "a generated corpus"
    else:
        name = Path(path).name
        corpus = read_corpus(
            path,
            text_column=text_column,
            label_column=label_column,
            group_column=group_column,
            encoding=encoding,
        )
    label_of = corpus.labels or ()
    rows = _usable_rows(corpus, name)
    texts = tuple(corpus.texts[row] for row in rows)
    names, labels = np.unique([label_of[row] for row in rows], return_inverse=True)
    embedder: Embedder = HashingEmbedder() if path is None else MiniLMEmbedder()
    vectors = (
        unit_vectors(embedder, texts) if path is None else embed_cached(embedder, texts, progress)
    )
    return Material(
        name=name,
        synthetic=path is None,
        embedder=embedder.name,
        texts=texts,
        labels=labels,
        label_names=tuple(names.tolist()),
        groups=corpus.groups and tuple(corpus.groups[row] for row in rows),
        vectors=vectors,
        tau=ball_threshold(vectors),
        set_aside=len(corpus.texts) - len(rows),
    )


def _usable_rows(corpus: Corpus, name: str) -> list[int]:
    if not corpus.labels or not any(corpus.labels):
        raise InputError(
            f"{name} has no labels; add a column 'label', or name yours with --label-column. "
            "A file of tenants, times and texts needs none: give it as --history"
        )
    first: dict[str, int] = {}
    for row, (text, label) in enumerate(zip(corpus.texts, corpus.labels, strict=True)):
        if label:
            first.setdefault(text, row)
    sizes = Counter(corpus.labels[row] for row in first.values())
    rows = [row for row in first.values() if sizes[corpus.labels[row]] > 1]  # one for each half
    if len(rows) < MIN_TEXTS:
        raise InputError(
            f"{name} has too few texts: {len(rows)} are distinct and share a label with another, "
            f"and a simulation needs {MIN_TEXTS}"
        )
    if len(rows) > MAX_TEXTS:
        raise InputError(
            f"{name} has {len(rows):,} texts; a simulation takes at most {MAX_TEXTS:,}"
        )
    if sum(size > 1 for size in sizes.values()) < 2:
        raise InputError(f"{name} has only one label; a simulation needs at least two")
    return rows


def embed_cached(
    embedder: Embedder, texts: Sequence[str], progress: Progress | None = None
) -> Vectors:
    """Kept in the user's cache folder, or ENGRAMGATE_CACHE, under a hash of embedder and texts."""
    key = hashlib.sha256(json.dumps([embedder.name, list(texts)]).encode()).hexdigest()
    folder = Path(os.environ.get("ENGRAMGATE_CACHE") or platformdirs.user_cache_dir("engramgate"))
    file = folder / f"vectors-v1-{key}.npy"
    with suppress(OSError, ValueError, EOFError):  # missing or torn
        cached: Vectors = np.load(file)
        if cached.shape == (len(texts), embedder.dimensions):
            return cached
    vectors = np.empty((len(texts), embedder.dimensions), np.float32)
    by_length = sorted(range(len(texts)), key=lambda row: len(texts[row]))
    for start in range(0, len(texts), 256):
        rows = by_length[start : start + 256]
        vectors[rows] = unit_vectors(embedder, [texts[row] for row in rows])
        if progress:
            progress("embedding", start + len(rows), len(texts))
    with suppress(OSError):  # an unwritable cache costs only time
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        np.save(file, vectors)
    return vectors


def _generated() -> Corpus:
    """Invented words: five from a topic's own twelve, and five that all topics share."""
    labels, texts_each, rng = 60, 100, np.random.default_rng(0)
    syllables = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
    words = ["".join(rng.choice(syllables, 3)) for _ in range(12 * labels + 300)]
    texts, names = [], []
    for label in range(labels):
        for _ in range(texts_each):
            own = 12 * label + rng.permutation(12)[:5]
            common = 12 * labels + rng.integers(300, size=5)
            texts.append(" ".join(words[word] for word in rng.permutation([*own, *common])))
            names.append(f"topic {label + 1:02}")
    groups = (f"group {group}" for group in rng.integers(400, size=len(texts)))
    return Corpus(tuple(texts), tuple(names), tuple(groups))
