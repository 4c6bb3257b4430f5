"""A store's folder: its locks, its operator key and its database."""

import sqlite3
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path

from engramgate.substrate.errors import StoreError
from engramgate.substrate.storage.sqlite.connection import SQLite, check_version, connect, explained
from engramgate.substrate.storage.sqlite.locks import PATIENCE_S, locked
from engramgate.substrate.storage.sqlite.schema import version_of

DATABASE = "store.sqlite3"
OPERATOR_KEY = "operator.key"
INDEX = "index"
LOCK = "lock"
_OPENING, _MIGRATING = "opening.lock", "migrating.lock"


def index_lock(folder: Path) -> AbstractContextManager[None]:
    """Two processes would corrupt Chroma's files without a word."""
    return locked(folder / LOCK, 0, "is already open, in this process or another")


def migration_lock(folder: Path) -> AbstractContextManager[None]:
    return locked(folder / _MIGRATING, 0, "is already being moved to another embedder")


def open_database(folder: Path, cleanup: ExitStack, *, shared: bool) -> SQLite:
    check_version()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        names = {path.name for path in folder.iterdir()}
        if DATABASE not in names and names - {LOCK, _OPENING}:
            raise StoreError(f"{folder} holds other files and no store; choose an empty folder")
        if not shared:
            cleanup.enter_context(index_lock(folder))
        with locked(folder / _OPENING, PATIENCE_S, "is still being opened by another process"):
            if not (folder / DATABASE).exists():
                (folder / DATABASE).touch(mode=0o600)
            db = SQLite(folder / DATABASE)
    except OSError as error:
        raise StoreError(f"cannot open {folder} as a store: {error.strerror}") from None
    cleanup.callback(db.close)
    return db


def check_is_store(folder: Path) -> None:
    """Changes nothing, whatever the store's format."""
    check_version()
    try:
        if not (path := folder / DATABASE).is_file():
            raise StoreError(f"{folder} is not a store: there is no {DATABASE} in it")
        with closing(connect(path, "ro")) as db:
            founded = "SELECT 1 FROM settings WHERE name = 'operator'"
            if not (version_of(db, path) and db.execute(founded).fetchall()):
                raise StoreError(f"{folder} is not a store yet: its creation has not finished")
    except OSError as error:
        raise StoreError(f"cannot open {folder} as a store: {error.strerror}") from None
    except sqlite3.Error as error:
        raise explained(path, error) from None


def open_read_only(folder: Path, cleanup: ExitStack) -> SQLite:
    """Takes no lock: SQLite gives a reader a snapshot, and the index is left alone."""
    check_is_store(folder)
    return cleanup.enter_context(closing(SQLite(folder / DATABASE, read_only=True)))
