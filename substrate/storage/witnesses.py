"""The witnesses that the operator lists, and their cosignatures."""

from engramgate.substrate.log.cosignatures import Cosignature, WitnessKey
from engramgate.substrate.storage.database import Database

_HOUR_MS = 3_600_000


def listed(db: Database) -> dict[WitnessKey, str]:
    """Each one's URL."""
    found = db.run("SELECT * FROM witnesses ORDER BY vkey")
    return {WitnessKey.parse(vkey): url for vkey, url in found}


def put(db: Database, witness: WitnessKey, url: str) -> None:
    sql = "INSERT INTO witnesses VALUES (?1, ?2) ON CONFLICT (vkey) DO UPDATE SET url = ?2"
    db.run(sql, (str(witness), url))


def remove(db: Database, witness: WitnessKey) -> None:
    db.run("DELETE FROM witnesses WHERE vkey = ?", (str(witness),))


def cosigned_size(db: Database, log: int, witness: WitnessKey) -> int:
    sql = "SELECT max(size) FROM cosignatures WHERE log = ? AND witness = ?"
    return int(db.one(sql, (log, str(witness))) or 0)


def keep(db: Database, log: int, checkpoint: str, cosignature: Cosignature) -> None:
    sql = """INSERT INTO cosignatures VALUES (?, ?, ?, ?, ?) ON CONFLICT (log, witness, hour)
             DO UPDATE SET size = excluded.size, note = excluded.note
             WHERE excluded.size > cosignatures.size"""
    witness, size, time_ms, line = cosignature
    db.run(sql, (log, str(witness), time_ms // _HOUR_MS, size, checkpoint + line))


def notes(db: Database, log: int, size: int) -> list[tuple[str, int, str]]:
    """(witness, size, cosigned checkpoint) within a log of that size, smallest first."""
    sql = """SELECT witness, size, note FROM cosignatures WHERE log = ? AND size <= ?
             ORDER BY size, hour, witness"""
    return db.run(sql, (log, size)).fetchall()
