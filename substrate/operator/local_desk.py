"""The desk of a store in this process: where statements come in."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from engramgate.substrate.desk import Outcome, Premise
from engramgate.substrate.errors import Refused, StoreError, UncitedCopy
from engramgate.substrate.log.canonical import canonical
from engramgate.substrate.log.statements import Submission
from engramgate.substrate.log.visibility import Actor
from engramgate.substrate.operator.copies import originals_of
from engramgate.substrate.operator.facts import Facts
from engramgate.substrate.operator.intake import take_in
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.operator.transaction import Transaction
from engramgate.substrate.storage import engrams, logs
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.logs import StoredLog


class LocalDesk:
    """A store that was opened read-only has no `parts`."""

    def __init__(self, db: Database, parts: Parts | None, store_name: str) -> None:
        self._db, self._parts, self._store_name = db, parts, store_name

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
        parts, outcomes = self.parts, list[Outcome]()
        while True:
            embedder = parts.embedder
            batch = take_in(submissions, embedder)
            originals = originals_of(parts, batch)
            with parts.transaction():
                if embedder is not parts.embedder:
                    continue  # the store has moved to another meanwhile
                if premise and premise != self._premise(premise.tenant, premise.actor, premise.key):
                    raise Refused("readers", "others keep changing who reads this fact")
                with Transaction(parts) as transaction:
                    try:
                        for position, each in enumerate(batch):
                            outcomes.append(transaction.take(each, originals.get(position)))
                    except UncitedCopy as copy:
                        raise UncitedCopy(copy.missing, len(outcomes), len(batch)) from None
            if transaction.erased:
                self._db.scrub()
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
