"""A store at a PostgreSQL URL."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import psycopg

from engramgate.errors import InputError
from engramgate.substrate.errors import StoreError
from engramgate.substrate.storage import tables
from engramgate.substrate.storage.database import BEING_MOVED, CLOSED, Database
from engramgate.substrate.storage.postgres import schema
from engramgate.substrate.storage.postgres.address import Address, one
from engramgate.substrate.storage.postgres.connection import Postgres, explained, lock_key
from engramgate.substrate.storage.sqlite.backup import Extras, back_up


class Server:
    """A `Home`."""

    folder = None

    def __init__(self, url: str, key_file: Path | None) -> None:
        self._address = Address(url)
        self.name = self._address.name
        if key_file is None:
            raise InputError(
                "a store in PostgreSQL keeps the operator's key in a file; name it with "
                "operator_key=FILE, or in a command with --operator-key FILE"
            )
        self.key_file = key_file

    def open(self, cleanup: ExitStack, *, shared: bool, mover: bool = False) -> Postgres:
        with self._connected() as connection:
            name = schema.upgrade(connection, self.name, lock_key("", "schema"))
        return cleanup.enter_context(closing(Postgres(self._address, name, mover=mover)))

    def open_read_only(self, cleanup: ExitStack) -> Postgres:
        db = Postgres(self._address, self._founded()[0], read_only=True)
        return cleanup.enter_context(closing(db))

    def is_taken(self) -> bool:
        return bool(self._settings()[1])

    def check_is_store(self) -> None:
        self._founded()

    def check_is_open(self) -> None:
        if why := self._founded()[1].get(CLOSED):
            raise StoreError(f"{self.name} {why}")

    def _founded(self) -> tuple[str, dict[str, str]]:
        """Its schema and its settings."""
        name, settings = self._settings()
        if name is None or "operator" not in settings:
            why = settings.get(CLOSED, "is not a store: none has been created there")
            raise StoreError(f"{self.name} {why}")
        return name, settings

    def _settings(self) -> tuple[str | None, dict[str, str]]:
        with self._connected() as connection:
            if (name := schema.find(connection, self.name)) is None:
                return None, {}
            return name, dict(connection.execute(f"SELECT * FROM {name}.settings").fetchall())

    def place(self) -> bytes:
        """The same on a standby, and by whatever name a host knows the server."""
        with self._connected() as connection:
            sql = """SELECT system_identifier, current_database(), %s::text
                     FROM pg_control_system()"""
            name = schema.find(connection, self.name)
            return repr(connection.execute(sql, (name,)).fetchone()).encode()

    def compacting(self, *, shared: bool) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def migrating(self) -> Iterator[None]:
        with self._connected() as connection:
            number = lock_key(schema.find(connection, self.name), "migrating")
            if not one(connection, "SELECT pg_try_advisory_lock(%s)", number):
                raise StoreError(f"{self.name} {BEING_MOVED}")
            yield

    def back_up(self, db: Database, target: Path, extras: Extras) -> None:
        """As a folder."""
        back_up(partial(tables.fill, db), self.key_file, target, extras)

    @contextmanager
    def _connected(self) -> Iterator[psycopg.Connection[Any]]:
        try:
            with closing(self._address.connect()) as connection:
                yield connection
        except psycopg.Error as error:
            raise explained(self.name, error) from None
