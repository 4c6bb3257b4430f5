"""Copies of peers' engrams, with their proofs.

A copy is an engram like any other to lineage and the copy rule. It is in no audience, and its
text is served only when its owner has just given it again.
"""

from collections.abc import Iterable
from typing import NamedTuple

from engramgate.substrate.log.visibility import Visibility
from engramgate.substrate.storage import engrams, peers
from engramgate.substrate.storage.database import Database, pack, put_setting, setting


class Head(NamedTuple):
    size: int
    root: bytes


class Copy(NamedTuple):
    """`head` is the checkpoint of its proof, and `digest` the hash of the hit as it arrived."""

    id: str
    tenant: str
    tenant_qnft: str
    author: str
    author_qnft: str
    seq: int
    time_ms: int
    visibility: Visibility
    parent_chain: tuple[str, ...]
    salt: bytes
    content: bytes
    head: Head
    digest: bytes
    proof: bytes


def already_checked(db: Database, peer: int, digest: bytes) -> str | None:
    """The id of the copy that this very hit made, if nothing has happened to it since."""
    sql = """SELECT e.qnft FROM proofs p CROSS JOIN engrams e ON e.id = p.engram
             CROSS JOIN logs l ON l.id = e.log WHERE digest = ? AND l.peer = ?
             AND p.size = e.decided + 1 AND e.visibility != 'private' AND NOT e.erased"""
    id: str | None = db.one(sql, (digest, peer))
    return id


def heads(db: Database, logs: Iterable[str]) -> dict[str, Head]:
    sql = "SELECT log, size, h.root FROM texts(?) CROSS JOIN heads h ON log = value"
    return {log: Head(*head) for log, *head in db.run(sql, (pack(logs),))}


def put_head(db: Database, peer: int, log: str, head: Head) -> None:
    sql = """INSERT INTO heads {} ON CONFLICT (log) DO UPDATE
             SET peer = excluded.peer, size = excluded.size, root = excluded.root"""
    db.add(sql, (log, peer, *head))


def keep(db: Database, peer: int, copy: Copy) -> bool:
    """False if its proof is older than a withdrawal that the peer has told of."""
    sql = "SELECT 1 FROM withdrawals WHERE peer = ? AND engram = ? AND (erased OR seq >= ?)"
    if db.one(sql, (peer, copy.id, copy.head.size)):
        return False
    log, author = peers.put_agent(db, peer, *copy[1:5])
    if (row := db.one("SELECT id FROM engrams WHERE qnft = ?", (copy.id,))) is None:
        row = _add(db, log, author, copy)
    else:
        sql = """UPDATE engrams SET visibility = ?1, decided = ?2, erased = FALSE
                 WHERE id = ?3 AND (decided <= ?2 OR erased)"""
        db.run(sql, (copy.visibility, copy.head.size - 1, row))
        sql = """UPDATE contents SET salt = ?, content = ?, erased = FALSE
                 WHERE log = ? AND seq = ? AND erased"""
        if db.run(sql, (copy.salt, copy.content, log, row)).rowcount:
            put_setting(db, "restored_copies", str(count_restored(db) + 1))
    proof = (row, copy.head.size, copy.digest)
    db.run("DELETE FROM proofs WHERE (engram = ? AND size = ?) OR digest = ?", proof)
    db.add("INSERT INTO proofs (engram, size, digest, lines) {}", (*proof, copy.proof))
    return True


def count_restored(db: Database) -> int:
    """How often a text that `forget` erased has come back."""
    return int(setting(db, "restored_copies") or 0)


def _add(db: Database, log: int, author: int, copy: Copy) -> int:
    # Its row stands for its position, which a peer that has forked could use twice.
    row, parents = db.new_row("engrams"), pack(copy.parent_chain)
    place = (row, copy.id, log, row, copy.time_ms, author, copy.visibility, "[]", parents)
    db.add("INSERT INTO engrams {}", (*place, 0, 0, 0, 0, 0, 0, copy.head.size - 1, None))
    engrams.put_content(db, log, row, copy.salt, copy.content)
    if copy.parent_chain:
        here = {each.id: each.row for each in engrams.crossed(db, copy.parent_chain)}
        for id in copy.parent_chain:
            table, link = (
                ("parents", (row, here[id])) if id in here else ("awaited_parents", (id, row))
            )
            db.add(f"INSERT INTO {table} {{}}", link)
    sql = "INSERT INTO parents SELECT child, ? FROM awaited_parents WHERE parent = ?"
    if db.run(sql, (row, copy.id)).rowcount:
        db.run("DELETE FROM awaited_parents WHERE parent = ?", (copy.id,))
    return row


def withdraw(db: Database, peer: int, id: str, seq: int, erased: bool) -> bool:
    """Whether the text is erased, now or by a delivery that may not have lived to scrub it."""
    sql = """INSERT INTO withdrawals VALUES (?, ?, ?, ?) ON CONFLICT (peer, engram) DO UPDATE
             SET seq = greatest(withdrawals.seq, excluded.seq),
                 erased = withdrawals.erased OR excluded.erased"""
    db.run(sql, (peer, id, seq, erased))
    found = [each for each in engrams.by_id(db, [id]) if each.peer == peer]
    if found and erased:
        _erase(db, found)
    elif found and found[0].decided < seq:
        db.run("UPDATE engrams SET visibility = 'private' WHERE id = ?", (found[0].row,))
    return bool(found and erased)


def forget(db: Database, peer: int) -> None:
    """No withdrawal can arrive from a peer that is not listed. Proofs stay, for bundles."""
    of_peer = "log IN (SELECT id FROM logs WHERE peer = ?)"
    db.run(f"UPDATE engrams SET visibility = 'private' WHERE {of_peer}", (peer,))
    rows = db.run(f"SELECT id FROM engrams WHERE {of_peer} AND NOT erased", (peer,)).fetchall()
    _erase(db, engrams.by_row(db, (row for (row,) in rows)))
    db.run("DELETE FROM heads WHERE peer = ?", (peer,))
    db.run("DELETE FROM withdrawals WHERE peer = ?", (peer,))


def _erase(db: Database, doomed: list[engrams.Engram]) -> None:
    engrams.erase(db, doomed)
    sql = "UPDATE engrams SET erased = TRUE WHERE id IN (SELECT value FROM numbers(?))"
    db.run(sql, (pack(each.row for each in doomed),))


def proof_of(db: Database, id: str, size: int) -> bytes:
    """The last within that much of its owner's log. A read names one size for all its hits."""
    sql = """SELECT lines FROM proofs WHERE engram = (SELECT id FROM engrams WHERE qnft = ?)
             AND size <= ? ORDER BY size DESC LIMIT 1"""
    lines: bytes = db.one(sql, (id, size))
    return lines
