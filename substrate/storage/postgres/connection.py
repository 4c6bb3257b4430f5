"""Transactions and locks, and PostgreSQL's errors in plain words.

Writers run side by side, at READ COMMITTED, and keep out of each other's way by advisory locks.
What needs no answer waits, and is sent with the next query.

A tenant's calls take turns on all hosts, so its log has one order. Tenants wait for each other only
here, and for at most PATIENCE_S:

  - A read of a public engram, and its owner's demotion, erasure or change of consent.
  - Publishing or withdrawing, for the commit of another's.
  - A search or a copy check, while the cache or the Chroma server catches up.
  - An export, for citations of its tenant that are under way. New citations wait for the export.
  - Everything, for `compact`, a rotation of the operator's key, and the start and end of a change
    of embedder.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from hashlib import sha256
from itertools import chain
from typing import Any
from weakref import WeakValueDictionary

import psycopg

from engramgate.substrate.errors import StoreError
from engramgate.substrate.storage.database import PATIENCE_S, Interrupted, Lock, Signing
from engramgate.substrate.storage.postgres import compaction, pools
from engramgate.substrate.storage.postgres.address import Address, said_by
from engramgate.substrate.storage.postgres.pools import Pool
from engramgate.substrate.storage.postgres.wire import Result, Silent, Statement, Wire

SILENCE_S = PATIENCE_S + 15
_SILENCE_ALONE_S = 86_400  # such a transaction may rewrite a whole table
_ROWS_A_STATEMENT = 64
_MOVED = "55000"  # the state that `begin_writing` raises
_LOCK = {False: "pg_advisory_xact_lock", True: "pg_advisory_xact_lock_shared"}
_NOW = "SELECT CAST(floor(1000 * date_part('epoch', clock_timestamp())) AS bigint)"
_ADVICE = {
    "53100": "; free some space on the server and try again",
    "55P03": f"; another process has held it for {PATIENCE_S} s",
}
# By the start of their state: a lost connection, a deadlock, a primary that has become a standby.
_PASSING = ("08", "40", "25006")


def explained(name: str, error: psycopg.Error) -> StoreError:
    state = error.sqlstate or "08"
    if state == _MOVED:
        return StoreError(f"{name} {said_by(error)}")
    is_fatal = error.diag.severity_nonlocalized in ("FATAL", "PANIC")  # it ends the connection
    kind = Interrupted if is_fatal or state.startswith(_PASSING) else StoreError
    return kind(f"cannot use {name}: {said_by(error)}{_ADVICE.get(state, '')}")


@lru_cache(maxsize=8192)
def lock_key(schema: str, kind: str, key: object = "") -> int:
    return int.from_bytes(sha256(repr((schema, kind, key)).encode()).digest()[:8], signed=True)


@lru_cache(maxsize=512)
def _inserting(insert: str, columns: int, rows: int) -> str:
    return insert.format("VALUES " + ",".join([f"({','.join('?' * columns)})"] * rows))


def _tenants_share() -> threading.Semaphore:
    return threading.Semaphore(pools.SIZE // 3)


class _Lease(threading.local):
    """One thread's connection, and the state of its transaction."""

    def __init__(self) -> None:
        self.pool: Pool | None = None
        self.wire: Wire | None = None
        self.reset()

    def reset(self) -> None:
        self.is_begun = self.is_alone = False
        self.waiting: list[Statement] = []
        self.rows: dict[str, list[Sequence[Any]]] = {}
        self.expected: dict[Statement, None] = {}
        self.answered: dict[Statement, Result] = {}
        self.ids: list[int] = []
        self.ids_used = 0

    def give_back(self, *, broken: bool = False) -> None:
        if self.wire is not None and self.pool is not None:
            wire, self.wire = self.wire, None
            if broken:
                wire.close()
            self.pool.give_back(wire)


class Postgres:
    """A `mover` may write to a closed store."""

    serial = False

    def __init__(
        self, address: Address, schema: str, *, read_only: bool = False, mover: bool = False
    ) -> None:
        self._address, self._schema, self._mover = address, schema, mover or read_only
        settings = {"search_path": schema} | (
            {"default_transaction_read_only": "on"} if read_only else {}
        )
        # A turn keeps its connection while a batch is embedded, which must not hold up the rest.
        self._calls, self._turns = Pool(address, settings), Pool(address, settings)
        self._lease = _Lease()
        self._queues: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self._guard, self._running = threading.Condition(), 0
        self.epoch: object = None

    @contextmanager
    def transaction(
        self, *, write: bool = True, alone: bool = False, by: Signing | None = None
    ) -> Iterator[None]:
        lease = self._lease
        with self._admitted(by), self._leased(self._calls):
            lease.is_alone = alone
            if write:
                turn = lock_key(self._schema, "turn", by.actor) if by else None
                begin = (turn, lock_key(self._schema, "store"), alone, self._mover)
                lease.waiting += ("BEGIN", ()), ("SELECT begin_writing(?, ?, ?, ?)", begin)
            else:
                lease.waiting.append(("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", ()))
            try:
                yield
                self._commit(write)
            except BaseException:
                if lease.is_begun and lease.wire is not None:
                    with suppress(StoreError):
                        self._send([("ROLLBACK", ())])
                raise
            finally:
                lease.reset()

    def _commit(self, write: bool) -> None:
        if write and not self._lease.is_begun:
            self.run("SELECT")  # or a stale connection would leave this in doubt for nothing
        try:
            self.run("COMMIT")
        except Interrupted as error:
            if write:
                doubt = Interrupted(f"{error} (during a commit, which may have taken effect)")
                doubt.in_doubt = True
                raise doubt from None

    @contextmanager
    def _admitted(self, by: Signing | None) -> Iterator[None]:
        """One busy agent or tenant must not take every connection, only to wait on it."""
        with ExitStack() as queues:
            if by and self._lease.pool is None:
                queues.enter_context(self._queue(by.actor, threading.RLock))
                queues.enter_context(self._queue(f"of {by.tenant}", _tenants_share))
            with self._guard:
                self._running += 1
            try:
                yield
            finally:
                with self._guard:
                    self._running -= 1
                    self._guard.notify_all()

    def _queue(self, name: str, make: Callable[[], Any]) -> Any:
        with self._guard:
            return self._queues.get(name) or self._queues.setdefault(name, make())

    @contextmanager
    def _leased(self, pool: Pool) -> Iterator[None]:
        lease = self._lease
        if lease.pool is not None:
            yield
            return
        lease.pool = pool
        try:
            yield
        finally:
            lease.give_back()
            lease.pool = None

    def _send(self, statements: list[Statement], last: int = 1) -> list[Result]:
        """Before a transaction has begun, a connection that went stale in the pool is replaced."""
        lease, attempts = self._lease, pools.SIZE + 2
        assert lease.pool is not None, "queries run inside a transaction"
        while True:
            if lease.wire is None:
                if lease.is_begun:
                    raise Interrupted(f"cannot use {self._address.name}: the connection is lost")
                lease.wire = lease.pool.take()
                self.epoch = lease.pool.epoch
            try:
                return lease.wire.send(
                    statements, _SILENCE_ALONE_S if lease.is_alone else SILENCE_S, last
                )
            except psycopg.Error as error:
                lease.give_back(broken=True)
                fault, attempts = explained(self._address.name, error), attempts - 1
                if isinstance(error, Silent) and not lease.is_begun:
                    raise StoreError(str(fault)) from None
                if lease.is_begun or not attempts or not isinstance(fault, Interrupted):
                    raise fault from None
            except BaseException:
                lease.give_back(broken=True)
                raise

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> Result:
        lease = self._lease
        statement = (sql, tuple(parameters))
        if lease.answered and (early := lease.answered.pop(statement, None)):
            return early
        self._line_up_rows()
        lease.expected.pop(statement, None)
        hints = [*lease.expected] if sql != "COMMIT" else []
        statements = [*lease.waiting, statement, *hints]
        lease.waiting, lease.expected = [], {}
        try:
            result, *answers = self._send(statements, 1 + len(hints))
        finally:
            lease.is_begun = True
        lease.answered.update(zip(hints, answers, strict=True))
        return result

    def expect(self, select: str, parameters: Sequence[Any] = ()) -> None:
        self._lease.expected[select, tuple(parameters)] = None

    def one(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        row = self.run(sql, parameters).fetchone()
        return row and row[0]

    def add(self, insert: str, row: Sequence[Any]) -> None:
        self._lease.rows.setdefault(insert, []).append(row)

    def _line_up_rows(self) -> None:
        """In powers of two, so that few statements need to be prepared."""
        lease = self._lease
        for insert, rows in lease.rows.items():
            done = 0
            while left := len(rows) - done:
                count = min(_ROWS_A_STATEMENT, 1 << left.bit_length() - 1)
                values = [*chain.from_iterable(rows[done : done + count])]
                lease.waiting.append((_inserting(insert, len(rows[0]), count), values))
                done += count
        lease.rows.clear()

    def new_row(self, table: str) -> int:
        lease = self._lease
        if not lease.ids:
            sql = f"SELECT nextval('{table}_id_seq') FROM generate_series(1, ?) ORDER BY 1 DESC"
            lease.ids = [id for (id,) in self.run(sql, (min(1 + lease.ids_used, 1024),))]
        lease.ids_used += 1
        return lease.ids.pop()

    def skip_ids(self, table: str) -> None:
        self.run(f"SELECT setval('{table}_id_seq', max(id)) FROM {table}")

    def lock(self, kind: Lock, keys: Iterable[object] = ("",), *, shared: bool = False) -> None:
        for number in sorted({lock_key(self._schema, kind, key) for key in keys}):
            self._lock(f"SELECT {_LOCK[shared]}(?)", (number,))

    def lock_readers(self, logs: str, parameters: Sequence[Any], *, shared: bool) -> None:
        family = lock_key(self._schema, "readers") >> 32
        sql = f"SELECT {_LOCK[shared]}({family}, CAST(log AS integer)) FROM ({logs}) found (log)"
        self._lock(sql, parameters)

    def _lock(self, sql: str, parameters: Sequence[Any]) -> None:
        lease = self._lease
        if not lease.is_alone:
            self._line_up_rows()
            lease.waiting.append((sql, parameters))
            lease.answered.clear()
            self.expect(_NOW)

    def try_lock(self, kind: Lock, key: object = "") -> bool:
        number = lock_key(self._schema, kind, key)
        return bool(self.one("SELECT pg_try_advisory_xact_lock(?)", (number,)))

    def now_ms(self) -> int:
        return int(self.one(_NOW))

    @contextmanager
    def turn(self, actor: str, *, take: bool) -> Iterator[None]:
        """It is lost with its connection. The log's counters keep the order all the same."""
        if not take:
            yield
            return
        lease, number = self._lease, lock_key(self._schema, "turn", actor)
        with self._queue(actor, threading.RLock), self._leased(self._turns):
            self._send([("SELECT wait_for_turn(?, TRUE)", (number,))])
            wire = lease.wire
            try:
                yield
            finally:
                if wire and lease.wire is wire:
                    try:
                        wire.send([("SELECT pg_advisory_unlock(?)", (number,))], SILENCE_S)
                    except psycopg.Error:
                        lease.give_back(broken=True)

    def scrub(self) -> None:
        """Nothing can be done here. docs/reference/memory.md says what stays, and until when."""

    def vacuum(self) -> None:
        try:
            with self._address.connect() as connection:
                compaction.compact(connection, self._schema, lock_key(self._schema, "store"))
        except psycopg.Error as error:
            raise explained(self._address.name, error) from None

    def close(self) -> None:
        self._calls.close()
        self._turns.close()
        with self._guard:
            self._guard.wait_for(lambda: not self._running, PATIENCE_S)
