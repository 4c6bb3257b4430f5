"""What the store asks of a database. sqlite/ and postgres/ answer it.

A query is written once, in the SQL that both have, with these additions:

  ? and ?1               a parameter
  numbers(?), texts(?)   a table of one column, `value`, from a list that `pack` made
  CROSS JOIN ... ON      a join that goes through its left side and looks up its right, a table
  greatest, zeroblob     as in PostgreSQL and in SQLite
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal, NamedTuple, Protocol

import msgspec

from engramgate.substrate.errors import StoreError

PATIENCE_S = 60
BEING_MOVED = "is already being moved to another embedder or place"
CLOSED = "closed"  # the setting that says why a store takes no writes, during a move and after

# A transaction takes its locks in this order, so that no two wait for each other.
Lock = Literal[
    "opening",  # of the store
    "tokens",  # of its servers
    "peers",  # their list, and the copies of their engrams
    "citing",  # shared by those who cite a tenant; its export waits for them
    "name",  # of a tenant that is being founded
    "log",  # one writer at a time
    "mirror",  # an audience's collection on a Chroma server
    "audience",  # a public one, while its changes are numbered
    "requests",  # only ever tried
]

_encode = msgspec.json.Encoder().encode


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Signing(NamedTuple):
    tenant: str
    actor: str


class Interrupted(StoreError):
    """The transaction broke off, and may be run again. `in_doubt`: it may have committed."""

    in_doubt = False


class Database(Protocol):
    """Threads may share it. Queries run inside `transaction`, and faults are `StoreError`s."""

    @property
    def serial(self) -> bool:
        """Whether a transaction that writes keeps all others out, so that locks do nothing."""

    @property
    def epoch(self) -> object:
        """Changes when the database may have gone back in time, as after a failover."""

    def transaction(
        self, *, write: bool = True, alone: bool = False, by: Signing | None = None
    ) -> AbstractContextManager[None]:
        """One that only reads sees one moment. One that writes sees each commit as it comes.

        `alone` keeps every other writer out. `by` is whose statements it is for.
        """

    def lock(self, kind: Lock, keys: Iterable[object] = ("",), *, shared: bool = False) -> None:
        """Until the transaction ends. The wait may come only with the next query."""

    def lock_readers(self, logs: str, parameters: Sequence[Any], *, shared: bool) -> None:
        """Of the logs whose rows that query gives, in order. It comes before "audience".

        Those who are served a tenant's engrams share it, and a withdrawal waits for them.
        """

    def try_lock(self, kind: Lock, key: object = "") -> bool: ...
    def now_ms(self) -> int:
        """By one clock for all of the store's processes."""

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> Rows: ...
    def one(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first column of the first row, or None."""

    def expect(self, select: str, parameters: Sequence[Any] = ()) -> None:
        """A hint that saves a round trip: this may be answered along with the next query.

        The answer is used once, and dropped at the next lock. It misses changes made meanwhile.
        """

    def add(self, insert: str, row: Sequence[Any]) -> None:
        """`insert` has {} for its VALUES. Rows are sent together, before the next query."""

    def new_row(self, table: str) -> int:
        """An id for a row that this transaction will add."""

    def skip_ids(self, table: str) -> None:
        """After rows were added with ids from another database."""

    def turn(self, actor: str, *, take: bool) -> AbstractContextManager[None]:
        """Waits while any process has this agent's turn to sign. With `take`, then holds it.

        Without, the wait may be left to the transaction `by` that agent.
        """

    def scrub(self) -> None:
        """Clears what was just erased from the database's journal, where that can be done."""

    def vacuum(self) -> None:
        """Writes anew the files that erased texts were in."""

    def close(self) -> None: ...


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
        sql = "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2"
        db.run(sql, (name, value))
