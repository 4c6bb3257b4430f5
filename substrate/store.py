"""The store, as its operator holds it."""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Literal, Self

from engramgate.errors import InputError
from engramgate.substrate import folder, migration, published, reading, retention
from engramgate.substrate.agent import Agent
from engramgate.substrate.backup import back_up
from engramgate.substrate.bundle import writer
from engramgate.substrate.canonical import canonical
from engramgate.substrate.checkpoints import VerifierKey
from engramgate.substrate.contents import SearchRequest, parse_content
from engramgate.substrate.embedders import Embedder, unit_vectors
from engramgate.substrate.errors import Refused, StoreError
from engramgate.substrate.facts import Facts
from engramgate.substrate.identity import Entropy, Key, check_name, qnft, workspace_key
from engramgate.substrate.index.embedded import EmbeddedChroma
from engramgate.substrate.index.partitions import Chroma, ExactLimits, Index
from engramgate.substrate.intake import take_in
from engramgate.substrate.keyfile import KeyFile
from engramgate.substrate.namespaces import OPERATOR_TENANT, OPERATORS, Layer, parse_key
from engramgate.substrate.parts import Parts
from engramgate.substrate.records import Hit, Receipt
from engramgate.substrate.signer import Premise, listed
from engramgate.substrate.sql import logs
from engramgate.substrate.sql.logs import StoredLog
from engramgate.substrate.statements import Submission
from engramgate.substrate.transaction import Outcome, Transaction
from engramgate.substrate.visibility import Actor


class Substrate:
    """Opens the store in the folder `path`, or creates it. Threads may share it.

    A new store embeds with MiniLM unless given an `embedder`, and remembers which. An audience is
    scanned exactly up to `exact_limit` engrams, and then moves to Chroma: with 0 all are in Chroma,
    and with None none is. `clock` (milliseconds) and `entropy` are for tests and simulations: keys
    and salts made from a seed are not secret.

    A second opener is refused, as Chroma's folder is for one process. Any number may open the
    store beside it with the `index_url` of a Chroma server, or as `shared`, which needs no server
    and scans everything.

    With `read_only`, an existing store is opened beside its writer, for `tenants`, `export_log`,
    `export_bundle`, `checkpoint` and `vkey`. A search is logged, so it is refused like a write.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        read_only: bool = False,
        shared: bool = False,
        embedder: Embedder | None = None,
        exact_limit: int | Literal["auto"] | None = "auto",
        index_url: str | None = None,
        index_token: str | None = None,
        clock: Callable[[], int] | None = None,
        entropy: Entropy | None = None,
    ) -> None:
        limits = ExactLimits.of(exact_limit, served=index_url is not None)
        if index_token is not None and index_url is None:
            raise InputError("the index's token was given without its URL")
        self._clock = clock or (lambda: time.time_ns() // 1_000_000)
        self._entropy = entropy or os.urandom
        self._shared = shared = shared or index_url is not None
        self._home = home = Path(path).absolute()
        with ExitStack() as cleanup:
            if read_only:
                self._db = db = folder.open_read_only(home, cleanup)
                with db.transaction(write=False):
                    self._operator = folder.operator_key(db, self._entropy)
            else:
                server = None
                if index_url is not None:
                    from engramgate.substrate.index import chroma_http, served

                    server = chroma_http.Client(index_url, index_token)
                self._db = db = folder.open_database(home, cleanup, shared=shared)
                with db.transaction():
                    embedder, space = folder.embedding(db, embedder)
                    self._operator = folder.operator_key(db, self._entropy)
                chroma: Chroma | None = None if shared else EmbeddedChroma(home / folder.INDEX)
                if server:
                    chroma = served.ServedChroma(server, self._operator.public, home)
                index = Index(db, space, chroma, limits)
                cleanup.callback(index.close)
                self._parts = Parts(db, index, self._operator, embedder)
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        self._db.close()  # first, as it waits for a call that another thread has under way
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Tenants and agents

    def create_tenant(
        self, name: str, *, principal: str = "principal", key: Key | None = None
    ) -> Agent:
        """Founds a tenant, opted out, and returns its first principal."""
        check_name(name, "the tenant's")
        check_name(principal, "the principal's")
        operator = self._operator.public
        log = qnft(name, operator, "")
        founder = Actor(qnft(principal, log, ""), log, principal, "", None, "principal")
        agent = Agent(self, name, founder, key or Key.generate(self._entropy))
        body = {"name": name, "cause": "", "operator": operator, "principal": principal}
        agent._say("genesis", body)
        return agent

    def tenants(self) -> list[str]:
        with self._db.transaction(write=False):
            return [tenant.name for tenant in logs.tenants(self._db)]

    def agent(self, tenant: str, name: str, key: Key) -> Agent:
        """A handle for an agent that already exists, whose key you hold."""
        actor = self._actor_named(tenant, name)
        if actor is None:
            raise InputError(f"tenant {tenant!r} has no agent named {name!r}")
        if actor.key != key.public:
            raise Refused("key", f"the key is revoked, or was never granted to {name!r}")
        return Agent(self, tenant, actor, key)

    def load_agent(self, key_file: str | os.PathLike[str]) -> Agent:
        """The agent whose `save_key` wrote this file."""
        saved = KeyFile.load(Path(key_file))
        if saved.tenant is None or saved.agent is None:
            raise InputError(f"{key_file} holds the operator's key, not an agent's")
        return self.agent(saved.tenant, saved.agent, saved.key)

    # Statements and reads

    def submit(self, submission: Submission) -> Receipt:
        """Checks a signed statement, logs it and carries it out: all of that, or nothing."""
        return self._submit([submission])[0].receipt

    def search_world(self, query: str, k: int = 10) -> list[Hit]:
        """World-public engrams, for a reader with no identity and so no log."""
        self._refuse_if_read_only()
        request = {"query": query, "k": k}
        parse_content(request, SearchRequest)
        canonical(request)
        while True:
            embedder = self._parts.embedder
            vector = unit_vectors(embedder, [query])[0]
            with self._parts.transaction():
                if embedder is self._parts.embedder:
                    found = reading.search(self._db, self._parts.index, None, 0, vector, k)
                    return [reading.as_hit(*each) for each in found]

    # The operator's facts, and upkeep

    def store_operator_fact(
        self, key: str, text: str, *, layer: Layer | None = None, importance: int = 5
    ) -> Receipt:
        """An `embryo:` or `bootstrap:` fact, which every tenant reads."""
        agent = self._operators_agent(key)
        return agent.store_fact(
            key, text, layer=layer, importance=importance, visibility="network-public"
        )

    def delete_operator_fact(self, key: str) -> Receipt:
        if parse_key(key).namespace in OPERATORS and OPERATOR_TENANT not in self.tenants():
            raise Refused("engram", "the operator has no fact under that key")
        return self._operators_agent(key).delete_fact(key)

    def _operators_agent(self, fact: str) -> Agent:
        if parse_key(fact).namespace not in OPERATORS:
            raise InputError(
                f"the operator's keys start with embryo: or bootstrap:, unlike {fact!r}"
            )
        key = workspace_key(self._operator)
        with self._db.lock:
            with self._db.transaction(write=False):
                tenant = logs.tenant_named(self._db, OPERATOR_TENANT)
            if tenant is None:
                self.create_tenant(OPERATOR_TENANT, principal="operator", key=key)
            agent = self.agent(OPERATOR_TENANT, "operator", key)
            if tenant is None or not tenant.opted_in:
                agent.opt_in()
        return agent

    def apply_retention(self, *, dry_run: bool = False) -> dict[str, list[str]]:
        """Erases what each tenant's policies say is due, and returns those ids by tenant."""
        self._refuse_if_read_only()
        return retention.apply_retention(self._parts, self._now_ms(), dry_run)

    def compact(self) -> None:
        """Clears erased engrams' vectors from every file. The index is rebuilt as it is needed."""
        self._refuse_if_read_only()
        with self._db.lock, folder.index_lock(self._home) if self._shared else nullcontext():
            self._db.vacuum()
            with self._db.transaction():  # so that no other process is asking the server
                self._parts.index.discard()
            shutil.rmtree(self._home / folder.INDEX, ignore_errors=True)

    def backup(self, folder: str | os.PathLike[str]) -> None:
        """Copies the store, with the operator's key, while writers run. The copy is a store."""
        back_up(self._home, Path(folder).absolute())

    def migrate_embedder(
        self, embedder: Embedder, *, progress: Callable[[int, int], None] | None = None
    ) -> None:
        """Embeds everything again while other threads carry on. Call it again to resume."""
        self._refuse_if_read_only()
        with folder.migration_lock(self._home):
            migration.migrate(self._parts, embedder, self._now_ms, progress)

    # Evidence

    @property
    def vkey(self) -> str:
        """The operator's public key, in signed-note's format. It verifies every log here."""
        return str(VerifierKey.of(self._operator))

    def checkpoint(self, tenant: str) -> str:
        """A signed note over the tenant's log as it stands. Keep it somewhere else."""
        with self._db.transaction(write=False):
            log = self._log(tenant)
            return writer.checkpoint_of(log, log.size, self._operator)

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
    ) -> None:
        """Writes what `verify_bundle` checks. `open_texts` are ids of its engrams and steps."""
        with self._db.transaction(write=False):
            log = self._log(tenant)
        opened = None if open_all else listed(open_texts, "open_texts")
        writer.write_bundle(self._db, log, self._operator, Path(folder), opened)

    # For the pattern monitor

    def _published(self, limit: int) -> published.Published:
        with self._db.transaction(write=False):
            return published.published(self._db, limit)

    # For agents

    def _submit(
        self, submissions: Sequence[Submission], premise: Premise | None = None
    ) -> list[Outcome]:
        self._refuse_if_read_only()
        while True:
            embedder = self._parts.embedder
            batch = take_in(submissions, embedder)
            with self._parts.transaction():
                if embedder is self._parts.embedder:  # or the store moved to another meanwhile
                    if premise and premise != self._premise_now(
                        premise.tenant, premise.actor, premise.key
                    ):
                        raise Refused("readers", "others keep changing who reads this fact")
                    transaction = Transaction(self._parts, self._now_ms())
                    outcomes = [transaction.take(each) for each in batch]
                    break
        if transaction.erased:
            self._db.scrub()
        return outcomes

    def _premise(self, tenant: str, actor: str, key: str) -> Premise:
        with self._db.transaction(write=False):
            return self._premise_now(tenant, actor, key)

    def _premise_now(self, tenant: str, actor: str, key: str) -> Premise:
        """No text is served, so nothing is logged."""
        found = logs.tenant_of(self._db, tenant)
        assert found is not None
        log = StoredLog(self._db, found)
        author = log.actor(actor)
        assert author is not None
        return Premise(tenant, actor, key, Facts(self._db, log, author).kept_readers(key))

    def _now_ms(self) -> int:
        return int(self._clock())

    def _refuse_if_read_only(self) -> None:
        if self._db.read_only:
            raise StoreError(
                f"{self._db.path.parent} was opened read-only, so it takes no write or search"
            )

    def _next_counter(self, tenant: str, actor: str) -> int:
        with self._db.transaction(write=False):
            return logs.next_counter(self._db, tenant, actor)

    def _actor_named(self, tenant: str, name: str) -> Actor | None:
        with self._db.transaction(write=False):
            return self._log(tenant).actor_named(check_name(name, "the agent's"))

    def _log(self, tenant: str) -> StoredLog:
        found = logs.tenant_named(self._db, check_name(tenant, "the tenant's"))
        if found is None:
            raise InputError(f"this store has no tenant named {tenant!r}")
        return StoredLog(self._db, found)
