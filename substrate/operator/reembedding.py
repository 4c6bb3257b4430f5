"""Moves a store to another embedder while it is in use.

New vectors are made beside the old ones, in batches that each commit. Searches use only the old
space until one transaction switches to the new, so no ranking mixes the two.
"""

from collections.abc import Callable

from engramgate.substrate.embedders import Embedder, Vectors, unit_vectors
from engramgate.substrate.log import statements as s
from engramgate.substrate.operator import embedding
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.operator.transaction import Transaction
from engramgate.substrate.storage import audiences, engrams, logs, upkeep
from engramgate.substrate.storage.audiences import Space
from engramgate.substrate.storage.engrams import Engram

_BATCH = 256
_LAST_BATCH = 16  # embedded with the store locked, so that no write slips between the spaces


def migrate(
    parts: Parts,
    embedder: Embedder,
    progress: Callable[[int, int], None] | None,
) -> None:
    db = parts.db
    embedding.check_embedder(embedder)
    unit_vectors(embedder, ["An embedder that does not work must change nothing."])
    with parts.transaction(alone=True):
        old, new = parts.index.space, upkeep.next_space(db)
        if new and not new.is_of(embedder):  # a move that was given up
            upkeep.drop_space(db, new)
            new = None
        if old.is_of(embedder):
            return
        if new is None:
            new = audiences.add_space(db, embedder.name, embedder.dimensions)
            _announce(parts, new, done=False)
        done, total = upkeep.size_of(db, new), upkeep.size_of(db, old)
    parts.next_embedder, after = embedder, 0
    while True:
        with db.transaction(write=False):
            batch = _next(parts, new, after)
        after = batch[-1].row if len(batch) == _BATCH else 0  # rows may commit out of order
        if len(batch) <= _LAST_BATCH and not (batch := _finish_or_list(parts, embedder, new)):
            break
        for tenant, vectors in _embedded(embedder, batch).items():
            with db.transaction():
                _save(parts, new, tenant, vectors)
        done += len(batch)
        if progress:
            progress(done, max(done, total))
    with parts.transaction(alone=True):
        parts.index.discard()
    if progress:
        progress(max(done, total), max(done, total))


def _next(parts: Parts, new: Space, after: int) -> list[Engram]:
    rows = upkeep.not_yet_in(parts.db, new, parts.index.space, after, _BATCH)
    return engrams.by_row(parts.db, rows)


def _finish_or_list(parts: Parts, embedder: Embedder, new: Space) -> list[Engram]:
    """The next batch; or, having switched, nothing."""
    db, old = parts.db, parts.index.space
    with db.transaction(alone=True):
        if len(batch := _next(parts, new, 0)) > _LAST_BATCH:
            return batch
        for tenant, vectors in _embedded(embedder, batch).items():
            _save(parts, new, tenant, vectors)
        embedding.adopt(db, new, embedder)
        upkeep.drop_space(db, old)
        _announce(parts, new, done=True)
    return []


def _embedded(embedder: Embedder, batch: list[Engram]) -> dict[str, dict[int, Vectors]]:
    """By tenant and row."""
    found: dict[str, dict[int, Vectors]] = {}
    vectors = unit_vectors(embedder, [each.opened().text for each in batch]) if batch else ()
    for each, vector in zip(batch, vectors, strict=True):
        found.setdefault(each.label.tenant, {})[each.row] = vector
    return found


def _save(parts: Parts, space: Space, tenant: str, vectors: dict[int, Vectors]) -> None:
    parts.db.lock("log", [tenant])  # or an erasure could miss a vector that is not committed yet
    for engram in engrams.by_row(parts.db, vectors):
        if engram.content is not None:
            audiences.put_vector(parts.db, space, engram.row, vectors[engram.row])


def _announce(parts: Parts, space: Space, *, done: bool) -> None:
    transaction = Transaction(parts)
    for tenant in logs.tenants(parts.db):
        transaction.say(
            tenant.qnft, s.Reembedding, s.ReembeddingBody(space.embedder, space.dimensions, done)
        )
