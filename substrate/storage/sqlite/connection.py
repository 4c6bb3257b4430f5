"""The connection: opening, transactions, and SQLite's errors in plain words."""

import re
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from engramgate.substrate.errors import StoreError
from engramgate.substrate.storage.database import CLOSED, PATIENCE_S, Lock, Signing, setting
from engramgate.substrate.storage.sqlite import locks, schema

OLDEST = (3, 35, 0)  # for RETURNING
_ROWS_A_STATEMENT = 100
_ADVICE = {
    sqlite3.SQLITE_FULL: "; free some space and try again",
    sqlite3.SQLITE_IOERR: "; if the disk is full, free some space and try again",
    sqlite3.SQLITE_BUSY: f"; another process has held it for {PATIENCE_S} s",
    sqlite3.SQLITE_CORRUPT: "; restore it from a backup",
}


def check_version() -> None:
    if sqlite3.sqlite_version_info < OLDEST:
        found, needed = (".".join(map(str, each)) for each in (sqlite3.sqlite_version_info, OLDEST))
        raise StoreError(
            f"this Python has SQLite {found}, and the store needs SQLite {needed} or newer"
        )


def is_open(database: Path) -> bool:
    """By any process. Asks SQLite, because a `shared` opener does not take the folder's lock."""
    if not database.is_file():
        return False
    try:
        with closing(sqlite3.connect(database, timeout=0)) as connection:
            connection.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def connect(path: Path | None, mode: str = "rwc") -> sqlite3.Connection:
    """With no path, to a database in a file that has no name and ends with the process."""
    return sqlite3.connect(
        "" if path is None else f"{path.absolute().as_uri()}?mode={mode}",
        uri=True,
        timeout=PATIENCE_S,
        isolation_level=None,
        check_same_thread=False,
    )


def explained(path: Path, error: sqlite3.Error) -> StoreError:
    advice = _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "")
    return StoreError(f"cannot use {path}: {error}{advice}")


@lru_cache(maxsize=512)
def _in_dialect(sql: str) -> str:
    return re.sub(r"\b(numbers|texts)\(", "json_each(", sql).replace("greatest(", "max(")


class SQLite:
    """One connection, used by one thread at a time. A `mover` may write to a closed store."""

    serial, epoch = True, None

    def __init__(self, path: Path, *, read_only: bool = False, mover: bool = False) -> None:
        self.path, self._mover = path, mover
        self._folder = str(path.parent)
        self._lock = threading.RLock()
        self._writing: AbstractContextManager[None] = nullcontext()
        self._waiting: dict[str, list[Sequence[Any]]] = {}
        self._last_rows: dict[str, int] = {}
        self._closed = False
        with ExitStack() as cleanup:
            try:
                (self._open_to_read if read_only else self._open_to_write)(cleanup)
            except sqlite3.Error as error:
                raise explained(path, error) from None
            self._cleanup = cleanup.pop_all()

    def _open_to_read(self, cleanup: ExitStack) -> None:
        """An older format is read through an upgraded copy, and stays as it is."""
        self._connection = cleanup.enter_context(closing(connect(self.path, "ro")))
        if 0 < schema.version_of(self._connection, self.path) < schema.VERSION:
            with closing(self._connection) as old:
                self._connection = cleanup.enter_context(closing(connect(None)))
                old.backup(self._connection)
            schema.upgrade(self._connection, self.path)

    def _open_to_write(self, cleanup: ExitStack) -> None:
        self._connection = cleanup.enter_context(closing(connect(self.path)))
        version = schema.version_of(self._connection, self.path)
        self._writing = cleanup.enter_context(closing(locks.WriteLock(self.path.parent)))
        self.run("PRAGMA synchronous = FULL")
        self.run("PRAGMA secure_delete = ON")  # or erased text would linger in free pages
        self.run("PRAGMA cache_size = -131072")
        self.run("PRAGMA temp_store = MEMORY")
        with self._writing:
            self.run("PRAGMA journal_mode = WAL")
            if 0 < version < schema.VERSION:
                self._refuse_to_upgrade_beside_others(version)
            schema.upgrade(self._connection, self.path)
            # A crash may have come between an erasure and its scrub. Live processes do their own.
            with suppress(sqlite3.OperationalError):  # a full disk must not keep the logs closed
                self._emptied_journal()

    def _refuse_to_upgrade_beside_others(self, version: int) -> None:
        """A process of the earlier release would go on writing the earlier format."""
        try:
            self._connection.executescript(
                """PRAGMA busy_timeout = 2000; PRAGMA locking_mode = EXCLUSIVE;
                   BEGIN EXCLUSIVE; ROLLBACK; PRAGMA locking_mode = NORMAL"""
            )
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise StoreError(
                f"{self.path.parent} has store format {version}, and another process has it open; "
                f"stop that one, so that the store can be brought to format {schema.VERSION}"
            ) from None

    @contextmanager
    def transaction(
        self, *, write: bool = True, alone: bool = False, by: Signing | None = None
    ) -> Iterator[None]:
        with self._lock:
            self._refuse_if_closed()
            with self._writing if write else nullcontext():
                try:
                    self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    try:
                        if write and not self._mover and (reason := setting(self, CLOSED)):
                            raise StoreError(f"{self._folder} {reason}")
                        yield
                        self.run("COMMIT")
                    finally:
                        self._waiting.clear()
                        self._last_rows.clear()
                        if self._connection.in_transaction:
                            self._connection.execute("ROLLBACK")
                except sqlite3.Error as error:
                    raise explained(self.path, error) from error

    def lock(self, kind: Lock, keys: Iterable[object] = ("",), *, shared: bool = False) -> None:
        pass

    def lock_readers(self, logs: str, parameters: Sequence[Any], *, shared: bool) -> None:
        pass

    def expect(self, select: str, parameters: Sequence[Any] = ()) -> None:
        pass

    def try_lock(self, kind: Lock, key: object = "") -> bool:
        return True

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> sqlite3.Cursor:
        if self._waiting:
            self._send_waiting()
        return self._connection.execute(_in_dialect(sql), parameters)

    def one(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        row = self.run(sql, parameters).fetchone()
        return row and row[0]

    def add(self, insert: str, row: Sequence[Any]) -> None:
        self._waiting.setdefault(insert, []).append(row)

    def _send_waiting(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for insert, rows in waiting.items():
            blanks = f"({','.join('?' * len(rows[0]))})"
            for start in range(0, len(rows), _ROWS_A_STATEMENT):
                some = rows[start : start + _ROWS_A_STATEMENT]
                sql = insert.format(f"VALUES {','.join([blanks] * len(some))}")
                self._connection.execute(sql, [*chain.from_iterable(some)])

    def new_row(self, table: str) -> int:
        last: int = self._last_rows.get(table) or self.one(f"SELECT max(id) FROM {table}") or 0
        self._last_rows[table] = last + 1
        return last + 1

    def skip_ids(self, table: str) -> None:
        pass

    def turn(self, actor: str, *, take: bool) -> AbstractContextManager[None]:
        return locks.turn(self._folder, actor, take)

    def scrub(self) -> None:
        """A reader such as a backup holds the old pages. Others carry on while this waits."""
        give_up, pause_s = time.monotonic() + PATIENCE_S, 0.001
        try:
            while True:
                with self._outside_a_transaction():
                    if self._emptied_journal():
                        return
                if time.monotonic() > give_up:
                    raise StoreError("another process is still reading it")
                time.sleep(pause_s := min(2 * pause_s, 0.1))
        except StoreError as error:
            raise StoreError(
                f"the erasure is logged, but its text stays in the write-ahead log until the store "
                f"is compacted: {error}"
            ) from error

    def _emptied_journal(self) -> bool:
        self.run("PRAGMA busy_timeout = 2")  # enough to outlast a short read
        try:
            return not self.one("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.run(f"PRAGMA busy_timeout = {PATIENCE_S * 1000}")

    def vacuum(self) -> None:
        """Writes the file anew, which also clears the gaps within pages."""
        with self._outside_a_transaction():
            self.run("VACUUM")
        self.scrub()

    @contextmanager
    def _outside_a_transaction(self) -> Iterator[None]:
        with self._lock:
            self._refuse_if_closed()
            try:
                with self._writing:
                    yield
            except sqlite3.Error as error:
                raise explained(self.path, error) from error

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise StoreError("the store is closed")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._cleanup.close()
