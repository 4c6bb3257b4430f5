"""A store's folder: its locks, its operator key and its database.

store.sqlite3    logs, texts, salts and vectors: the only source of truth
operator.key     signs checkpoints and notices; during a rotation, operator.key.next succeeds it
index/           Chroma's ids and vectors; it may be deleted while the store is closed
lock             keeps a second process out of index/
opening.lock     lets one process at a time upgrade the format
migrating.lock   the same, for changing the embedder or moving the store
writing.lock     lets one connection at a time write or checkpoint
turn-*.lock      held while an agent signs a batch, or a process delivers to a peer
operator.vkey    the operator's first public key, from the command line
tokens.json      the MCP server's tokens
"""

import sqlite3
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from pathlib import Path

from engramgate.errors import InputError
from engramgate.substrate.errors import StoreError
from engramgate.substrate.storage.database import BEING_MOVED, CLOSED, PATIENCE_S, Database
from engramgate.substrate.storage.sqlite.backup import DATABASE, OPERATOR_KEY, Extras, back_up
from engramgate.substrate.storage.sqlite.connection import SQLite, check_version, connect, explained
from engramgate.substrate.storage.sqlite.locks import locked
from engramgate.substrate.storage.sqlite.schema import version_of

_LOCK, _OPENING, _MIGRATING = "lock", "opening.lock", "migrating.lock"


class Folder:
    """A `Home`."""

    def __init__(self, path: Path, key_file: Path | None) -> None:
        self.folder = path.absolute()
        self.name = str(self.folder)
        self.key_file = key_file or self.folder / OPERATOR_KEY

    def open(self, cleanup: ExitStack, *, shared: bool, mover: bool = False) -> SQLite:
        check_version()
        folder = self.folder
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            names = {path.name for path in folder.iterdir()}
            if DATABASE not in names and names - {_LOCK, _OPENING}:
                raise StoreError(f"{folder} holds other files and no store; choose an empty folder")
            if not shared:
                cleanup.enter_context(self._index_lock("or open it with shared=True"))
            with locked(folder / _OPENING, PATIENCE_S, "is still being opened by another process"):
                if not (folder / DATABASE).exists():
                    (folder / DATABASE).touch(mode=0o600)
                db = SQLite(folder / DATABASE, mover=mover)
        except OSError as error:
            raise StoreError(f"cannot open {folder} as a store: {error.strerror}") from None
        cleanup.callback(db.close)
        return db

    def open_read_only(self, cleanup: ExitStack) -> SQLite:
        """Takes no lock: SQLite gives a reader a snapshot, and the index is left alone."""
        self.check_is_store()
        return cleanup.enter_context(closing(SQLite(self.folder / DATABASE, read_only=True)))

    def is_taken(self) -> bool:
        return (self.folder / DATABASE).exists()

    def check_is_store(self) -> None:
        self._settings()

    def check_is_open(self) -> None:
        if why := self._settings().get(CLOSED):
            raise StoreError(f"{self.folder} {why}")

    def _settings(self) -> dict[str, str]:
        check_version()
        folder = self.folder
        try:
            if not (path := folder / DATABASE).is_file():
                raise StoreError(f"{folder} is not a store: there is no {DATABASE} in it")
            with closing(connect(path, "ro")) as db:
                settings = dict(
                    db.execute("SELECT * FROM settings") if version_of(db, path) else ()
                )
        except OSError as error:
            raise StoreError(f"cannot open {folder} as a store: {error.strerror}") from None
        except sqlite3.Error as error:
            raise explained(path, error) from None
        if "operator" not in settings:
            why = settings.get(CLOSED, "is not a store yet: its creation has not finished")
            raise StoreError(f"{folder} {why}")
        return settings

    def place(self) -> bytes:
        return bytes(self.folder.resolve())

    def compacting(self, *, shared: bool) -> AbstractContextManager[None]:
        return self._index_lock("and then compact it") if shared else nullcontext()

    def migrating(self) -> AbstractContextManager[None]:
        return locked(self.folder / _MIGRATING, 0, BEING_MOVED)

    def back_up(self, db: Database, target: Path, extras: Extras) -> None:
        """In the format that the store has."""

        def fill(copy: sqlite3.Connection) -> None:
            # A connection of its own, so that this process's other threads carry on too.
            with closing(connect(self.folder / DATABASE, "ro")) as source:
                source.backup(copy)

        if target.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{target} is inside the store, where it would outlive an erasure")
        back_up(fill, self.key_file, target, extras)

    def _index_lock(self, advice: str) -> AbstractContextManager[None]:
        """Two processes would corrupt Chroma's files without a word."""
        taken = f"is already open, in this process or another; close it there, {advice}"
        return locked(self.folder / _LOCK, 0, taken)
