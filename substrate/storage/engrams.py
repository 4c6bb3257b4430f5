"""Queries over engrams, across tenants. They authorise nothing: their callers do."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from engramgate.substrate.log.contents import EngramContent, stored_engram
from engramgate.substrate.log.visibility import STRANGER, Actor, Label, may_read
from engramgate.substrate.storage.database import Database, hashed, pack, unpack

_SELECT = """
    SELECT e.id, e.qnft, e.seq, e.time_ms, l.name, a.name, l.opted_in, e.parent_chain, c.content,
           l.qnft, a.qnft, e.visibility, e.roles, e.no_read, e.author_only,
           e.superseded, e.permanent, e.held, e.log,
           {decided}, l.peer
    FROM {rows} JOIN logs l ON l.id = e.log JOIN actors a ON a.id = e.author
    LEFT JOIN contents c ON c.log = e.log AND c.seq = e.seq AND NOT c.erased """
_DECIDED = """CASE e.visibility WHEN 'network-public' THEN greatest(e.decided, l.decided)
              ELSE e.decided END"""
_BY_ROW = _SELECT.format(decided=_DECIDED, rows="numbers(?) CROSS JOIN engrams e ON e.id = value")
_BY_QNFT = _SELECT.format(decided=_DECIDED, rows="texts(?) CROSS JOIN engrams e ON e.qnft = value")
_FIRST_PAGE, _PAGE = 16, 256
# Overwritten in place. A DELETE makes SQLite move rows between pages, which leaves copies of them
# in the gaps, where `secure_delete` does not reach when their own turn comes.
_BLANK = """UPDATE contents
            SET erased = TRUE, salt = zeroblob(32), content = zeroblob(length(content)) WHERE """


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
    return _in_order(db, _BY_ROW, [*rows], 0)


def by_id(db: Database, ids: Iterable[str]) -> list[Engram]:
    return _in_order(db, _BY_QNFT, [*ids], 1)


def _in_order(db: Database, sql: str, keys: Sequence[int | str], column: int) -> list[Engram]:
    found = {each[column]: each for each in db.run(sql, (pack(keys),))} if keys else {}
    return [_engram(found[key]) for key in keys if key in found]


def hold_owners(db: Database, rows: Iterable[int]) -> None:
    """Waits for a withdrawal that is under way, and keeps any other off until the commit."""
    sql = "SELECT DISTINCT log FROM numbers(?) CROSS JOIN engrams e ON e.id = value ORDER BY 1"
    db.lock_readers(sql, (pack(rows),), shared=True)


def wait_for_readers(db: Database, log: int) -> None:
    db.lock_readers("SELECT id FROM logs WHERE id = ?", (log,), shared=False)


def keep_steady(db: Database, served: Sequence[Engram]) -> bool:
    """Holds their owners. False if one has decided anew since these were read."""
    if db.serial or not served:
        return True
    hold_owners(db, (each.row for each in served))
    sql = f"""SELECT e.id, {_DECIDED} FROM numbers(?) CROSS JOIN engrams e ON e.id = value
              JOIN logs l ON l.id = e.log WHERE NOT e.erased"""
    decided = {each.row: each.decided for each in served}
    return dict(db.run(sql, (pack(decided),))) == decided


def has_public(db: Database, ids: Iterable[str]) -> bool:
    sql = """SELECT 1 FROM texts(?) CROSS JOIN engrams e ON e.qnft = value
             WHERE visibility IN ('network-public', 'world-public') LIMIT 1"""
    return bool(db.one(sql, (pack(ids),)))


def salts(db: Database, rows: Iterable[int]) -> dict[int, bytes]:
    sql = """SELECT e.id, salt FROM numbers(?) CROSS JOIN engrams e ON e.id = value
             CROSS JOIN contents c ON c.log = e.log AND c.seq = e.seq"""
    return dict(db.run(sql, (pack(rows),)))


def of_tenant(db: Database, log: int, after_row: int = 0) -> Iterator[Engram]:
    return stream(db, "SELECT id FROM engrams WHERE log = ? AND id > ? ORDER BY id", log, after_row)


def stream(db: Database, sql: str, *parameters: object) -> Iterator[Engram]:
    """The engrams whose rows `sql` selects, in growing pages, as few callers want them all."""
    seen, wanted = set[int](), _FIRST_PAGE
    while True:
        # From the start each time: the operator's facts may change meanwhile.
        rows = [row for (row,) in db.run(f"{sql} LIMIT ?", (*parameters, wanted))]
        new = [row for row in rows if row not in seen]
        for start in range(0, len(new), _PAGE):
            yield from by_row(db, new[start : start + _PAGE])
        if len(rows) < wanted:
            return
        seen.update(new)
        wanted *= 4


def first(db: Database, sql: str, *parameters: object) -> Engram | None:
    """By one query, so that it is as it stood when `sql` chose its row, in the column `engram`."""
    rows = f"({sql} LIMIT 1) chosen CROSS JOIN engrams e ON e.id = chosen.engram"
    found = db.run(_SELECT.format(decided=_DECIDED, rows=rows), parameters).fetchone()
    return _engram(found) if found else None


def of_classes(db: Database, log: int, classes: Iterable[str]) -> list[Engram]:
    sql = """SELECT id FROM engrams WHERE log = ? AND NOT erased
             AND visibility IN (SELECT value FROM texts(?)) ORDER BY id"""
    return by_row(db, [row for (row,) in db.run(sql, (log, pack(classes)))])


def crossed(db: Database, ids: Iterable[str]) -> list[Engram]:
    """Those that came from a peer or went to one. A peer's engram can have no other parent here."""
    sql = (
        _BY_QNFT + "WHERE l.peer IS NOT NULL OR (SELECT count(*) FROM sent WHERE engram = e.id) > 0"
    )
    return [_engram(found) for found in db.run(sql, (pack(ids),))]


def ancestors(db: Database, rows: Iterable[int]) -> set[int]:
    """These engrams and all that they descend from."""
    sql = """WITH RECURSIVE found(id) AS (
                 SELECT value FROM numbers(?)
                 UNION SELECT parent FROM found CROSS JOIN parents ON child = found.id)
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
                 SELECT CAST(NULL AS BIGINT), value FROM numbers(?)
                 UNION SELECT e.id, coalesce(p.parent, r.original) FROM links
                 CROSS JOIN engrams e ON e.id = source
                 CROSS JOIN (SELECT TRUE AS cites UNION ALL SELECT FALSE) kind ON TRUE
                 LEFT JOIN parents p ON cites AND p.child = e.id
                 LEFT JOIN resemblances r ON NOT cites AND r.log = e.log AND r.engram = e.id)
             SELECT * FROM links WHERE child IS NOT NULL AND source IS NOT NULL ORDER BY child"""
    return db.run(sql, (pack(rows),)).fetchall()


def written_before(db: Database, log: int, seq: int) -> list[int]:
    sql = "SELECT id FROM engrams WHERE log = ? AND seq < ? AND NOT erased ORDER BY id"
    return [row for (row,) in db.run(sql, (log, seq))]


def held(db: Database, log: int) -> list[Engram]:
    sql = "SELECT id FROM engrams WHERE log = ? AND held"
    return by_row(db, sorted(row for (row,) in db.run(sql, (log,))))


def put_content(db: Database, log: int, seq: int, salt: bytes, content: bytes) -> None:
    sql = "INSERT INTO contents (log, seq, salt, content, erased) {}"
    db.add(sql, (log, seq, salt, content, False))


def put_tags(db: Database, engram: int, tags: Iterable[str]) -> None:
    for tag in tags:
        db.add("INSERT INTO tags {} ON CONFLICT DO NOTHING", (engram, hashed(tag)))


def erase(db: Database, doomed: Iterable[Engram]) -> None:
    rows = (pack(each.row for each in doomed),)
    among = "IN (SELECT value FROM numbers(?))"
    texts = """SELECT c.id FROM numbers(?) CROSS JOIN engrams e ON e.id = value
               CROSS JOIN contents c ON c.log = e.log AND c.seq = e.seq"""
    db.run(f"{_BLANK} id IN ({texts})", rows)
    db.run(f"DELETE FROM vectors WHERE space IN (SELECT id FROM spaces) AND engram {among}", rows)
    db.run(f"DELETE FROM facts WHERE engram {among}", rows)
    db.run(f"DELETE FROM tags WHERE engram {among}", rows)


def steps_among(db: Database, log: int, ids: Iterable[str]) -> set[str]:
    sql = """SELECT s.qnft FROM texts(?) CROSS JOIN steps s ON s.qnft = value
             CROSS JOIN actors a ON a.id = s.actor WHERE a.log = ?"""
    return {step for (step,) in db.run(sql, (pack(ids), log))}


def erase_step(db: Database, log: int, step: str) -> None:
    db.run(_BLANK + "log = ? AND seq = (SELECT seq FROM steps WHERE qnft = ?)", (log, step))


def erase_reasoning(db: Database, log: int) -> None:
    db.run(_BLANK + "log = ? AND NOT erased", (log,))
