"""What peers have had from this store, and the messages that are owed to them.

A message is stored in the commit of the statement that causes it, and sent afterwards. So no write
waits for a peer, and a crash loses no message. A restored backup sends its messages again, and the
peer enters each notice only once.
"""

from collections.abc import Iterable

from engramgate.substrate.log.canonical import canonical_record
from engramgate.substrate.log.messages import Message
from engramgate.substrate.storage.database import Database, pack


def post(db: Database, peer: int, message: Message) -> None:
    db.add("INSERT INTO outbox (peer, message) {}", (peer, canonical_record(message)))


def waiting(db: Database) -> dict[int, int]:
    """How many messages, by peer."""
    return dict(db.run("SELECT peer, count(*) FROM outbox GROUP BY peer ORDER BY peer"))


def page(db: Database, peer: int, but: Iterable[int], limit: int) -> list[tuple[int, bytes]]:
    """Always from the start, as a message may commit after one with a higher id."""
    sql = """SELECT id, message FROM outbox
             WHERE peer = ? AND id NOT IN (SELECT value FROM numbers(?)) ORDER BY id LIMIT ?"""
    return db.run(sql, (peer, pack(but), limit)).fetchall()


def remove(db: Database, rows: Iterable[int]) -> None:
    db.run("DELETE FROM outbox WHERE id IN (SELECT value FROM numbers(?))", (pack(rows),))


def drop(db: Database, peer: int) -> None:
    db.run("DELETE FROM outbox WHERE peer = ?", (peer,))


def mark_sent(db: Database, peer: int, engrams: Iterable[int], *, is_open: bool) -> None:
    """`is_open` is what that peer believes."""
    sql = """INSERT INTO sent SELECT value, ?, ? FROM numbers(?) WHERE true
             ON CONFLICT (engram, peer) DO UPDATE SET is_open = excluded.is_open
             WHERE sent.is_open != excluded.is_open"""
    db.run(sql, (peer, is_open, pack(sorted(engrams))))  # rows are locked in this order


def holders(db: Database, engrams: Iterable[int]) -> list[tuple[int, int, str, bool]]:
    """(engram, peer, its first key, whether it believes the engram open)."""
    sql = """SELECT engram, peer, p.key, is_open FROM numbers(?) j
             CROSS JOIN sent ON engram = j.value CROSS JOIN peers p ON p.id = peer
             ORDER BY engram, peer"""
    return db.run(sql, (pack(engrams),)).fetchall()


def was_told(db: Database, log: int, by_log: str, by_engram: str) -> bool:
    sql = "SELECT 1 FROM told WHERE log = ? AND by_log = ? AND by_engram = ?"
    return bool(db.one(sql, (log, by_log, by_engram)))


def was_asked(db: Database, time_ms: int, digest: bytes) -> bool:
    return bool(
        db.one("SELECT 1 FROM requests WHERE time_ms = ? AND digest = ?", (time_ms, digest))
    )


def claim_request(db: Database, time_ms: int, digest: bytes, forget_before_ms: int) -> bool:
    if db.try_lock("requests"):
        db.run("DELETE FROM requests WHERE time_ms < ?", (forget_before_ms,))
    sql = "INSERT INTO requests VALUES (?, ?) ON CONFLICT DO NOTHING"
    return db.run(sql, (time_ms, digest)).rowcount == 1
