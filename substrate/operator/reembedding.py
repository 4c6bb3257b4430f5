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
    with parts.transaction():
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
    while rows := _finish_or_list(parts, embedder, new):
        vectors = unit_vectors(embedder, list(rows.values()))
        with db.transaction():
            _save(parts, new, list(rows), vectors)
        done += len(rows)
        if progress:
            progress(done, max(done, total))
    if progress:
        progress(max(done, total), max(done, total))


def _finish_or_list(parts: Parts, embedder: Embedder, new: Space) -> dict[int, str]:
    """The next batch's rows and texts; or, having switched, nothing."""
    db, old = parts.db, parts.index.space
    with db.alone():
        with db.transaction():
            rows = upkeep.not_yet_in(db, new, old, _BATCH)
            texts = [each.opened().text for each in engrams.by_row(db, rows)]
            if len(rows) > _LAST_BATCH:
                return dict(zip(rows, texts, strict=True))
            if rows:
                _save(parts, new, rows, unit_vectors(embedder, texts))
            embedding.adopt(db, new, embedder)
            upkeep.drop_space(db, old)
            _announce(parts, new, done=True)
        parts.embedder = embedder
        parts.index.move_to(new)
        with db.transaction():
            parts.index.discard()
    return {}


def _save(parts: Parts, space: Space, rows: list[int], vectors: Vectors) -> None:
    for engram, vector in zip(engrams.by_row(parts.db, rows), vectors, strict=True):
        if engram.content is not None:  # it may have been erased in the meantime
            audiences.put_vector(parts.db, space, engram.row, vector)


def _announce(parts: Parts, space: Space, *, done: bool) -> None:
    transaction = Transaction(parts)
    for tenant in logs.tenants(parts.db):
        transaction.say(
            tenant.qnft, s.Reembedding, s.ReembeddingBody(space.embedder, space.dimensions, done)
        )
