"""What the index is rebuilt from: vectors, and the audiences that each engram is placed in."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from engramgate.substrate.embedders import Embedder, Vectors
from engramgate.substrate.log.visibility import Label
from engramgate.substrate.storage.database import Database, hashed, pack, unpack

_SPACE = """SELECT * FROM spaces
            WHERE id = (SELECT CAST(value AS INTEGER) FROM settings WHERE name = 'space')"""
_WITH_ENGRAMS = "SELECT * FROM audiences WHERE log IN (0, ?) AND size > 0"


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


def expect_space(db: Database) -> None:
    db.expect(_SPACE)


def current_space(db: Database) -> Space | None:
    row = db.run(_SPACE).fetchone()
    return Space(*row) if row else None


def add_space(db: Database, embedder: str, dimensions: int) -> Space:
    sql = "INSERT INTO spaces (embedder, dimensions) VALUES (?, ?) RETURNING id"
    return Space(db.one(sql, (embedder, dimensions)), embedder, dimensions)


def put_vector(db: Database, space: Space, engram: int, vector: Vectors) -> None:
    blob = vector.astype("<f4", copy=False).tobytes()
    db.add("INSERT INTO vectors (space, engram, vector) {}", (space.row, engram, blob))


def vectors_of(
    db: Database, space: Space, engrams: Sequence[int], page_size: int = 2000
) -> Iterator[tuple[Sequence[int], Vectors]]:
    """In pages, so that a large audience is never in memory twice. Some may have been erased."""
    sql = """SELECT engram, vector FROM numbers(?)
             CROSS JOIN vectors ON space = ? AND engram = value"""
    for start in range(0, len(engrams), page_size):
        wanted = engrams[start : start + page_size]
        found = dict(db.run(sql, (pack(wanted), space.row)))
        if page := [row for row in wanted if row in found]:
            blob = b"".join(map(found.__getitem__, page))
            yield page, np.frombuffer(blob, "<f4").reshape(len(page), space.dimensions)


def expect_search(db: Database, log: int) -> None:
    db.expect(_WITH_ENGRAMS, (log,))


def with_engrams(db: Database, log: int, tenant: str) -> list[Audience]:
    """This tenant's audiences and the public ones, where they are not empty."""
    return [
        Audience(row, Label(tenant if own else "", author, visibility, unpack(roles)), size, change)
        for row, own, visibility, author, roles, size, change in db.run(_WITH_ENGRAMS, (log,))
    ]


def as_it_stands(db: Database, audience: Audience) -> Audience:
    sql = "SELECT size, change FROM audiences WHERE id = ?"
    return Audience(audience.row, audience.label, *db.run(sql, (audience.row,)).fetchone())


def moves(db: Database, audience: int, after: int, limit: int) -> list[Move]:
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
    sql = """SELECT qnft, engram FROM texts(?) CROSS JOIN engrams e ON qnft = value
             CROSS JOIN placements ON engram = e.id AND audience = ? AND present AND change <= ?"""
    return db.run(sql, (pack(qnfts), audience, since)).fetchall()


def qnfts_of(db: Database, engrams: Sequence[int]) -> list[str]:
    sql = "SELECT e.id, qnft FROM numbers(?) CROSS JOIN engrams e ON e.id = value"
    return [*map(dict(db.run(sql, (pack(engrams),))).__getitem__, engrams)]


def narrowed(db: Database, audience: int, log: int | None, tags: Sequence[str]) -> list[int]:
    """Its engrams that have all these tags and, if `log` is given, are of that tenant."""
    if log is None:
        sql = "SELECT engram FROM placements p WHERE audience = ? AND present"
    else:
        sql = """SELECT engram FROM engrams e CROSS JOIN placements p ON p.engram = e.id
                 WHERE audience = ? AND present AND e.log = ?"""
    if hashes := set(map(hashed, tags)):
        sql += f""" AND {len(hashes)} = (SELECT count(*) FROM tags t WHERE t.engram = p.engram
                                         AND tag IN ({",".join("?" * len(hashes))}))"""
    values = (audience, *([] if log is None else [log]), *hashes)
    return sorted(row for (row,) in db.run(sql, values))


class _Key(NamedTuple):
    """Names an audience. `log` is 0 for a public one."""

    log: int
    visibility: str
    author: str
    roles: str


@lru_cache(maxsize=1024)
def _key(log: int, label: Label) -> _Key:
    return _Key(log if label.tenant else 0, label.visibility, label.author, pack(label.roles))


class Placer:
    """One transaction's moves. They are stored by `save`, the last thing before the commit.

    An audience's changes must commit in the order of their numbers. So a public one is locked from
    then on, and not for the whole of a long batch.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._before: dict[int, set[_Key]] = {}
        self._after: dict[int, set[_Key]] = {}

    def add(self, log: int, engram: int, labels: Sequence[Label]) -> None:
        """For an engram that is in no audience yet."""
        self._after[engram] = {_key(log, label) for label in labels}

    def move(self, log: int, wanted: Mapping[int, Sequence[Label]]) -> None:
        """Leaves each of these engrams in exactly those audiences."""
        sql = """SELECT engram, a.log, a.visibility, a.author, a.roles FROM numbers(?)
                 CROSS JOIN placements ON engram = value AND present
                 CROSS JOIN audiences a ON a.id = audience"""
        for engram, *key in self._db.run(sql, (pack(wanted),)):
            self._before.setdefault(engram, set()).add(_Key(*key))
        for engram, labels in wanted.items():
            self.add(log, engram, labels)

    def save(self) -> None:
        moved: dict[_Key, list[tuple[int, bool]]] = {}
        for engram, after in self._after.items():
            for key in after.symmetric_difference(self._before.get(engram, ())):
                moved.setdefault(key, []).append((engram, key in after))
        self._db.lock("audience", (key for key in moved if not key.log))
        sql = """INSERT INTO placements {} ON CONFLICT (engram, audience)
                 DO UPDATE SET change = excluded.change, present = excluded.present"""
        for key, moves in sorted(moved.items()):
            row, last = self._count(key, [present for _, present in moves])
            for change, (engram, present) in enumerate(moves, last - len(moves) + 1):
                self._db.add(sql, (engram, row, change, present))

    def _count(self, key: _Key, arrivals: list[bool]) -> tuple[int, int]:
        """The audience's row, and its last change once these are counted."""
        values = (2 * sum(arrivals) - len(arrivals), len(arrivals), *key)
        update = """UPDATE audiences SET size = size + ?, change = change + ?
                    WHERE log = ? AND visibility = ? AND author = ? AND roles = ?
                    RETURNING id, change"""
        insert = """INSERT INTO audiences (size, change, log, visibility, author, roles)
                    VALUES (?, ?, ?, ?, ?, ?) RETURNING id, change"""
        rows = self._db.run(update, values).fetchall() or self._db.run(insert, values).fetchall()
        row, last = rows[0]
        return row, last
