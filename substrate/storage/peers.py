"""The operators that this one lists, and the names of their tenants and agents."""

from typing import Any, NamedTuple

from engramgate.substrate.log.succession import Line
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.keys import line_of, pack_successors

_PEERS = "SELECT id, name, url, timeout, key, successors FROM peers "


class KnownPeer(NamedTuple):
    """`url` is None for one that is no longer listed. `line` is as far as it has been shown."""

    row: int
    name: str
    url: str | None
    timeout: float
    line: Line

    @property
    def key(self) -> str:
        return self.line.identity

    @property
    def vkey(self) -> str:
        return str(self.line.first)


def _peers(db: Database, condition: str, *parameters: Any) -> list[KnownPeer]:
    found = db.run(_PEERS + condition, parameters)
    return [KnownPeer._make((*row[:4], line_of(*row[4:]))) for row in found]


def listed(db: Database) -> list[KnownPeer]:
    return _peers(db, "WHERE url IS NOT NULL ORDER BY id")


def by_row(db: Database, row: int) -> KnownPeer:
    return _peers(db, "WHERE id = ?", row)[0]


def with_key(db: Database, key: str) -> KnownPeer | None:
    return next(iter(_peers(db, "WHERE key = ?", key)), None)


def named(db: Database, name: str) -> KnownPeer | None:
    """The one that is listed under this name, or else the last that was."""
    return next(iter(_peers(db, "WHERE name = ? ORDER BY url IS NULL, id DESC", name)), None)


def put(db: Database, key: str, name: str, url: str, timeout: float) -> None:
    sql = """INSERT INTO peers (key, name, url, timeout, successors) VALUES (?, ?, ?, ?, '[]')
             ON CONFLICT (key) DO UPDATE
             SET name = excluded.name, url = excluded.url, timeout = excluded.timeout"""
    db.run(sql, (key, name, url, timeout))


def unlist(db: Database, peer: int) -> None:
    db.run("UPDATE peers SET url = NULL, successors = '[]' WHERE id = ?", (peer,))


def follow(db: Database, peer: int, line: Line) -> None:
    """Refuses a line that does not extend the one that is stored by now."""
    db.lock("peers")
    line = by_row(db, peer).line.followed_to(line.successors)
    db.run("UPDATE peers SET successors = ? WHERE id = ?", (pack_successors(line), peer))


def put_agent(
    db: Database, peer: int, tenant: str, tenant_qnft: str, agent: str, agent_qnft: str
) -> tuple[int, int]:
    """The rows of that log and that actor. A QNFT fixes the name, so none is ever changed."""
    sql = """INSERT INTO logs (qnft, name, opted_in, peer) VALUES (?, ?, TRUE, ?)
             ON CONFLICT DO NOTHING"""
    db.run(sql, (tenant_qnft, tenant, peer))
    log = db.one("SELECT id FROM logs WHERE qnft = ?", (tenant_qnft,))
    sql = """INSERT INTO actors (log, qnft, name, cause, tier, roles, may_publish)
             VALUES (?, ?, ?, ?, 'member', '[]', FALSE) ON CONFLICT DO NOTHING"""
    db.run(sql, (log, agent_qnft, agent, b""))
    return log, db.one("SELECT id FROM actors WHERE log = ? AND qnft = ?", (log, agent_qnft))
