"""Queries for retention and for moving to another embedder."""

from engramgate.substrate.storage.audiences import Space
from engramgate.substrate.storage.database import Database, setting


def retention_policies(db: Database) -> list[tuple[int, str, str, int]]:
    """(log, its name, class, days)."""
    sql = """SELECT l.id, l.name, substr(p.name, 11), CAST(p.value AS INTEGER)
             FROM policies p JOIN logs l ON l.id = p.log WHERE p.name LIKE 'retention:%'
             ORDER BY l.id, p.name"""
    return db.run(sql).fetchall()


def expired(db: Database, log: int, visibility: str, before_ms: int) -> list[str]:
    sql = """SELECT qnft FROM engrams WHERE log = ? AND visibility = ? AND time_ms < ?
             AND NOT erased AND NOT held AND NOT permanent ORDER BY id"""
    return [qnft for (qnft,) in db.run(sql, (log, visibility, before_ms))]


def next_space(db: Database) -> Space | None:
    row = db.run("SELECT * FROM spaces WHERE id > ?", (int(setting(db, "space") or 0),)).fetchone()
    return Space(*row) if row else None


def drop_space(db: Database, space: Space) -> None:
    db.run("DELETE FROM vectors WHERE space = ?", (space.row,))
    db.run("DELETE FROM spaces WHERE id = ?", (space.row,))


def size_of(db: Database, space: Space) -> int:
    return int(db.one("SELECT count(*) FROM vectors WHERE space = ?", (space.row,)))


def not_yet_in(db: Database, new: Space, old: Space, after: int, limit: int) -> list[int]:
    sql = """SELECT engram FROM vectors v WHERE space = ? AND engram > ?
             AND (SELECT count(*) FROM vectors WHERE space = ? AND engram = v.engram) = 0
             ORDER BY engram LIMIT ?"""
    return [engram for (engram,) in db.run(sql, (old.row, after, new.row, limit))]
