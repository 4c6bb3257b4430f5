"""Where a store lives: in a folder, or at a PostgreSQL URL."""

import os
import re
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Protocol

from engramgate._installation import extra
from engramgate._readable import DATABASE_URL
from engramgate.errors import InputError
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.sqlite.backup import Extras
from engramgate.substrate.storage.sqlite.folder import Folder

Place = str | os.PathLike[str]
# Another URL, one in quotes or without its scheme, or libpq's other form.
_NO_FOLDER = re.compile(r"://|^\w+:[^/\\]*@|^(host|hostaddr|dbname|user)=|\bpassword=")


class Home(Protocol):
    """`name` has no password in it."""

    name: str
    key_file: Path

    @property
    def folder(self) -> Path | None: ...
    def open(self, cleanup: ExitStack, *, shared: bool, mover: bool = False) -> Database:
        """Creates the tables, or brings them to this release's format."""

    def open_read_only(self, cleanup: ExitStack) -> Database: ...
    def is_taken(self) -> bool: ...
    def check_is_store(self) -> None:
        """Changes nothing, whatever the store's format."""

    def check_is_open(self) -> None:
        """The same, and that it is not being moved and has not been."""

    def place(self) -> bytes:
        """Tells an open store from its copies."""

    def compacting(self, *, shared: bool) -> AbstractContextManager[None]: ...
    def migrating(self) -> AbstractContextManager[None]:
        """Refuses if another is moving the store to a new embedder or place."""

    def back_up(self, db: Database, target: Path, extras: Extras) -> None: ...


def home_of(place: Place, operator_key: Place | None = None) -> Home:
    key_file = None if operator_key is None else Path(operator_key).absolute()
    text = os.fspath(place)
    if DATABASE_URL.match(text.strip()):
        with extra("postgres"):
            from engramgate.substrate.storage.postgres.server import Server

        return Server(text.strip(), key_file)
    if _NO_FOLDER.search(text.strip()) and not os.path.lexists(text):
        # It is not repeated, as it may hold a password.
        raise InputError("a store is a folder, or a URL such as postgresql://user@host/database")
    return Folder(Path(place), key_file)
