"""A store's tables as plain rows, which both databases hold alike."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.sqlite import schema

_PAGE = 250
Row = Sequence[Any]


class Table(NamedTuple):
    name: str
    columns: tuple[str, ...]
    key: tuple[str, ...]

    @property
    def insert(self) -> str:
        return f"INSERT INTO {self.name} ({', '.join(self.columns)}) {{}}"

    def count(self, db: Database) -> int:
        return int(db.one(f"SELECT count(*) FROM {self.name}"))

    def row_at(self, db: Database, position: int) -> Row:
        row: Row = db.run(self._select("", "1 OFFSET ?"), (position,)).fetchone()
        return row

    def page(self, db: Database, after: Row | None) -> list[Row]:
        """The rows that follow that one."""
        if after is None:
            return db.run(self._select("", str(_PAGE))).fetchall()
        where = f"WHERE ({', '.join(self.key)}) > ({', '.join('?' * len(self.key))})"
        key = [after[self.columns.index(column)] for column in self.key]
        return db.run(self._select(where, str(_PAGE)), key).fetchall()

    def pages(self, db: Database) -> Iterator[list[Row]]:
        page = self.page(db, None)
        while page:
            yield page
            page = self.page(db, page[-1])

    def _select(self, where: str, limit: str) -> str:
        columns, key = ", ".join(self.columns), ", ".join(self.key)
        return f"SELECT {columns} FROM {self.name} {where} ORDER BY {key} LIMIT {limit}"


@cache
def tables() -> tuple[Table, ...]:
    """As SQLite's migrations leave them."""
    with closing(sqlite3.connect(":memory:")) as empty:
        schema.upgrade(empty, Path())

        def column(sql: str, *parameters: str) -> tuple[str, ...]:
            return tuple(name for (name,) in empty.execute(sql, parameters))

        return tuple(
            Table(
                name,
                column("SELECT name FROM pragma_table_info(?) ORDER BY cid", name),
                column("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", name),
            )
            for name in column(
                "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
            )
        )


def fill(db: Database, copy: sqlite3.Connection) -> None:
    """Makes an empty SQLite database into the store as it stands at one moment."""
    schema.upgrade(copy, Path())
    copy.execute("BEGIN")
    with db.transaction(write=False):
        for table in tables():
            sql = table.insert.format(f"VALUES ({', '.join('?' * len(table.columns))})")
            for page in table.pages(db):
                copy.executemany(sql, page)
    copy.execute("COMMIT")
