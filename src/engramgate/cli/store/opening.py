"""Creates a store on request, and otherwise opens only one that exists."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from engramgate.cli.store.keys import pending
from engramgate.errors import InputError
from engramgate.substrate import (
    Agent,
    Embedder,
    HashingEmbedder,
    MiniLMEmbedder,
    Refused,
    StoreError,
    Substrate,
)
from engramgate.substrate.records import DAY_MS
from engramgate.substrate.storage import upkeep
from engramgate.substrate.storage.sqlite import connection, folder, schema
from engramgate.substrate.storage.sqlite.folder import DATABASE

VKEY = "operator.vkey"


def built_in(hashing: bool, model: Path | None) -> Embedder:
    if hashing and model:
        raise InputError("--model is a folder of MiniLM, so it cannot go with --embedder hashing")
    return HashingEmbedder() if hashing else MiniLMEmbedder(model)


def create(path: Path, hashing: bool, model: Path | None) -> str:
    """Returns the operator's public key, which is also saved in the store."""
    embedder = built_in(hashing, model)
    try:
        if (path / DATABASE).exists():
            raise InputError(f"{path} is already a store")
        embedder.embed(["test"])  # a model that cannot load must leave no store behind
        with Substrate(path, embedder=embedder) as store:
            (path / VKEY).write_text(store.vkey + "\n", encoding="utf-8")
            return store.vkey
    except OSError as error:
        raise InputError(f"cannot create a store in {path}: {error.strerror}") from None


def check(path: Path) -> None:
    """Refuses what `reader` refuses, without the upgraded copy that it makes of an old store."""
    folder.check_is_store(path)
    connection.check_version()
    try:
        with closing(connection.connect(path / DATABASE, "ro")) as db:
            founded = "SELECT 1 FROM settings WHERE name = 'operator'"
            if not (schema.version_of(db, path / DATABASE) and db.execute(founded).fetchall()):
                raise StoreError(f"{path} is not a store yet: its creation has not finished")
    except sqlite3.Error as error:
        raise connection.explained(path / DATABASE, error) from None


def reader(path: Path) -> Substrate:
    return Substrate(path, read_only=True)


def writer(path: Path) -> Substrate:
    """Shared, so that commands and servers work beside each other."""
    check(path)  # or opening to write would make a store
    url, token = (os.environ.get(f"ENGRAMGATE_INDEX_{name}") or None for name in ("URL", "TOKEN"))
    return Substrate(path, shared=True, index_url=url, index_token=token)


def due_now(path: Path) -> dict[str, list[str]]:
    """`apply_retention` needs a writer even for a dry run, which would upgrade an old store."""
    due, now_ms = dict[str, list[str]](), time.time_ns() // 1_000_000
    with reader(path) as store, store._db.transaction(write=False):
        for log, _, name, visibility, days in upkeep.retention_policies(store._db):
            if ids := upkeep.expired(store._db, log, visibility, now_ms - days * DAY_MS):
                due.setdefault(name, []).extend(ids)
    return due


@contextmanager
def acting(path: Path, key: Path) -> Iterator[Agent]:
    with writer(path) as store:
        yield agent_of(store, key)


def agent_of(store: Substrate, key: Path) -> Agent:
    try:
        return store.load_agent(key)
    except Refused as error:
        if pending(key).exists():
            raise InputError(
                f"{error}; a rotation broke off, so try its key, {pending(key)}"
            ) from None
        raise
