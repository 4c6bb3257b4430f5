"""Which citations an owner's log is told of.

A notice is first noted as due, so that a citer never waits for the owner's log. It is entered in
the same transaction where writers take turns anyway, and otherwise by notifier.py.
"""

from collections.abc import Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from engramgate.substrate.log import statements as s
from engramgate.substrate.log.visibility import Actor
from engramgate.substrate.records import Receipt
from engramgate.substrate.storage import credit, engrams, notices, outbox
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.storage.logs import StoredLog
from engramgate.substrate.storage.notices import Due

PAGE = 100


class Notices:
    """For one transaction. `owners` are the logs that it has left notices due to."""

    def __init__(self, db: Database) -> None:
        self.owners: list[str] = []
        self._db = db
        self._erased: set[str] = set()
        self._withdrawn: dict[str, int] = {}

    def before_citing(self, writes: Sequence[s.Write]) -> None:
        """Only what was closed before the clock is read excuses a notice: verifiers go by time."""
        ids, owners = [*{id for each in writes for id in each.body.parent_chain}], set()
        for start in range(0, len(ids), PAGE):
            for each in engrams.by_id(self._db, ids[start : start + PAGE]):
                owners.add(each.label.tenant)
                if each.content is None:
                    self._erased.add(each.id)
                elif not each.is_shared:
                    self._withdrawn[each.id] = each.decided
        self._db.lock("citing", owners - {each.log for each in writes}, shared=True)

    def cited(
        self, log: StoredLog, actor: Actor, write: Receipt, step: str | None, parents: list[Engram]
    ) -> None:
        by_owner: dict[str, list[str]] = {}
        for each in parents:
            if each.log != log.row and not each.peer and each.id not in self._erased:
                by_owner.setdefault(each.label.tenant, []).append(each.id)
        for owner, ids in by_owner.items():
            body = s.NoticeBody(tuple(ids), log.tenant, write.seq, actor.qnft, write.id, step)
            withdrawn = {id: self._withdrawn[id] for id in ids if id in self._withdrawn}
            self.add(owner, Due(body, log.row, withdrawn))

    def add(self, owner: str, due: Due) -> None:
        notices.add(self._db, owner, due)
        if owner not in self.owners:
            self.owners.append(owner)

    def take(self, log: StoredLog, pages: int | None) -> Iterator[s.NoticeBody]:
        """What this locked log must now say, in order."""
        for _ in count() if pages is None else range(pages):
            if page := notices.page(self._db, log.tenant, PAGE):
                notices.remove(self._db, page)
            for due in page.values():
                if cited := self._to_tell(log, due):
                    yield replace(due.body, cited=cited)
            if len(page) < PAGE:
                return

    def _to_tell(self, log: StoredLog, due: Due) -> tuple[str, ...]:
        """An owner that no longer shares must not have its log grown without end."""
        db, body = self._db, due.body
        if body.by_operator and outbox.was_told(db, log.row, body.by_log, body.by_engram):
            return ()
        still = (e for e in engrams.by_id(db, due.withdrawn) if e.decided == due.withdrawn[e.id])
        told = {each.id for each in still if not credit.claim_late_notice(db, each, due.by)}
        return tuple(id for id in body.cited if id not in told)
