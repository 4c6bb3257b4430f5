"""What the index is rebuilt from: vectors, and the audiences that each engram is placed in."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from engramgate.substrate.embedders import Embedder, Vectors
from engramgate.substrate.log.visibility import Label
from engramgate.substrate.storage.database import Database, hashed, pack, unpack


class Space(NamedTuple):
    """The vectors of one embedder. Two spaces are never ranked together."""

    row: int
    embedder: str
    dimensions: int

    def is_of(self, embedder: Embedder) -> bool:
        return (self.embedder, self.dimensions) == (embedder.name, embedder.dimensions)


class Audience(NamedTuple):
    """Engrams with the same readers. `label.tenant` is empty for the public audiences.

    Of those, one with a `label.author` is for the operator that has this first key.
    """

    row: int
    label: Label
    size: int
    change: int


class Move(NamedTuple):
    """An engram entered or left an audience."""

    engram: int
    present: bool
    change: int


def current_space(db: Database) -> Space | None:
    sql = "SELECT * FROM spaces WHERE id = (SELECT value FROM settings WHERE name = 'space')"
    row = db.run(sql).fetchone()
    return Space(*row) if row else None


def add_space(db: Database, embedder: str, dimensions: int) -> Space:
    row = db.one("INSERT INTO spaces VALUES (NULL, ?, ?) RETURNING id", (embedder, dimensions))
    return Space(row, embedder, dimensions)


def put_vector(db: Database, space: Space, engram: int, vector: Vectors) -> None:
    blob = vector.astype("<f4", copy=False).tobytes()
    db.add("INSERT INTO vectors", (None, space.row, engram, blob))


def vectors_of(
    db: Database, space: Space, engrams: Sequence[int], page_size: int = 2000
) -> Iterator[tuple[Sequence[int], Vectors]]:
    """In pages, so that a large audience is never in memory twice."""
    sql = "SELECT vector FROM json_each(?) CROSS JOIN vectors ON space = ? AND engram = value"
    for start in range(0, len(engrams), page_size):
        page = engrams[start : start + page_size]
        blob = b"".join(vector for (vector,) in db.run(sql, (pack(page), space.row)))
        yield page, np.frombuffer(blob, "<f4").reshape(len(page), space.dimensions)


def with_engrams(db: Database, log: int, tenant: str) -> list[Audience]:
    """This tenant's audiences and the public ones, where they are not empty."""
    return [
        Audience(row, Label(tenant if own else "", author, visibility, unpack(roles)), size, change)
        for row, own, visibility, author, roles, size, change in db.run(
            "SELECT * FROM audiences WHERE log IN (0, ?) AND size > 0", (log,)
        )
    ]


def moves(db: Database, audience: int, after: int, limit: int = -1) -> list[Move]:
    """The last move of each engram that has moved since the change `after`, in order."""
    sql = """SELECT engram, present, change FROM placements WHERE audience = ? AND change > ?
             ORDER BY change LIMIT ?"""
    return list(map(Move._make, db.run(sql, (audience, after, limit))))


def members(db: Database, audience: int) -> dict[str, int]:
    """Each one's QNFT, and the change at which it arrived."""
    sql = """SELECT qnft, change FROM placements CROSS JOIN engrams ON id = engram
             WHERE audience = ? AND present"""
    return dict(db.run(sql, (audience,)))


def members_among(
    db: Database, audience: int, qnfts: Iterable[str], since: int
) -> list[tuple[str, int]]:
    """(QNFT, row) of those that have been in the audience ever since that change."""
    sql = """SELECT qnft, engram FROM json_each(?) CROSS JOIN engrams e ON qnft = value
             CROSS JOIN placements ON engram = e.id AND audience = ? AND present AND change <= ?"""
    return db.run(sql, (pack(qnfts), audience, since)).fetchall()


def qnfts_of(db: Database, engrams: Sequence[int]) -> list[str]:
    sql = "SELECT qnft FROM json_each(?) CROSS JOIN engrams e ON e.id = value"
    return [qnft for (qnft,) in db.run(sql, (pack(engrams),))]


def narrowed(db: Database, audience: int, log: int | None, tags: Sequence[str]) -> list[int]:
    """Its engrams that have all these tags and, if `log` is given, are of that tenant."""
    if log is None:
        sql = "SELECT engram FROM placements p WHERE audience = ? AND present"
    else:
        sql = """SELECT engram FROM engrams e CROSS JOIN placements p ON p.engram = e.id
                 WHERE audience = ? AND present AND e.log = ?"""
    sql += " AND EXISTS (SELECT 1 FROM tags t WHERE t.engram = p.engram AND tag = ?)" * len(tags)
    values = (audience, *([] if log is None else [log]), *map(hashed, tags))
    return sorted(row for (row,) in db.run(sql, values))


class Placer:
    """One transaction's moves. The audiences' own rows are out of date until `save`."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._rows: dict[tuple[int, Label], int] = {}
        self._counts: dict[int, tuple[int, int]] = {}  # an audience's size and change

    def add(self, log: int, engram: int, labels: Sequence[Label]) -> None:
        """For an engram that is in no audience yet."""
        self._place(log, engram, labels, set())

    def move(self, log: int, wanted: Mapping[int, Sequence[Label]]) -> None:
        """Leaves each of these engrams in exactly those audiences."""
        sql = """SELECT engram, audience FROM json_each(?)
                 CROSS JOIN placements ON engram = value AND present"""
        held: dict[int, set[int]] = {engram: set() for engram in wanted}
        for engram, audience in self._db.run(sql, (pack(wanted),)):
            held[engram].add(audience)
        for engram, labels in wanted.items():
            self._place(log, engram, labels, held[engram])

    def _place(self, log: int, engram: int, labels: Sequence[Label], held: set[int]) -> None:
        wanted = {self._row(log if label.tenant else 0, label) for label in labels}
        for audience in sorted(wanted ^ held):
            if audience not in self._counts:
                counts = "SELECT size, change FROM audiences WHERE id = ?"
                self._counts[audience] = self._db.run(counts, (audience,)).fetchone()
            present, (size, change) = audience in wanted, self._counts[audience]
            self._counts[audience] = size + (1 if present else -1), change + 1
            move = (engram, audience, change + 1, present)
            self._db.add("INSERT OR REPLACE INTO placements", move)

    def save(self) -> None:
        for row, counts in self._counts.items():
            self._db.run("UPDATE audiences SET size = ?, change = ? WHERE id = ?", (*counts, row))

    def _row(self, log: int, label: Label) -> int:
        if (log, label) not in self._rows:
            key = (log, label.visibility, label.author, pack(label.roles))
            find = """SELECT id FROM audiences
                      WHERE log = ? AND visibility = ? AND author = ? AND roles = ?"""
            add = "INSERT INTO audiences VALUES (NULL, ?, ?, ?, ?, 0, 0) RETURNING id"
            self._rows[log, label] = self._db.one(find, key) or self._db.one(add, key)
        return self._rows[log, label]
