"""An engram's ball holds the engrams whose cosine to it is at least tau.

Its core is the last quarter of the way from tau to 1. One outage told in the same words stands
out in the core, where the rest of its topic would drown it in the ball.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from engramgate.substrate.embedders import Vectors

# Rows of one product of matrices, which bounds its memory.
BLOCK = 256
_PAIR_SAMPLE = 4000
# Whether a cosine that equals tau is inside must not depend on how it was rounded.
_ROUNDING = 1e-5


def ball_threshold(vectors: Vectors) -> float:
    """Tau: the 99th percentile of pair cosines, over a fixed sample of at most 4,000 texts."""
    rows = np.random.default_rng(0).permutation(len(vectors))[:_PAIR_SAMPLE]
    cosines = (vectors[rows] @ vectors[rows].T)[np.tri(len(rows), k=-1, dtype=bool)]
    return float(np.percentile(cosines, 99)) if len(cosines) else 1.0


def edges(tau: float) -> tuple[float, float]:
    """The least cosine in the ball, and in the core."""
    return tau - _ROUNDING, (3 + tau) / 4 - _ROUNDING


def inside(some: Vectors, others: Vectors, tau: float) -> NDArray[np.bool_]:
    """For the ball and then the core, a row for each of `some` and a column for each other."""
    cosines = some @ others.T
    return np.stack([cosines >= edge for edge in edges(tau)])


def merge_balls(
    vectors: Vectors, ranked: Iterable[int], tau: float, most: int | None = None
) -> dict[int, list[int]]:
    """Groups anchors, strongest first, under at most so many leaders.

    An anchor joins the leader whose ball holds it or half of its ball, or else it leads. Only a
    leader's own ball attracts: joining on any overlap would chain distinct topics into one.
    """
    merged: dict[int, list[int]] = {}
    holders = np.full(len(vectors), -1)
    for anchor in ranked:
        if (leader := int(holders[anchor])) < 0:
            if len(merged) == most:
                continue
            ball = np.flatnonzero(vectors @ vectors[anchor] >= edges(tau)[0])
            held = Counter(holders[ball][holders[ball] >= 0].tolist()).most_common(1)
            leader = held[0][0] if held and 2 * held[0][1] >= len(ball) else anchor
            if leader == anchor:
                holders[ball[holders[ball] < 0]] = anchor
        merged.setdefault(leader, []).append(anchor)
    return merged
