"""What an export needs to find."""

from engramgate.substrate.storage.database import Database, pack


def foreign_parents(db: Database, log: int, size: int) -> list[tuple[str, str, int, int]]:
    """(tenant, engram, its seq, how much of that log shows consent) for what `log` cited."""
    sql = """SELECT DISTINCT parent FROM engrams c CROSS JOIN parents ON child = c.id
             WHERE c.log = ? AND c.seq < ?"""
    parents = {parent for (parent,) in db.run(sql, (log, size))}
    sql = """SELECT engram, min(size) FROM served WHERE is_foreign AND log = ? AND seq < ?
             GROUP BY engram"""
    sizes = {row: shown for row, shown in db.run(sql, (log, size)) if row in parents}
    sql = """SELECT l.qnft, p.qnft, p.seq, p.id FROM numbers(?) CROSS JOIN engrams p ON p.id = value
             CROSS JOIN logs l ON l.id = p.log ORDER BY l.qnft, p.seq"""
    return [(owner, id, seq, sizes[row]) for owner, id, seq, row in db.run(sql, (pack(sizes),))]


def seq_of_text(db: Database, log: int, qnft: str) -> int | None:
    """The entry of this tenant's engram or step, unless its text is erased."""
    sql = """SELECT seq FROM contents WHERE log = ?1 AND NOT erased AND seq IN (
                 SELECT seq FROM engrams WHERE qnft = ?2 AND log + 0 = ?1
                 UNION SELECT seq FROM steps s JOIN actors a ON a.id = s.actor
                 WHERE s.qnft = ?2 AND a.log = ?1)"""
    seq: int | None = db.one(sql, (log, qnft))
    return seq


def texts(db: Database, log: int, start: int, end: int) -> list[tuple[int, bytes, bytes]]:
    sql = """SELECT seq, salt, content FROM contents
             WHERE log = ? AND seq >= ? AND seq < ? AND NOT erased ORDER BY seq"""
    return db.run(sql, (log, start, end)).fetchall()


def no_read_entries(db: Database, log: int) -> set[int]:
    return {seq for (seq,) in db.run("SELECT seq FROM engrams WHERE log = ? AND no_read", (log,))}
