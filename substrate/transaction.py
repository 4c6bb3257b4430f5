"""What the operator does with admitted statements, inside one SQLite transaction."""

from functools import partial
from typing import Any, NamedTuple

from engramgate.substrate import contents as c
from engramgate.substrate import merkle, reading, rules
from engramgate.substrate import statements as s
from engramgate.substrate.canonical import SIGNATURE_TAG, canonical_record
from engramgate.substrate.copies import CopyFinder
from engramgate.substrate.errors import Refused, UncitedCopy
from engramgate.substrate.facts import Facts
from engramgate.substrate.identity import operator_qnft, workspace_key
from engramgate.substrate.index.partitions import audiences_for
from engramgate.substrate.intake import Opened
from engramgate.substrate.namespaces import OPERATOR_TENANT
from engramgate.substrate.parts import Parts
from engramgate.substrate.records import Hit, Receipt
from engramgate.substrate.sql import audiences, engrams, logs
from engramgate.substrate.sql.engrams import Engram
from engramgate.substrate.sql.logs import StoredLog
from engramgate.substrate.visibility import Actor, Label


class Outcome(NamedTuple):
    """`answer` is whatever a read gives beside its hits, such as a lineage."""

    receipt: Receipt
    answer: Any = None


class Transaction:
    def __init__(self, parts: Parts, now_ms: int) -> None:
        self.erased = False
        self._parts = parts
        self._db = parts.db
        self._now_ms = now_ms
        self._logs: dict[str, StoredLog] = {}

    def take(self, opened: Opened) -> Outcome:
        statement = opened.statement
        if isinstance(statement, s.ByOperator):
            raise Refused("rights", "only the operator makes this kind of statement")
        log = self._log_for(statement)
        if earlier := self._first_receipt(log, opened):
            return Outcome(earlier)
        if isinstance(statement, s.Genesis) and log.size:
            raise Refused("genesis", f"there is already a tenant named {log.name!r}")
        actor, new_id = rules.admit(log, statement, opened.sig)
        if isinstance(statement, s.Read):
            return self._read(log, opened, statement.body.op, actor, new_id)
        receipt = self._append(log, statement, opened.sig, actor, new_id)
        if opened.content is not None:
            log.put_content(receipt.seq, opened.salt, opened.raw_content)
        match statement:
            case s.Write(body=write):
                self._write(log, opened, write, actor, receipt)
            case s.Reclassification(body=change):
                self._place(log, engrams.by_id(self._db, [change.engram]))
            case s.Policy():
                self._place(log, engrams.network_public(self._db, log.row))
            case s.Erasure(body=erasure):
                self._erase(log, engrams.by_id(self._db, erasure.engrams))
            case s.TenantErasure():
                self._erase(log, [e for e in engrams.of_tenant(self._db, log.row) if e.content])
                engrams.erase_reasoning(self._db, log.row)
        return Outcome(receipt)

    def say(self, tenant: str, kind: type[s.ByOperator], body: Any) -> None:
        """Signs a statement of the operator's own, and carries it out."""
        key, log = self._parts.operator, self._log(tenant)
        assert log is not None
        operator = log.actor(operator_qnft(key.public))
        assert operator is not None
        statement = kind(1, tenant, operator.qnft, key.public, operator.n + 1, body)
        sig = key._sign(SIGNATURE_TAG + canonical_record(statement)).hex()
        receipt = self._append(log, statement, sig, *rules.admit(log, statement, sig))
        if isinstance(statement, s.Notice):
            log.mark_notice(receipt.seq)
        elif isinstance(statement, s.Expiry):
            self._erase(log, engrams.by_id(self._db, statement.body.engrams))

    def _log_for(self, statement: s.Statement) -> StoredLog:
        if log := self._log(statement.log):
            return log
        if not isinstance(statement, s.Genesis):
            raise Refused("log", "the statement names a log that this store does not hold")
        if statement.body.operator != self._parts.operator.public:
            raise Refused("genesis", "the statement was signed for another operator's store")
        name = statement.body.name
        if name == OPERATOR_TENANT and statement.key != workspace_key(self._parts.operator).public:
            raise Refused("genesis", f"the name {name!r} is reserved")
        tenant = logs.tenant_named(self._db, name) or logs.add_tenant(self._db, statement.log, name)
        return StoredLog(self._db, tenant, self._now_ms)

    def _log(self, tenant: str) -> StoredLog | None:
        if tenant not in self._logs and (found := logs.tenant_of(self._db, tenant)):
            self._logs[tenant] = StoredLog(self._db, found, self._now_ms)
        return self._logs.get(tenant)

    def _first_receipt(self, log: StoredLog, opened: Opened) -> Receipt | None:
        statement = opened.statement
        actor = log.actor(statement.actor_qnft_seed_hex)
        if actor is None or statement.n > actor.n or not (raw := log.leaf_by(actor, statement.n)):
            return None
        leaf = s.parse_leaf(raw)
        if (leaf.statement, leaf.sig) != (statement, opened.sig):
            return None
        first_id, digest = rules.statement_id(statement), merkle.leaf_hash(raw).hex()
        return Receipt(first_id, leaf.chain_seq, digest, leaf.time_ms, repeated=True)

    def _append(
        self,
        log: StoredLog,
        statement: s.Statement,
        sig: str,
        actor: Actor,
        new_id: str,
        served: s.Served | None = None,
        hits: tuple[Hit, ...] = (),
    ) -> Receipt:
        rules.serve(log, statement, actor, served)
        leaf = s.Leaf(log.size, log.head, self._now_ms, statement, sig, served)
        log.append(canonical_record(leaf), actor)
        return Receipt(new_id, leaf.chain_seq, log.head, self._now_ms, hits=hits)

    def _read(self, log: StoredLog, opened: Opened, op: str, actor: Actor, new_id: str) -> Outcome:
        # The request is not kept: a query often repeats a text that is later erased.
        found, answer = reading.answer(self._db, self._parts.index, log, actor, op, opened)
        log.standings.update(
            (each.id, rules.Standing(each.label, False, each.permanent, each.held))
            for each, _ in found
            if each.label.tenant == log.tenant
        )
        log.engram_rows.update((each.id, each.row) for each, _ in found)
        served = _by_tenant([each for each, _ in found])
        hits = tuple(reading.as_hit(*each) for each in found)
        receipt = self._append(log, opened.statement, opened.sig, actor, new_id, served, hits)
        return Outcome(receipt, answer)

    def _write(
        self, log: StoredLog, opened: Opened, body: s.WriteBody, actor: Actor, receipt: Receipt
    ) -> None:
        assert isinstance(opened.content, c.EngramContent)
        db = self._db
        parents = engrams.by_id(db, body.parent_chain) if body.parent_chain else []
        self._refuse_uncited_copy(log, actor, opened.content.text, {each.row for each in parents})
        row = log.engram_rows[receipt.id]
        Facts(db, log, actor).record(row, opened.content, body)
        if opened.vector is not None:
            audiences.put_vector(db, self._parts.index.space, row, opened.vector)
            label = Label(log.tenant, actor.qnft, body.visibility_class, body.roles)
            audiences.place(db, log.row, row, audiences_for(label, log.opted_in), new=True)
        for tenant, cited in _by_tenant(parents).items():
            if tenant != log.tenant:
                by = (log.tenant, receipt.seq, actor.qnft, receipt.id, body.step)
                self.say(tenant, s.Notice, s.NoticeBody(cited, *by))

    def _refuse_uncited_copy(
        self, log: StoredLog, actor: Actor, text: str, parents: set[int]
    ) -> None:
        db, finder = self._db, self._parts.copies
        finder.catch_up(log.tenant, partial(engrams.served_from_others, db, log.row), self._text_of)
        if copied := finder.copied(log.tenant, text, parents):
            family = engrams.ancestors(db, parents)
            uncited = engrams.by_row(db, [row for row in copied if row not in family])
            # Refusals over a text that is closed to the writer would spell that text out.
            if missing := [
                each.id
                for each in uncited
                if each.open_to(actor) or (each.content and log.was_served(actor, each.id))
            ]:
                raise UncitedCopy(missing)

    def _text_of(self, row: int) -> str | None:
        (engram,) = engrams.by_row(self._db, [row])
        return engram.opened().text if engram.content else None

    def _place(self, log: StoredLog, moved: list[Engram]) -> None:
        for each in moved:
            labels = [] if each.superseded else audiences_for(each.label, log.opted_in)
            audiences.place(self._db, log.row, each.row, labels)

    def _erase(self, log: StoredLog, doomed: list[Engram]) -> None:
        for each in doomed:
            engrams.erase(self._db, each.row)
            audiences.place(self._db, log.row, each.row, [])
        self._parts.copies = CopyFinder()
        self.erased = True


def _by_tenant(found: list[Engram]) -> s.Served:
    grouped: dict[str, list[str]] = {}
    for each in found:
        grouped.setdefault(each.label.tenant, []).append(each.id)
    return {tenant: tuple(ids) for tenant, ids in grouped.items()}
