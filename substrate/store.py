"""The store, as its operator holds it."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Literal, Self

from engramgate.errors import InputError
from engramgate.substrate.agent import Agent
from engramgate.substrate.bundle import writer
from engramgate.substrate.bundle.selection import checkpoint_of
from engramgate.substrate.embedders import Embedder, unit_vectors
from engramgate.substrate.errors import Refused
from engramgate.substrate.federation.asking import Asker
from engramgate.substrate.federation.peering import Peers
from engramgate.substrate.index.cache import DEFAULT_MB, Cache, limit_of
from engramgate.substrate.index.embedded import EmbeddedChroma
from engramgate.substrate.index.partitions import Chroma, ExactLimits, Index
from engramgate.substrate.intents import Intent, listed
from engramgate.substrate.keyfile import KeyFile
from engramgate.substrate.log.canonical import canonical
from engramgate.substrate.log.checkpoints import VerifierKey
from engramgate.substrate.log.contents import SearchRequest, parse_content
from engramgate.substrate.log.identity import Entropy, Key, check_name, qnft, workspace_key
from engramgate.substrate.log.namespaces import OPERATOR_TENANT, OPERATORS, Layer, parse_key
from engramgate.substrate.log.statements import Submission
from engramgate.substrate.log.visibility import Actor
from engramgate.substrate.operator import (
    embedding,
    published,
    reading,
    reembedding,
    retention,
    rotation,
)
from engramgate.substrate.operator.clock import Clock
from engramgate.substrate.operator.local_desk import LocalDesk
from engramgate.substrate.operator.notifier import Notifier, with_every_notice
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.records import Failure, Hit, Receipt
from engramgate.substrate.signer import Signer
from engramgate.substrate.storage import logs
from engramgate.substrate.storage.homes import home_of
from engramgate.substrate.storage.keys import KeyRing
from engramgate.substrate.storage.logs import StoredLog
from engramgate.substrate.transport.client import Client
from engramgate.substrate.witnessing.witnesses import Witnesses

_INDEX = "index"


class Substrate:
    """Opens the store at `path`, or creates it. Threads may share it.

    `path` is a folder, or a postgresql:// URL. Close the store, or use it in a `with` block.

      operator_key  The file of the operator's secret key. A URL needs it; a folder has its own.
                    A new store takes the key in the file, or makes one if there is no file.
      embedder      Turns texts into vectors. A new store takes `MiniLMEmbedder` by default. A
                    store remembers its embedder and refuses another: see `migrate_embedder`.
      shared        Lets any number of processes open a folder. Without it, Chroma runs in this
                    process, and a second such opener is refused. With it, searches scan.
      index_url     A Chroma server for all of the store's processes, which implies `shared`.
                    End it with ?database=NAME if the server has several.
      index_token   Sent to that server as X-Chroma-Token and as a bearer token.
      exact_limit   The size above which an audience (engrams with the same readers) moves from
                    an exact scan to Chroma. With 0 all are in Chroma, and with None none is.
                    "auto" is 100,000. With a server it is 10,000, and 0 for what is public.
      cache_mb      Bounds what this process keeps in memory for scans and for the copy rule.
      read_only     Opens an existing store beside its writers, and never upgrades it.
      clock         Gives the time in milliseconds, within the years 1970 to 9999.
      entropy       Gives random bytes. Like `clock`, it is for tests and simulations: keys and
                    salts that are made from a seed are not secret.

    A read-only store has `tenants`, `export_log`, `export_bundle`, `checkpoint`, `vkey`, `backup`
    and a dry run of `apply_retention`. A search is logged, so it raises `StoreError` like a write.
    The operator's key is still needed, to sign checkpoints. Each call sees the store as it stands
    then, except that an older format is read through a copy, which misses later writes. SQLite may
    add its -wal and -shm files, so copy a store off read-only media first.

    `peers` and `witnesses` are the store's dealings with other operators and outside witnesses.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        operator_key: str | os.PathLike[str] | None = None,
        read_only: bool = False,
        shared: bool = False,
        embedder: Embedder | None = None,
        exact_limit: int | Literal["auto"] | None = "auto",
        cache_mb: int = DEFAULT_MB,
        index_url: str | None = None,
        index_token: str | None = None,
        clock: Callable[[], int] | None = None,
        entropy: Entropy | None = None,
    ) -> None:
        limits = ExactLimits.of(exact_limit, served=index_url is not None)
        if index_token is not None and index_url is None:
            raise InputError("the index's token was given without its URL")
        self._entropy = entropy or os.urandom
        self._shared = shared = shared or index_url is not None
        self._home = home = home_of(path, operator_key)
        self._parts: Parts | None = None
        self._notifier: Notifier | None = None
        cache_limit, server = limit_of(cache_mb), None
        if index_url is not None and not read_only:
            from engramgate.substrate.index import chroma_http, served

            server = chroma_http.Client(index_url, index_token)
        with ExitStack() as cleanup:
            db = home.open_read_only(cleanup) if read_only else home.open(cleanup, shared=shared)
            self._db, self._clock = db, Clock(clock or db.now_ms)
            if read_only:
                with db.transaction(write=False):
                    self._keys = KeyRing(db, home.key_file, self._entropy)
            else:
                with db.transaction():
                    db.lock("opening")
                    embedder, space = embedding.chosen(db, embedder)
                    self._keys = KeyRing(db, home.key_file, self._entropy)
                    self._keys.settle()
                if self._keys.is_new and operator_key is not None:
                    self._keys.note_founding(home.name)
                chroma: Chroma | None = None
                if server:
                    chroma = served.ServedChroma(server, self._keys.identity, home.place())
                elif home.folder and not shared:
                    chroma = EmbeddedChroma(home.folder / _INDEX)
                index = Index(db, space, chroma, limits, cache := Cache(db, cache_limit))
                cleanup.callback(index.close)
                self._parts = Parts(db, index, self._keys, embedder, self._clock, cache)
            cleanup.callback((client := Client()).close)
            self._desk = desk = LocalDesk(db, self._parts, home.name, Asker(client).ask)
            self.peers = Peers(db, lambda: desk.parts, client)
            self.witnesses = Witnesses(
                db, self._keys, client, self._log, lambda: desk.parts, read_only
            )
            if self._parts:
                self.peers._open()
                self._notifier = Notifier(self._parts)
                self._parts.on_due = self._notifier.after_citing
                self._notifier.after_citing(self._notifier.owners())  # what a process left behind
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        """Waits for the calls under way, and lets go of the store. Its agents stop working."""
        self.peers._close()
        if self._notifier:
            self._notifier.close()
        self._db.close()  # before the rest, as it waits for another thread's call
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Tenants and agents

    def create_tenant(
        self, name: str, *, principal: str = "principal", key: Key | None = None
    ) -> Agent:
        """Founds a tenant, opted out of sharing, and returns its first principal.

        `principal` is that agent's name, and `key` its key, which is made here by default. The
        store does not keep the key, so call `save_key` on the result.
        """
        check_name(name, "the tenant's")
        check_name(principal, "the principal's")
        operator = self._keys.identity
        log = qnft(name, operator, "")
        founder = Actor(qnft(principal, log, ""), log, principal, "", None, "principal")
        signer = Signer(self._desk, founder, key or Key.generate(self._entropy), self._entropy)
        body = {"name": name, "cause": "", "operator": operator, "principal": principal}
        signer.send([Intent("genesis", body)])
        return Agent(signer, name, founder)

    def tenants(self) -> list[str]:
        """The names of the store's tenants."""
        with self._db.transaction(write=False):
            return [tenant.name for tenant in logs.tenants(self._db)]

    def agent(self, tenant: str, name: str, key: Key) -> Agent:
        """A handle for an agent that already exists, whose key you hold."""
        with self._db.transaction(write=False):
            actor = self._log(tenant).actor_named(check_name(name, "the agent's"))
        if actor is None:
            raise InputError(f"tenant {tenant!r} has no agent named {name!r}")
        if actor.key != key.public:
            raise Refused("key", f"the key is revoked, or was never granted to {name!r}")
        return Agent(Signer(self._desk, actor, key, self._entropy), tenant, actor)

    def load_agent(self, key_file: str | os.PathLike[str]) -> Agent:
        """The agent whose `save_key` wrote this file."""
        saved = KeyFile.load(Path(key_file))
        if saved.tenant is None or saved.agent is None:
            raise InputError(f"{key_file} holds the operator's key, not an agent's")
        return self.agent(saved.tenant, saved.agent, saved.key)

    # Statements and reads

    def submit(self, submission: Submission) -> Receipt:
        """Checks a signed statement, logs it and carries it out: all of that, or nothing.

        `Agent.draft_write` and `Agent.draft_search` make submissions. An identical retry changes
        nothing, and returns the first receipt without its hits.
        """
        return self._desk.submit([submission])[0].receipt

    def search_world(self, query: str, k: int = 10) -> list[Hit]:
        """The `k` nearest world-public engrams, for a reader with no identity and so no log."""
        parts, asked = self._desk.parts, {"query": query, "k": k}
        request = parse_content(asked, SearchRequest)
        canonical(asked)
        while True:
            embedder = parts.embedder
            vector = unit_vectors(embedder, [query])[0]
            with parts.transaction():
                if embedder is parts.embedder:
                    found = reading.search(self._db, parts.index, None, 0, vector, request)
                    return [reading.as_hit(*each) for each in found]

    # The operator's facts, and upkeep

    def store_operator_fact(
        self, key: str, text: str, *, layer: Layer | None = None, importance: int = 5
    ) -> Receipt:
        """Stores an `embryo:` or `bootstrap:` fact, which every tenant reads and loads on waking.

        These are the network-public facts of a tenant with the reserved name `(operator)`.
        `Agent.store_fact` explains `layer` and `importance`.
        """
        agent = self._operators_agent(key)
        return agent.store_fact(
            key, text, layer=layer, importance=importance, visibility="network-public"
        )

    def delete_operator_fact(self, key: str) -> Receipt:
        """Erases every version of an `embryo:` or `bootstrap:` fact."""
        if parse_key(key).namespace in OPERATORS and OPERATOR_TENANT not in self.tenants():
            raise Refused("engram", "the operator has no fact under that key")
        return self._operators_agent(key).delete_fact(key)

    def _operators_agent(self, fact: str) -> Agent:
        if parse_key(fact).namespace not in OPERATORS:
            raise InputError(
                f"the key of an operator's fact must start with embryo: or bootstrap:, not {fact!r}"
            )
        with self._desk.turn("operator", take=True):
            with self._db.transaction(write=False):
                key = workspace_key(self._keys.current().key)
                tenant = logs.tenant_named(self._db, OPERATOR_TENANT)
            if tenant is None:
                self.create_tenant(OPERATOR_TENANT, principal="operator", key=key)
            agent = self.agent(OPERATOR_TENANT, "operator", key)
            if tenant is None or not tenant.opted_in:
                agent.opt_in()
        return agent

    def apply_retention(self, *, dry_run: bool = False) -> dict[str, list[str]]:
        """Erases what each tenant's `set_retention` makes due, and returns those ids by tenant.

        Nothing expires until this runs. Age counts from the time of writing. Held engrams,
        `tensor:` records and reasoning never expire. With `dry_run`, nothing is erased.
        """
        if not dry_run:
            return retention.apply_retention(self._desk.parts)
        with self._db.transaction(write=False):
            return retention.due(self._db, self._clock.now_ms())

    def compact(self) -> None:
        """Writes anew the files that held erased engrams, and drops the index. Other calls wait.

        A folder needs about the database's size again, in memory and on disk. PostgreSQL needs the
        role that owns the tables, and disk for a copy of the texts and vectors. A Chroma server's
        collections are dropped only if the store was opened with its `index_url`. The index is
        rebuilt as it is needed.
        """
        index = self._desk.parts.index
        with self._home.compacting(shared=self._shared):
            self._db.vacuum()
            with self._db.transaction(alone=True):  # so that nobody is asking the index
                index.discard()
                if self._home.folder:
                    shutil.rmtree(self._home.folder / _INDEX, ignore_errors=True)

    def backup(self, folder: str | os.PathLike[str]) -> None:
        """Copies the store as it stands into a new or empty folder, while writers run.

        The copy is itself a store, in the same format. It holds every text and the operator's
        secret key. Only `engramgate store backup` also copies the MCP server's tokens.

        It needs twice the database's size on disk while it is made. In a store's folder, an erasure
        returns only after a backup that began before it has ended.
        """
        self._home.back_up(self._db, Path(folder).absolute(), dict)

    def migrate_embedder(
        self, embedder: Embedder, *, progress: Callable[[int, int], None] | None = None
    ) -> None:
        """Embeds everything again with another embedder. If it stops, call it again to resume.

        Meanwhile others keep writing, and search the old vectors. One transaction then switches to
        the new ones. Every tenant's log records the start and the end. `progress` is called with
        the engrams done and their total.
        """
        parts = self._desk.parts
        with self._home.migrating():
            reembedding.migrate(parts, embedder, progress)

    # Evidence

    @property
    def vkey(self) -> str:
        """The operator's first public key, in signed-note's format. It verifies every log here."""
        return str(VerifierKey.of(self._keys.identity))

    @property
    def current_vkey(self) -> str:
        """The key that signs today, which a witness must trust. It is `vkey` until a rotation."""
        with self._db.transaction(write=False):
            return str(self._keys.current().line.current)

    def rotate_operator_key(self) -> str:
        """Makes a new key, logs that in every log and destroys the old. Returns `current_vkey`."""
        return str(rotation.rotate(self._desk.parts, Key.generate(self._entropy)).current)

    def checkpoint(self, tenant: str) -> str:
        """A signed note over the tenant's log as it stands. Keep it somewhere else."""
        with self._db.transaction(write=False):
            log = self._log(tenant)
            return checkpoint_of(log, log.size, self._keys.current())

    def export_log(self, tenant: str) -> Iterator[bytes]:
        """The leaves of the tenant's log as it stands at this call, byte for byte."""
        with self._db.transaction(write=False):
            log = self._log(tenant)
        return writer.leaves_of(self._db, log)

    def export_bundle(
        self,
        tenant: str,
        folder: str | os.PathLike[str],
        *,
        open_texts: Iterable[str] = (),
        open_all: bool = False,
    ) -> list[Failure]:
        """Writes what `verify_bundle` checks. `open_texts` are ids of its engrams and steps.

        The listed witnesses are asked to cosign it. Returns those that did not.
        """
        opened = None if open_all else listed(open_texts, "open_texts")
        with self._db.transaction(write=False):
            moment = partial(with_every_notice, self._db, self._parts, self._log(tenant).tenant)
        snapshot, failures = self.witnesses._snapshot(tenant, moment)
        writer.write_bundle(self._db, snapshot, Path(folder), opened)
        return failures

    # For sims/patterns.py

    def _published(self, limit: int) -> published.Published:
        with self._db.transaction(write=False):
            return published.published(self._db, limit)

    def _log(self, tenant: str) -> StoredLog:
        found = logs.tenant_named(self._db, check_name(tenant, "the tenant's"))
        if found is None:
            raise InputError(f"this store has no tenant named {tenant!r}")
        return StoredLog(self._db, found)
