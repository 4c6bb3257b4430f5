"""Embeddings without a model or NumPy: texts that share words are near. It knows no meanings."""

import base64
import hashlib
import math
import re
import struct
from functools import lru_cache

from engramgate.probes.contract import Json
from engramgate.probes.model_stand_in.replies import Reply, as_json

_MOST_DIMENSIONS, _MOST_TEXTS = 16_384, 2_048
_PLACES = 16  # of a word, in a vector
_LONG_WORD = 12
# As with a real model, any two texts are somewhat alike, so a low threshold drops nothing.
_LIKENESS = 0.35


def inputs(body: Json) -> list[str]:
    """A text may come as the numbers of its tokens."""
    given = body["input"]
    items = [given] if isinstance(given, str) or isinstance(given[0], int) else given
    return [item if isinstance(item, str) else " ".join(map(str, item)) for item in items]


def embedded(body: Json) -> Reply:
    model, texts = str(body.get("model", "stand-in")), inputs(body)
    dimensions = body.get("dimensions") or (3072 if model.endswith("3-large") else 1536)
    if not (1 < dimensions <= _MOST_DIMENSIONS and len(texts) <= _MOST_TEXTS):
        raise ValueError(
            f"the limit is {_MOST_TEXTS:,} texts, with 2 to {_MOST_DIMENSIONS:,} dimensions"
        )
    data = []
    for index, text in enumerate(texts):
        vector: object = (numbers := _vector(text, dimensions))
        if body.get("encoding_format") == "base64":
            vector = base64.b64encode(struct.pack(f"<{dimensions}f", *numbers)).decode()
        data.append({"object": "embedding", "index": index, "embedding": vector})
    usage = dict.fromkeys(("prompt_tokens", "total_tokens"), sum(map(len, texts)) // 4 + 1)
    return as_json({"object": "list", "model": model, "data": data, "usage": usage})


def _vector(text: str, dimensions: int) -> list[float]:
    sums: dict[int, float] = {}
    for word in sorted(set(re.findall(r"\w+", text.casefold()))):
        # Long words are rare. Unweighted, a canary would drown among the words of a long text.
        weight = min(len(word) + 1, _LONG_WORD) ** 4
        for number in _hashes(word):
            place = 1 + number // 2 % (dimensions - 1)
            sums[place] = sums.get(place, 0) + (weight if number % 2 else -weight)
    length = math.hypot(*sums.values())
    vector = [math.sqrt(_LIKENESS) if length else 1.0] + [0.0] * (dimensions - 1)
    for place, total in sums.items() if length else ():
        vector[place] = total / length * math.sqrt(1 - _LIKENESS)
    return vector


@lru_cache(maxsize=8192)
def _hashes(word: str) -> tuple[int, ...]:
    return struct.unpack(f"<{_PLACES}I", hashlib.shake_128(word.encode()).digest(4 * _PLACES))
