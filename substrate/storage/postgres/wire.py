"""Sends several prepared statements in one round trip, by libpq's pipeline mode.

A search makes about fifteen small queries. Through psycopg's cursors, those took longer in Python
than in the server.
"""

import re
import selectors
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGresult

Statement = tuple[str, Sequence[Any]]


class Silent(psycopg.OperationalError):
    """The server did not answer in time."""


class Result:
    """A `Rows`."""

    def __init__(self, rows: list[Any], rowcount: int) -> None:
        self._rows, self.rowcount = rows, rowcount

    def __iter__(self) -> Iterator[Any]:
        return iter(self._rows)

    def fetchone(self) -> Any:
        return self._rows[0] if self._rows else None

    def fetchall(self) -> list[Any]:
        return self._rows


@lru_cache(maxsize=1024)
def _in_dialect(sql: str) -> bytes:
    numbers = count(1)
    sql = re.sub(r"\?(\d*)", lambda found: f"${found[1] or next(numbers)}", sql)
    return sql.replace("CROSS JOIN", "JOIN").encode()


def _encoded(value: Any) -> bytes | None:
    """As text for the server to cast, or as the bytes that it is."""
    if isinstance(value, str):
        return value.encode().replace(b"\0", b"\x01")  # only ever looked up, and never found
    if isinstance(value, int):
        return b"%d" % value
    return value if value is None or isinstance(value, bytes) else repr(value).encode()


class Wire(psycopg.Connection[Any]):
    """After any error in `send`, close it."""

    def start(self) -> None:
        self._names: dict[str, bytes] = {}
        self._loader = Transformer(self)
        # Not epoll, which would take a descriptor of its own.
        self._selector = getattr(selectors, "PollSelector", selectors.SelectSelector)()
        self._selector.register(self.pgconn.socket, selectors.EVENT_READ)
        self.pgconn.enter_pipeline_mode()

    def send(self, statements: Sequence[Statement], patience_s: float) -> Result:
        """The last one's result."""
        connection, expected = self.pgconn, len(statements)
        for sql, parameters in statements:
            if (name := self._names.get(sql)) is None:
                self._names[sql] = name = b"s%d" % len(self._names)
                connection.send_prepare(name, _in_dialect(sql))
                expected += 1
            formats = [isinstance(each, bytes) for each in parameters]
            connection.send_query_prepared(
                name, [*map(_encoded, parameters)], formats, Format.BINARY
            )
        connection.pipeline_sync()
        give_up = time.monotonic() + patience_s
        while connection.flush():
            self._selector.modify(connection.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            self._wait(give_up := time.monotonic() + patience_s)
            self._selector.modify(connection.socket, selectors.EVENT_READ)
        for _ in range(expected):
            last = self._next(give_up)
        self._next(give_up)  # the end of the pipeline
        if last.status != ExecStatus.TUPLES_OK:
            return Result([], last.command_tuples or 0)
        self._loader.set_pgresult(last, format=Format.BINARY)
        return Result(self._loader.load_rows(0, last.ntuples, tuple), last.ntuples)

    def _next(self, give_up: float) -> PGresult:
        connection = self.pgconn
        for _ in range(2):  # None stands between two results
            while connection.is_busy():
                self._wait(give_up)
            if (result := connection.get_result()) is not None:
                if result.status == ExecStatus.FATAL_ERROR:
                    raise psycopg.errors.error_from_result(result)
                return result
        raise psycopg.OperationalError("the connection is lost")

    def _wait(self, give_up: float) -> None:
        if not self._selector.select(min(give_up - time.monotonic(), 86_400)):
            raise Silent("the server has stopped answering")
        self.pgconn.consume_input()
