"""Notices that are due: the citation is logged, and the owner's log does not tell of it yet."""

from collections.abc import Iterable

import msgspec

from engramgate.substrate.log.statements import NoticeBody
from engramgate.substrate.storage.database import Database, pack


class Due(msgspec.Struct):
    """`withdrawn` has the last decision on each cited engram that the log `by` saw withdrawn."""

    body: NoticeBody
    by: int = 0
    withdrawn: dict[str, int] = {}


def add(db: Database, owner: str, due: Due) -> None:
    db.add("INSERT INTO due_notices (log, notice) {}", (owner, msgspec.json.encode(due)))


def owners(db: Database) -> list[str]:
    return [owner for (owner,) in db.run("SELECT DISTINCT log FROM due_notices")]


def page(db: Database, owner: str, limit: int) -> dict[int, Due]:
    sql = "SELECT id, notice FROM due_notices WHERE log = ? ORDER BY id LIMIT ?"
    return {row: msgspec.json.decode(due, type=Due) for row, due in db.run(sql, (owner, limit))}


def remove(db: Database, rows: Iterable[int]) -> None:
    db.run("DELETE FROM due_notices WHERE id IN (SELECT value FROM numbers(?))", (pack(rows),))
