"""Creates a store on request, and otherwise opens only one that exists."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engramgate.cli.exits import warn
from engramgate.cli.store.keys import pending
from engramgate.cli.store.location import Location
from engramgate.errors import InputError
from engramgate.substrate import (
    Agent,
    Embedder,
    HashingEmbedder,
    MiniLMEmbedder,
    Refused,
    Substrate,
)
from engramgate.substrate.index.cache import DEFAULT_MB
from engramgate.substrate.storage.homes import Home

VKEY = "operator.vkey"


def built_in(hashing: bool, model: Path | None) -> Embedder:
    if hashing and model:
        raise InputError("--model is a folder of MiniLM, so it cannot go with --embedder hashing")
    return HashingEmbedder() if hashing else MiniLMEmbedder(model)


def create(place: Location, hashing: bool, model: Path | None) -> tuple[str, Path]:
    """Returns the operator's public key, and the file that it is saved in."""
    embedder, home = built_in(hashing, model), place.home()
    try:
        if home.is_taken():
            raise InputError(f"{place} is already a store; use it, or name another place")
        embedder.embed(["test"])  # a model that cannot load must leave no store behind
        with Substrate(place.text, operator_key=place.operator_key, embedder=embedder) as store:
            return store.vkey, save_vkey(place, home, store.vkey)
    except OSError as error:
        raise InputError(f"cannot create a store in {place}: {error.strerror}") from None


def save_vkey(place: Location, home: Home, vkey: str) -> Path:
    """In the store's folder, or beside its key. `keygen` may have put it there already."""
    file = Path(place.text, VKEY) if home.folder else home.key_file.with_suffix(".vkey")
    if not file.exists():
        file.write_text(vkey + "\n", encoding="utf-8")
    return file


def reader(place: Location) -> Substrate:
    place.existing()
    return Substrate(place.text, operator_key=place.operator_key, read_only=True)


@contextmanager
def reader_of(place: Location, tenant: str) -> Iterator[Substrate]:
    """A reader for a command that names a tenant."""
    with reader(place) as store:
        if tenant not in store.tenants():
            raise InputError(
                f"this store has no tenant named {tenant!r}; names are exact, "
                "and `engramgate store tenants` lists them"
            )
        yield store


def writer(place: Location) -> Substrate:
    """Shared, so that commands and servers work beside each other."""
    place.existing().check_is_store()  # or opening to write would make a store
    url, token, cache = (
        os.environ.get(f"ENGRAMGATE_{name}") or None
        for name in ("INDEX_URL", "INDEX_TOKEN", "CACHE_MB")
    )
    if cache and not (cache.strip().isdecimal() and int(cache)):
        raise InputError(f"ENGRAMGATE_CACHE_MB must be a whole number from 1, not {cache!r}")
    return Substrate(
        place.text,
        operator_key=place.operator_key,
        shared=True,
        cache_mb=int(cache or DEFAULT_MB),
        index_url=url,
        index_token=token,
    )


@contextmanager
def acting(place: Location, key: Path) -> Iterator[Agent]:
    with writer(place) as store:
        yield agent_of(store, key)


@contextmanager
def sender(place: Location) -> Iterator[Substrate]:
    """A writer for a command that may cite or withdraw. At the end it says what still waits."""
    with writer(place) as store:
        yield store
        is_owing = any(peer.waiting for peer in store.peers.list())
    if is_owing:  # closing gave it a moment to arrive
        with reader(place) as store:
            owed = [peer for peer in store.peers.list() if peer.waiting]
        for peer in owed:
            warn(
                f"messages that still wait for the peer {peer.name}: {peer.waiting:,}. "
                "None is lost: `store deliver` or a running `serve` sends them"
            )


@contextmanager
def posting(place: Location, key: Path) -> Iterator[Agent]:
    with sender(place) as store:
        yield agent_of(store, key)


def agent_of(store: Substrate, key: Path) -> Agent:
    try:
        return store.load_agent(key)
    except Refused as error:
        if pending(key).exists():
            raise InputError(
                f"{error}; a rotation broke off, so try its key, {pending(key)}"
            ) from None
        raise InputError(
            f"{key}: {error}; check that it is a key of this store, "
            "or have a principal replace it with `store add-agent --replace`"
        ) from None
    except InputError as error:
        raise InputError(
            f"{error}; --key takes a file that `store add-tenant` or `store add-agent` "
            "saved for this store"
        ) from None
