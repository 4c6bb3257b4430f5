"""Who was served what, and what has been recorded of its use. Nothing here authorises."""

from collections.abc import Iterable
from typing import NamedTuple

from engramgate.substrate.storage.database import Database, pack
from engramgate.substrate.storage.engrams import Engram


class Retrieval(NamedTuple):
    engram: str
    tenant: str
    tenant_qnft: str
    agent: str
    agent_qnft: str
    step: str
    time_ms: int


def served_from_others(db: Database, tenant: str, after: int) -> list[tuple[int, int]]:
    """(seq, engram) of the other tenants' engrams that this tenant was served after an entry."""
    sql = """SELECT seq, engram FROM served WHERE is_foreign AND seq > ?
             AND log = (SELECT id FROM logs WHERE qnft = ?) ORDER BY seq, engram"""
    return db.run(sql, (after, tenant)).fetchall()


def served_to(db: Database, actor: int, before: int) -> list[tuple[int, int]]:
    """(seq, engram) of all that an actor was served before an entry, in order."""
    sql = "SELECT seq, engram FROM served WHERE actor = ? AND seq < ? ORDER BY seq, engram"
    return db.run(sql, (actor, before)).fetchall()


def served_among(db: Database, actor: int, rows: Iterable[int]) -> set[int]:
    sql = "SELECT engram FROM numbers(?) CROSS JOIN served ON actor = ? AND engram = value"
    return {row for (row,) in db.run(sql, (pack(rows), actor))}


def add_retrieval(db: Database, engram: Engram, step: str, actor: int, time_ms: int) -> None:
    sql = "INSERT INTO retrievals {} ON CONFLICT DO NOTHING"
    db.add(sql, (engram.log, engram.row, step, actor, time_ms))


def retrievals(db: Database, log: int) -> list[Retrieval]:
    sql = """SELECT e.qnft, l.name, l.qnft, a.name, a.qnft, r.step, r.time_ms FROM retrievals r
             CROSS JOIN engrams e ON e.id = r.engram CROSS JOIN actors a ON a.id = r.actor
             CROSS JOIN logs l ON l.id = a.log WHERE r.log = ? ORDER BY r.engram, r.step"""
    return [*map(Retrieval._make, db.run(sql, (log,)))]


def names_of(db: Database, tenant: str, agent: str) -> tuple[str, str]:
    """For these QNFTs, which may be of a peer's."""
    sql = """SELECT l.name, a.name FROM logs l
             CROSS JOIN actors a ON a.log = l.id AND a.qnft = ?2 WHERE l.qnft = ?1"""
    names: tuple[str, str] = db.run(sql, (tenant, agent)).fetchone()
    return names


def add_resemblance(db: Database, log: int, engram: int, original: int) -> None:
    db.add("INSERT INTO resemblances {}", (log, engram, original))


def resemblances(db: Database, log: int) -> list[tuple[int, str]]:
    """(the tenant's engram, the id of what it resembles), oldest first."""
    sql = """SELECT r.engram, e.qnft FROM resemblances r CROSS JOIN engrams e ON e.id = r.original
             WHERE r.log = ? ORDER BY r.engram, r.original"""
    return db.run(sql, (log,)).fetchall()


def claim_late_notice(db: Database, engram: Engram, by_log: int) -> bool:
    """True for that tenant's first citation since the engram was withdrawn."""
    sql = "INSERT INTO late_notices VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    return db.run(sql, (engram.row, by_log, engram.decided)).rowcount == 1
