"""Queries over engrams, across tenants. They authorise nothing: their callers do."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from engramgate.substrate.log.contents import EngramContent, stored_engram
from engramgate.substrate.log.visibility import STRANGER, Actor, Label, may_read
from engramgate.substrate.storage.database import Database, hashed, pack, unpack

SELECT = """
    SELECT e.id, e.qnft, e.seq, e.time_ms, l.name, a.name, l.opted_in, e.parent_chain, c.content,
           l.qnft, a.qnft, e.visibility, e.roles, e.no_read, e.author_only,
           e.superseded, e.permanent, e.held, e.log,
           iif(e.visibility = 'network-public', max(e.decided, l.decided), e.decided), l.peer
    FROM {} JOIN logs l ON l.id = e.log JOIN actors a ON a.id = e.author
    LEFT JOIN contents c ON c.log = e.log AND c.seq = e.seq AND NOT c.erased """
_BY_ROW = SELECT.format("json_each(?) CROSS JOIN engrams e ON e.id = value")
_BY_QNFT = SELECT.format("json_each(?) CROSS JOIN engrams e ON e.qnft = value")
_OF_TENANT = SELECT.format("engrams e") + "WHERE e.log = ? AND e.id > ? ORDER BY e.id"
# Overwritten in place. A DELETE makes SQLite move rows between pages, which leaves copies of them
# in the gaps, where `secure_delete` does not reach when their own turn comes.
_BLANK = """UPDATE contents SET erased = 1, salt = zeroblob(32), content = zeroblob(length(content))
            WHERE """


class Engram(NamedTuple):
    """`content` is None once erased. `decided` is the last entry that bears on who reads it.

    One with a `peer` is a copy of another operator's, with the class that was last heard of.
    """

    row: int
    id: str
    seq: int
    time_ms: int
    tenant: str
    author: str
    opted_in: bool
    parent_chain: tuple[str, ...]
    content: bytes | None
    label: Label
    superseded: bool
    permanent: bool
    held: bool
    log: int
    decided: int
    peer: int | None

    def opened(self) -> EngramContent:
        assert self.content is not None
        return stored_engram(self.content)

    def opens_by_key(self, reader: Actor) -> bool:
        return self.content is not None and may_read(reader, self.label, self.opted_in, by_key=True)

    def open_to(self, reader: Actor | None) -> bool:
        return self.content is not None and may_read(reader, self.label, self.opted_in)

    def known_to(self, colleague: Actor) -> bool:
        """Whether an agent of its tenant may learn of it. A principal answers for secrets too."""
        return colleague.tier == "principal" or may_read(colleague, self.label, False, by_key=True)

    @property
    def is_shared(self) -> bool:
        """With other tenants."""
        return self.open_to(STRANGER)


def _engram(found: tuple[Any, ...]) -> Engram:
    label = Label(found[9], found[10], found[11], unpack(found[12]), found[13], found[14])
    return Engram._make((*found[:7], unpack(found[7]), found[8], label, *found[15:]))


def by_row(db: Database, rows: Iterable[int]) -> list[Engram]:
    return [_engram(found) for found in db.run(_BY_ROW, (pack(rows),))]


def by_id(db: Database, ids: Iterable[str]) -> list[Engram]:
    return [_engram(found) for found in db.run(_BY_QNFT, (pack(ids),))]


def salts(db: Database, rows: Iterable[int]) -> dict[int, bytes]:
    sql = """SELECT e.id, salt FROM json_each(?) CROSS JOIN engrams e ON e.id = value
             CROSS JOIN contents USING (log, seq)"""
    return dict(db.run(sql, (pack(rows),)))


def of_tenant(db: Database, log: int, after_row: int = 0) -> Iterator[Engram]:
    return stream(db, _OF_TENANT, log, after_row)


def stream(db: Database, sql: str, *parameters: object) -> Iterator[Engram]:
    cursor = db.run(sql, parameters)
    try:
        yield from map(_engram, cursor)
    finally:
        cursor.close()


def of_classes(db: Database, log: int, classes: Iterable[str]) -> list[Engram]:
    sql = """SELECT id FROM engrams WHERE log = ? AND NOT erased
             AND visibility IN (SELECT value FROM json_each(?))"""
    return by_row(db, [row for (row,) in db.run(sql, (log, pack(classes)))])


def crossed(db: Database, ids: Iterable[str]) -> list[Engram]:
    """Those that came from a peer or went to one. A peer's engram can have no other parent here."""
    sql = _BY_QNFT + "WHERE l.peer IS NOT NULL OR EXISTS (SELECT 1 FROM sent WHERE engram = e.id)"
    return [_engram(found) for found in db.run(sql, (pack(ids),))]


def ancestors(db: Database, rows: Iterable[int]) -> set[int]:
    """These engrams and all that they descend from."""
    sql = """WITH RECURSIVE found(id) AS (
                 SELECT value FROM json_each(?)
                 UNION SELECT parent FROM parents JOIN found ON child = found.id)
             SELECT id FROM found"""
    return {row for (row,) in db.run(sql, (pack(rows),))}


def in_order_of_publication(db: Database) -> list[int]:
    """The network's audience, by when each engram last entered it."""
    sql = """SELECT engram FROM audiences a CROSS JOIN placements p ON p.audience = a.id
             WHERE a.log = 0 AND a.visibility = 'network-public' AND a.author = '' AND p.present
             ORDER BY p.change"""
    return [row for (row,) in db.run(sql)]


def source_links(db: Database, rows: Iterable[int]) -> list[tuple[int, int]]:
    """(engram, what it cites or resembles), from these engrams back to their first sources."""
    sql = """WITH RECURSIVE links(child, source) AS (
                 SELECT NULL, value FROM json_each(?)
                 UNION SELECT p.child, parent FROM links CROSS JOIN parents p ON p.child = source
                 UNION SELECT r.engram, original FROM links CROSS JOIN engrams e ON e.id = source
                       CROSS JOIN resemblances r ON r.log = e.log AND r.engram = e.id)
             SELECT * FROM links WHERE child IS NOT NULL ORDER BY child"""
    return db.run(sql, (pack(rows),)).fetchall()


def written_before(db: Database, log: int, seq: int) -> list[int]:
    sql = "SELECT id FROM engrams WHERE log = ? AND seq < ? AND NOT erased"
    return [row for (row,) in db.run(sql, (log, seq))]


def held(db: Database, log: int) -> list[Engram]:
    sql = "SELECT id FROM engrams WHERE log = ? AND held"
    return by_row(db, sorted(row for (row,) in db.run(sql, (log,))))


def put_tags(db: Database, engram: int, tags: Iterable[str]) -> None:
    for tag in tags:
        db.add("INSERT OR IGNORE INTO tags", (engram, hashed(tag)))


def erase(db: Database, doomed: Iterable[Engram]) -> None:
    rows = (pack(each.row for each in doomed),)
    among = "IN (SELECT value FROM json_each(?))"
    db.run(f"{_BLANK} (log, seq) IN (SELECT log, seq FROM engrams WHERE id {among})", rows)
    db.run(f"DELETE FROM vectors WHERE space IN (SELECT id FROM spaces) AND engram {among}", rows)
    db.run(f"DELETE FROM facts WHERE engram {among}", rows)
    db.run(f"DELETE FROM tags WHERE engram {among}", rows)


def steps_among(db: Database, log: int, ids: Iterable[str]) -> set[str]:
    sql = """SELECT s.qnft FROM json_each(?) CROSS JOIN steps s ON s.qnft = value
             CROSS JOIN actors a ON a.id = s.actor WHERE a.log = ?"""
    return {step for (step,) in db.run(sql, (pack(ids), log))}


def erase_step(db: Database, log: int, step: str) -> None:
    db.run(_BLANK + "log = ? AND seq = (SELECT seq FROM steps WHERE qnft = ?)", (log, step))


def erase_reasoning(db: Database, log: int) -> None:
    db.run(_BLANK + "log = ? AND NOT erased", (log,))
