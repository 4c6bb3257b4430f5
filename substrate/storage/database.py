"""What the store asks of a database. sqlite/ answers it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from hashlib import sha256
from typing import Any, Protocol

import msgspec

_encode = msgspec.json.Encoder().encode


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...
    def close(self) -> None: ...


class Database(Protocol):
    """Threads may share it. Queries run inside `transaction`, and faults are `StoreError`s."""

    def transaction(self, *, write: bool = True) -> AbstractContextManager[None]: ...
    def run(self, sql: str, parameters: Sequence[Any] = ()) -> Rows: ...
    def one(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first column of the first row, or None."""

    def add(self, insert: str, row: Sequence[Any]) -> None:
        """`insert` stops short of VALUES. Rows are sent together, before the next query."""

    def new_row(self, table: str) -> int:
        """An id for a row that this transaction will add."""

    def alone(self) -> AbstractContextManager[object]:
        """Keeps this process's other threads out, over several transactions."""

    def turn(self, actor: str, *, take: bool) -> AbstractContextManager[None]:
        """Waits while any process has this agent's turn to sign. With `take`, then holds it."""

    def scrub(self) -> None:
        """Clears what was just erased from the database's journal."""


def pack(items: Iterable[str | int]) -> str:
    return _encode(list(items)).decode()


@lru_cache(maxsize=1024)
def unpack(text: str) -> tuple[str, ...]:
    return tuple(msgspec.json.decode(text))


def hashed(text: str) -> bytes:
    """Keys and tags are looked up by this, so that their text stands only where it is erasable."""
    return sha256(text.encode()).digest()


def setting(db: Database, name: str) -> str | None:
    value: str | None = db.one("SELECT value FROM settings WHERE name = ?", (name,))
    return value


def put_setting(db: Database, name: str, value: str) -> None:
    if setting(db, name) != value:
        db.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, value))
