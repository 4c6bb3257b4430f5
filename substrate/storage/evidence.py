"""What an export needs to find."""

from engramgate.substrate.storage.database import Database


def foreign_parents(db: Database, log: int, size: int) -> list[tuple[str, str, int, int]]:
    """(tenant, engram, its seq, how much of that log shows consent) for what `log` cited."""
    sql = """
        SELECT l.qnft, p.qnft, p.seq, min(s.size)
        FROM served s CROSS JOIN engrams p ON p.id = s.engram CROSS JOIN logs l ON l.id = p.log
        WHERE s.is_foreign AND s.log = ?1 AND s.seq < ?2 AND s.engram IN (
            SELECT parent FROM engrams c JOIN parents ON child = c.id
            WHERE c.log = ?1 AND c.seq < ?2)
        GROUP BY p.id ORDER BY l.qnft, p.seq"""
    return db.run(sql, (log, size)).fetchall()


def seq_of_text(db: Database, log: int, qnft: str) -> int | None:
    """The entry of this tenant's engram or step, unless its text is erased."""
    sql = """SELECT seq FROM contents WHERE log = ?1 AND NOT erased AND seq IN (
                 SELECT seq FROM engrams WHERE qnft = ?2 AND log = ?1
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
