"""The desk of a store in this process: where statements come in."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from engramgate.errors import InputError
from engramgate.substrate.desk import Outcome, Premise
from engramgate.substrate.embedders import Embedder
from engramgate.substrate.errors import InDoubt, Refused, StoreError, UncitedCopy
from engramgate.substrate.log.canonical import canonical
from engramgate.substrate.log.identity import check_name
from engramgate.substrate.log.statements import Read, Submission
from engramgate.substrate.log.succession import first_key
from engramgate.substrate.log.visibility import Actor
from engramgate.substrate.operator.copies import Originals, originals_of
from engramgate.substrate.operator.facts import Facts
from engramgate.substrate.operator.intake import FromPeers, Opened, take_in
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.operator.transaction import Transaction
from engramgate.substrate.pacing import paced
from engramgate.substrate.storage import engrams, logs, peers
from engramgate.substrate.storage.database import Database, Interrupted, Signing
from engramgate.substrate.storage.logs import StoredLog

_ATTEMPTS = 3


class _Done(NamedTuple):
    transaction: Transaction
    outcomes: list[Outcome]


class LocalDesk:
    """A store that was opened read-only has no `parts`."""

    def __init__(
        self,
        db: Database,
        parts: Parts | None,
        store_name: str,
        ask_peers: Callable[[Parts, Opened, Embedder], FromPeers],
    ) -> None:
        self._db, self._parts, self._store_name = db, parts, store_name
        self._ask_peers = ask_peers

    @property
    def parts(self) -> Parts:
        if self._parts is None:
            raise StoreError(
                f"{self._store_name} was opened read-only, so it takes no write or search"
            )
        return self._parts

    def submit(
        self, submissions: Sequence[Submission], premise: Premise | None = None
    ) -> list[Outcome]:
        parts = self.parts
        while True:
            embedder = parts.embedder
            batch = take_in(submissions, embedder)
            originals = originals_of(parts, batch)
            for each in batch:
                if isinstance(each.statement, Read) and each.statement.body.peers:
                    each.from_peers = self._ask_peers(parts, each, embedder)
            if done := self._commit(batch, originals, premise, embedder):
                done.transaction.follow_up()
                return done.outcomes

    def _commit(
        self,
        batch: list[Opened],
        originals: dict[int, Originals],
        premise: Premise | None,
        embedder: Embedder,
    ) -> _Done | None:
        """None if the store has moved to another embedder meanwhile.

        What breaks off is tried again with the same signed statements, which a log takes only once.
        """
        parts, first = self.parts, batch[0].statement if batch else None
        by = Signing(first.log, first.actor_qnft_seed_hex) if first else None
        doubtful: list[_Done] = []
        attempts = _ATTEMPTS
        while True:
            attempts, done = attempts - 1, None
            try:
                with self._db.transaction(by=by), Transaction(parts) as transaction:
                    transaction.prepare(batch)
                    for earlier in doubtful:
                        if by and transaction.holds(by.tenant, earlier.outcomes[-1].receipt):
                            return earlier
                    parts.follow()
                    if embedder is not parts.embedder:
                        return None
                    done = _Done(transaction, self._take(transaction, batch, originals, premise))
            except StoreError as error:
                if isinstance(error, Interrupted) and error.in_doubt and done and batch:
                    doubtful.append(done)
                if isinstance(error, Interrupted) and attempts:
                    continue
                if doubtful:
                    raise InDoubt(str(error), [each.signature.id for each in batch]) from None
                raise
            else:
                return done

    def _take(
        self,
        transaction: Transaction,
        batch: list[Opened],
        originals: dict[int, Originals],
        premise: Premise | None,
    ) -> list[Outcome]:
        if premise:
            transaction.log(premise.tenant)
            if premise != self._premise(premise.tenant, premise.actor, premise.key):
                raise Refused(
                    "readers", "other writers kept changing who may read this fact; try again"
                )
        outcomes: list[Outcome] = []
        try:
            for position, each in enumerate(paced(batch)):
                outcomes.append(transaction.take(each, originals.get(position)))
        except UncitedCopy as copy:
            raise UncitedCopy(copy.missing, len(outcomes), len(batch), copy.peers) from None
        return outcomes

    def next_counter(self, tenant: str, actor: str) -> int:
        with self._db.transaction(write=False):
            return logs.next_counter(self._db, tenant, actor)

    def turn(self, actor: str, *, take: bool) -> AbstractContextManager[None]:
        return self._db.turn(actor, take=take) if self._parts else nullcontext()

    def actor_named(self, tenant: str, name: str) -> Actor | None:
        with self._db.transaction(write=False):
            return self._log(tenant).actor_named(name)

    def premise(self, tenant: str, actor: str, key: str) -> Premise:
        with self._db.transaction(write=False):
            return self._premise(tenant, actor, key)

    def peer_key(self, peer: str) -> str:
        with self._db.transaction(write=False):
            if known := peers.named(
                self._db, check_name(peer.strip() if isinstance(peer, str) else peer, "the peer's")
            ):
                return known.key
        if "+" not in peer:
            raise InputError(f"this store lists no peer named {peer!r}")
        return first_key(peer).public.hex()

    def steps_among(self, tenant: str, ids: Sequence[str]) -> set[str]:
        canonical(list(ids))  # refuses what is not text, before it is looked up
        with self._db.transaction(write=False):
            return engrams.steps_among(self._db, self._log(tenant).row, ids)

    def _premise(self, tenant: str, actor: str, key: str) -> Premise:
        log = self._log(tenant)
        author = log.actor(actor)
        assert author is not None
        return Premise(tenant, actor, key, Facts(self._db, log, author).kept_readers(key))

    def _log(self, tenant: str) -> StoredLog:
        found = logs.tenant_of(self._db, tenant)
        assert found is not None
        return StoredLog(self._db, found)
