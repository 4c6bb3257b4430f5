"""Sends several prepared statements in one round trip, by libpq's pipeline mode.

A search makes about fifteen small queries. Through psycopg's cursors, those took longer in Python
than in the server.
"""

import selectors
from collections.abc import Iterator, Sequence
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGresult

from engramgate.substrate.storage.postgres.dialect import translated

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

    def send(
        self, statements: Sequence[Statement], patience_s: float, last: int = 1
    ) -> list[Result]:
        """The results of the `last` so many. `patience_s` is for the server's silence."""
        connection, prepares = self.pgconn, list[bool]()
        for sql, parameters in statements:
            if (name := self._names.get(sql)) is None:
                self._names[sql] = name = b"s%d" % len(self._names)
                connection.send_prepare(name, translated(sql))
                prepares.append(True)
            prepares.append(False)
            formats = [isinstance(each, bytes) for each in parameters]
            connection.send_query_prepared(
                name, [*map(_encoded, parameters)], formats, Format.BINARY
            )
        connection.pipeline_sync()
        while connection.flush():
            self._selector.modify(connection.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            self._wait(patience_s)
            self._selector.modify(connection.socket, selectors.EVENT_READ)
        results = [(self._next(patience_s), is_prepare) for is_prepare in prepares]
        self._next(patience_s)  # the end of the pipeline
        return [
            *map(self._loaded, [each for each, is_prepare in results if not is_prepare][-last:])
        ]

    def _loaded(self, result: PGresult) -> Result:
        if result.status != ExecStatus.TUPLES_OK:
            return Result([], result.command_tuples or 0)
        self._loader.set_pgresult(result, format=Format.BINARY)
        return Result(self._loader.load_rows(0, result.ntuples, tuple), result.ntuples)

    def _next(self, patience_s: float) -> PGresult:
        connection = self.pgconn
        for _ in range(2):  # None stands between two results
            while connection.is_busy():
                self._wait(patience_s)
            if (result := connection.get_result()) is not None:
                if result.status == ExecStatus.FATAL_ERROR:
                    raise psycopg.errors.error_from_result(result)
                return result
        raise psycopg.OperationalError("the connection is lost")

    def _wait(self, patience_s: float) -> None:
        if not self._selector.select(patience_s):
            raise Silent("the server has stopped answering")
        self.pgconn.consume_input()
