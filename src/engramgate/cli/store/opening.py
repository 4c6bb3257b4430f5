"""Creates a store on request, and otherwise opens only one that exists."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engramgate.cli.exits import warn
from engramgate.cli.store.keys import pending
from engramgate.errors import InputError
from engramgate.substrate import (
    Agent,
    Embedder,
    HashingEmbedder,
    MiniLMEmbedder,
    Refused,
    Substrate,
)
from engramgate.substrate.storage.sqlite.folder import DATABASE, check_is_store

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


def reader(path: Path) -> Substrate:
    return Substrate(path, read_only=True)


def writer(path: Path) -> Substrate:
    """Shared, so that commands and servers work beside each other."""
    check_is_store(path)  # or opening to write would make a store
    url, token = (os.environ.get(f"ENGRAMGATE_INDEX_{name}") or None for name in ("URL", "TOKEN"))
    return Substrate(path, shared=True, index_url=url, index_token=token)


@contextmanager
def acting(path: Path, key: Path) -> Iterator[Agent]:
    with writer(path) as store:
        yield agent_of(store, key)


@contextmanager
def sender(path: Path) -> Iterator[Substrate]:
    """A writer for a command that may cite or withdraw. At the end it says what still waits."""
    with writer(path) as store:
        yield store
        is_owing = any(peer.waiting for peer in store.peers.list())
    if is_owing:  # closing gave it a moment to arrive
        with reader(path) as store:
            owed = [peer for peer in store.peers.list() if peer.waiting]
        for peer in owed:
            warn(
                f"messages that still wait for the peer {peer.name}: {peer.waiting:,}. "
                "None is lost: `store deliver` or a running `serve` sends them"
            )


@contextmanager
def posting(path: Path, key: Path) -> Iterator[Agent]:
    with sender(path) as store:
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
