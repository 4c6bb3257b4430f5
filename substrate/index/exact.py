"""An audience in memory, scanned exactly.

A scan is bound by memory, not arithmetic. So a large audience is first scanned in 8-bit codes, a
quarter of the bytes, and only what could still be among the best is scored in full.
"""

import math
import threading
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np
import simsimd
from numpy.typing import NDArray

from engramgate.substrate.embedders import Vectors
from engramgate.substrate.storage import audiences
from engramgate.substrate.storage.audiences import Audience, Move, Space
from engramgate.substrate.storage.database import Database

Scored = list[tuple[float, int]]
T = TypeVar("T", bound=np.generic)
_WORTH_CODES = 1000
_MOVES_A_PAGE = 20_000


def _coded(vectors: Vectors) -> tuple[NDArray[np.int8], Vectors, float]:
    """Codes, their scales, and the furthest that a scaled code lies from its vector."""
    scales = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-12) / 127
    codes = np.rint(vectors / scales)
    missed = vectors - codes * scales
    return codes.astype(np.int8), scales[:, 0], float(np.vecdot(missed, missed).max()) ** 0.5


def _best(vectors: Vectors, engrams: NDArray[np.int64], query: Vectors, k: int) -> Scored:
    # Not `@`: BLAS would start threads, which spin on and take the cores from Chroma's.
    scores = np.vecdot(vectors, query)
    if len(scores) > k:
        best = (scores >= np.partition(scores, -k)[-k]).nonzero()[0]
        if len(best) > k:  # a tie goes to the older engram, wherever it sits in the array
            best = best[np.lexsort((engrams[best], -scores[best]))[:k]]
        scores, engrams = scores[best], engrams[best]
    return list(zip(scores.tolist(), engrams.tolist(), strict=True))


def best_of(found: Iterable[tuple[float, int]], k: int) -> Scored:
    """Best first. A tie goes to the older engram."""
    return sorted(found, key=lambda scored: (-scored[0], scored[1]))[:k]


def nearest_among(db: Database, space: Space, rows: list[int], query: Vectors, k: int) -> Scored:
    """At least the k nearest of these engrams, whose vectors are read for this search alone."""
    pages = audiences.vectors_of(db, space, rows)
    return [each for page, vectors in pages for each in _best(vectors, np.array(page), query, k)]


def nearest_in_database(
    db: Database, space: Space, audience: Audience, query: Vectors, k: int
) -> Scored:
    """For an audience that is too large to keep in memory."""
    best: Scored = []
    for moves in _pages_of_moves(db, audience, 0):
        rows = [move.engram for move in moves if move.present]
        best = best_of({*best, *nearest_among(db, space, rows, query, k)}, k)
    return best


def _pages_of_moves(db: Database, audience: Audience, after: int) -> Iterator[list[Move]]:
    """They may go beyond `audience.change`, as others commit meanwhile."""
    while after < audience.change and (
        moves := audiences.moves(db, audience.row, after, _MOVES_A_PAGE)
    ):
        yield moves
        after = moves[-1].change


def bytes_for(space: Space, engrams: int) -> int:
    """A vector, its code, its scale and its row."""
    return engrams * (5 * space.dimensions + 12)


class ExactPartition:
    def __init__(self, db: Database, space: Space) -> None:
        self._lock = threading.Lock()
        self._db = db
        self._space = space
        self._change = 0
        self._size = 0
        self._error = 0.0
        self._engrams = np.empty(0, np.int64)
        self._vectors = np.empty((0, space.dimensions), np.float32)
        self._codes = np.empty((0, space.dimensions), np.int8)
        self._scales = np.empty(0, np.float32)

    def nearest(self, audience: Audience, query: Vectors, k: int) -> Scored:
        with self._lock:
            for moves in _pages_of_moves(self._db, audience, self._change):
                self._catch_up(moves, audience.size)
            slots = self._shortlist(query, k)
            return _best(self._vectors[slots], self._engrams[slots], query, k)

    def capacity_for(self, size: int) -> int:
        has = len(self._engrams)
        return has if size <= has else max(size, has * 5 // 4)

    def _shortlist(self, query: Vectors, k: int) -> NDArray[np.intp] | slice:
        """Slots that are sure to hold the k best."""
        everything = slice(self._size)
        if self._size < max(_WORTH_CODES, 10 * k):
            return everything
        scale = max(float(np.abs(query).max()), 1e-12) / 127
        code = np.rint(query / scale)
        error = math.sqrt(np.vecdot(missed := query - code * scale, missed))
        codes = code.astype(np.int8)[None], self._codes[everything]
        dots = simsimd.cdist(*codes, "dot", out_dtype="float32")
        rough = np.asarray(dots)[0] * self._scales[everything]
        # By Cauchy-Schwarz on unit vectors, no rough score is further than this from the true one.
        bound = (self._error + error * (1 + self._error) + 1e-5) / scale
        # The k-th best of some groups' bests is at most the k-th best of all, and quicker to find.
        groups = max(128, 8 * k)
        bests = rough[: self._size // groups * groups].reshape(-1, groups).max(axis=0)
        slots = (rough >= np.partition(bests, -k)[-k] - 2 * bound).nonzero()[0]
        return slots if len(slots) < self._size // 4 else everything

    def _catch_up(self, moves: list[Move], expected: int) -> None:
        """It can be run again, if the database breaks off."""
        stale = np.isin(self._engrams[: self._size], [move.engram for move in moves])
        for slot in np.flatnonzero(stale)[::-1]:
            self._size -= 1
            for column in (self._engrams, self._vectors, self._codes, self._scales):
                column[slot] = column[self._size]
        arrived = [move.engram for move in moves if move.present]
        if (needed := max(expected, self._size + len(arrived))) > len(self._engrams):
            self._grow(self.capacity_for(needed))
        for engrams, vectors in audiences.vectors_of(self._db, self._space, arrived):
            new = slice(self._size, self._size + len(engrams))
            self._engrams[new], self._vectors[new] = engrams, vectors
            self._codes[new], self._scales[new], error = _coded(vectors)
            self._error = max(self._error, error)
            self._size = new.stop
        self._change = moves[-1].change

    def _grow(self, capacity: int) -> None:
        def grown(old: NDArray[T]) -> NDArray[T]:
            new = np.empty((capacity, *old.shape[1:]), old.dtype)
            new[: self._size] = old[: self._size]
            return new

        self._engrams, self._vectors, self._codes, self._scales = (
            grown(self._engrams),
            grown(self._vectors),
            grown(self._codes),
            grown(self._scales),
        )
