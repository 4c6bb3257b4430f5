"""The network's engrams with their stored vectors, for sims/patterns.py."""

from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from engramgate.errors import InputError
from engramgate.substrate.embedders import Embedder, Vectors
from engramgate.substrate.operator import embedding, reading
from engramgate.substrate.records import Hit
from engramgate.substrate.storage import audiences, engrams
from engramgate.substrate.storage.database import Database


class Published(NamedTuple):
    """`hits`, `vectors` and `roots` run in order of publication.

    A root is the row of the first engram in a line of citations and noted resemblances. It may not
    be public: compare roots, and never show them. `embedder` is None unless it is built in.
    """

    hits: list[Hit]
    vectors: Vectors
    roots: list[frozenset[int]]
    embedder_name: str
    embedder: Embedder | None


def published(db: Database, limit: int) -> Published:
    space = audiences.current_space(db)
    assert space is not None
    placed = engrams.in_order_of_publication(db)
    if len(placed) > limit:
        raise InputError(f"the store has {len(placed):,} public engrams; the limit is {limit:,}")
    found = [each for each in engrams.by_row(db, placed) if each.opted_in and each.is_shared]
    rows = [each.row for each in found]
    pages = [page for _, page in audiences.vectors_of(db, space, rows)]
    embedder = embedding.built_in(db, space)
    return Published(
        [reading.as_hit(each, None) for each in found],
        np.concatenate([np.empty((0, space.dimensions), np.float32), *pages]),
        _roots(db, rows),
        space.embedder,
        embedder if space.is_of(embedder) else None,
    )


def _roots(db: Database, rows: list[int]) -> list[frozenset[int]]:
    sources: dict[int, list[int]] = {}
    for child, source in engrams.source_links(db, rows):
        sources.setdefault(child, []).append(source)
    roots: dict[int, set[int]] = {}
    for row in TopologicalSorter(sources).static_order():
        roots[row] = {root for source in sources.get(row, ()) for root in roots[source]} or {row}
    return [frozenset(roots.get(row, {row})) for row in rows]
