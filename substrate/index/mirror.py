"""An audience in a Chroma collection, which holds ids and vectors only and may be wrong."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from engramgate.substrate.embedders import Vectors
from engramgate.substrate.index.exact import Scored
from engramgate.substrate.storage import audiences
from engramgate.substrate.storage.audiences import Audience, Move, Space
from engramgate.substrate.storage.database import Database

HNSW = {
    "space": "ip",  # the vectors have unit length
    "ef_search": 100,
    "ef_construction": 200,
    "max_neighbors": 32,
    "num_threads": 1,  # so that one history builds one graph
    # Chroma drops an index from its cache when files run short, and with it all that is unflushed.
    "sync_threshold": 1,
}
# Others may be waiting for a search, so one search sends no more than this.
_MOVES_A_SEARCH = 3000
# Chroma cuts a tie anywhere. It is asked for a few more, and if they all tie, for many more.
_SPARE_RESULTS = (3, 100)


class Collection(Protocol):
    """Chroma's own calls."""

    def count(self) -> int: ...
    def get(self, *, include: list[str], limit: int, offset: int) -> Any: ...
    def upsert(self, *, ids: list[str], embeddings: Vectors) -> None: ...
    def delete(self, *, ids: list[str]) -> None: ...
    def query(self, *, query_embeddings: Vectors, n_results: int, include: list[str]) -> Any: ...


class Mark(NamedTuple):
    """A collection is right up to this `change` of its audience, and holds `size` vectors."""

    change: int
    size: int


class Mirror:
    """`batch` bounds the records of one call, and `may_wait`, by size, the moves not yet sent.

    One write to Chroma costs as much as ten queries, whatever its size. Moves that wait are
    scanned exactly, so they are never missed.
    """

    def __init__(
        self,
        db: Database,
        space: Space,
        collection: Collection,
        *,
        batch: int,
        may_wait: Callable[[int], float],
        mark: Mark | None = None,
    ) -> None:
        self.mark = mark
        self._db, self._space, self._collection = db, space, collection
        self._batch, self._may_wait = batch, may_wait

    def nearest(self, audience: Audience, query: Vectors, k: int) -> Scored:
        """At least the k nearest, in no order; or nothing, where Chroma cannot give them yet."""
        may_wait = self._may_wait(audience.size) if self.mark else 0
        mark, self.mark = self.mark or self._compare(audience), None  # None if this breaks off
        moves = audiences.moves(self._db, audience.row, mark.change, _MOVES_A_SEARCH)
        if len(moves) > may_wait:
            mark, moves = self._send(moves), []
            if mark.change < audience.change:
                self.mark = mark
                return []
        if not moves and mark.change == audience.change and mark.size != audience.size:
            return []
        self.mark = mark
        if (wanted := min(k + len(moves), mark.size)) > self._batch:
            return []
        found = self._ask(audience, mark, query, wanted) if wanted else []
        arrived = [move.engram for move in moves if move.present]
        if len(found) < min(k, audience.size - len(arrived)):
            return []  # a graph search can come back short, among many equal vectors
        for rows, vectors in audiences.vectors_of(self._db, self._space, arrived):
            found += zip(np.vecdot(vectors, query).tolist(), rows, strict=True)
        return found

    def _ask(self, audience: Audience, mark: Mark, query: Vectors, wanted: int) -> Scored:
        for spare in _SPARE_RESULTS:
            asked = min(wanted + spare, mark.size, self._batch)
            answer = self._collection.query(
                query_embeddings=query[None], n_results=asked, include=["distances"]
            )
            far = dict(zip(answer["ids"][0], answer["distances"][0], strict=True))
            if len(far) < wanted + spare or len(set(answer["distances"][0][wanted - 1 :])) > 1:
                break
        rows = audiences.members_among(self._db, audience.row, far, mark.change)
        return [(1 - far[engram], row) for engram, row in rows]

    def _compare(self, audience: Audience) -> Mark:
        """Nothing is assumed of the collection: it may be new, stale or ahead of the database."""
        missing, strays = audiences.members(self._db, audience.row), []
        for offset in range(0, self._collection.count(), self._batch):
            ids = self._collection.get(include=[], limit=self._batch, offset=offset)["ids"]
            strays += [engram for engram in ids if missing.pop(engram, None) is None]
        self._delete(strays)
        change = min(missing.values()) - 1 if missing else audience.change
        return Mark(change, self._collection.count())

    def _send(self, moves: Sequence[Move]) -> Mark:
        """Each call can be repeated, so a process may die between any two."""
        self._delete(audiences.qnfts_of(self._db, [m.engram for m in moves if not m.present]))
        arrived = [move.engram for move in moves if move.present]
        for rows, vectors in audiences.vectors_of(self._db, self._space, arrived, self._batch):
            self._collection.upsert(ids=audiences.qnfts_of(self._db, rows), embeddings=vectors)
        return Mark(moves[-1].change, self._collection.count())

    def _delete(self, ids: list[str]) -> None:
        for start in range(0, len(ids), self._batch):
            self._collection.delete(ids=ids[start : start + self._batch])
