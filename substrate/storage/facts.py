"""Which engrams are facts. Keys stand here as hashes; their erasable text is in `contents`."""

from collections.abc import Iterator

from engramgate.substrate.storage import engrams
from engramgate.substrate.storage.database import Database, hashed
from engramgate.substrate.storage.engrams import Engram

_FACTS = "SELECT engram FROM facts f WHERE f.log = ? "
EVERYONE = 0


def add(db: Database, log: int, engram: int, key: str) -> None:
    db.run("INSERT INTO facts (engram, log, key) VALUES (?, ?, ?)", (engram, log, hashed(key)))


def make_findable(
    db: Database, engram: int, scope: str, loads_for: int | None, layer: str, importance: int
) -> None:
    """`loads_for` is an actor's row, EVERYONE, or None for nobody."""
    sql = "UPDATE facts SET scope = ?, loads_for = ?, layer = ?, importance = ? WHERE engram = ?"
    db.run(sql, (hashed(scope), loads_for, layer, importance, engram))


def supersede(db: Database, engram: int) -> None:
    db.run("UPDATE engrams SET superseded = TRUE WHERE id = ?", (engram,))
    db.run("UPDATE facts SET scope = NULL, loads_for = NULL WHERE engram = ?", (engram,))


def versions(db: Database, log: int, key: str) -> Iterator[Engram]:
    """Newest first."""
    return engrams.stream(db, _FACTS + "AND f.key = ? ORDER BY f.engram DESC", log, hashed(key))


def current(db: Database, log: int, key: str) -> Engram | None:
    newest = engrams.first(db, _FACTS + "AND key = ? ORDER BY engram DESC", log, hashed(key))
    return None if newest is None or newest.superseded else newest


def findable(db: Database, log: int, scope: str | None) -> Iterator[Engram]:
    """Newest first."""
    if scope is None:
        return engrams.stream(db, _FACTS + "AND f.scope IS NOT NULL ORDER BY f.engram DESC", log)
    return engrams.stream(db, _FACTS + "AND f.scope = ? ORDER BY f.engram DESC", log, hashed(scope))


def loadable(db: Database, log: int, layer: str, actor: int) -> Iterator[Engram]:
    """Most important first, and then newest."""
    sql = """AND f.layer = ? AND f.loads_for IS NOT NULL AND f.loads_for IN (0, ?)
             ORDER BY f.importance DESC, f.engram DESC"""
    return engrams.stream(db, _FACTS + sql, log, layer, actor)
