"""An embedder that needs no model: texts that share words are near. It knows no meanings.

The adapters for databases use it, so your own collection or table must take vectors of DIMENSIONS.
"""

import hashlib
import re

import numpy as np

__all__ = ["DIMENSIONS", "embed"]

DIMENSIONS = 512
_LONG_WORD = 12


def embed(text: str) -> list[float]:
    """A unit vector, the same in every process: a weighted sum of one direction per word."""
    words = sorted(set(re.findall(r"\w+", text.casefold()))) or [""]
    bits = b"".join(hashlib.shake_128(word.encode()).digest(DIMENSIONS // 8) for word in words)
    directions = np.unpackbits(np.frombuffer(bits, np.uint8)).reshape(-1, DIMENSIONS) * 2.0 - 1
    # Long words are rare. Unweighted, a canary would drown among the words of a long text.
    weights = np.array([min(len(word) + 1, _LONG_WORD) ** 4 for word in words])
    total = (directions * weights[:, None]).sum(axis=0)
    vector: list[float] = (total / np.linalg.norm(total)).tolist()
    return vector
