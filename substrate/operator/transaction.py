"""What the operator does with admitted statements, inside one database transaction."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from engramgate.substrate.desk import Outcome
from engramgate.substrate.errors import Refused, UncitedCopy
from engramgate.substrate.index.partitions import audiences_for
from engramgate.substrate.log import contents as c
from engramgate.substrate.log import merkle, rules
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.canonical import canonical_record
from engramgate.substrate.log.identity import operator_qnft, qnft, workspace_key
from engramgate.substrate.log.namespaces import OPERATOR_TENANT
from engramgate.substrate.log.visibility import PUBLIC, Actor, Label
from engramgate.substrate.operator import reading
from engramgate.substrate.operator.copies import Originals
from engramgate.substrate.operator.facts import Facts
from engramgate.substrate.operator.intake import Opened
from engramgate.substrate.operator.notices import Notices
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.operator.post import Post
from engramgate.substrate.records import Receipt
from engramgate.substrate.storage import audiences, credit, engrams, logs
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.storage.logs import StoredLog


class Transaction:
    """Enter it within the database's own. Call `follow_up` after the commit.

    It reads the clock once, after its locks. So a log's times never fall, and of a withdrawal and
    a read or a citation of that engram, the one that came first is dated first.
    """

    def __init__(self, parts: Parts) -> None:
        self._erased = False
        self._post = Post(parts.db)
        self.notices = Notices(parts.db)
        self._parts = parts
        self._db = parts.db
        self._now_ms: int | None = None
        self._logs: dict[str, StoredLog] = {}
        self._placer = audiences.Placer(parts.db)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            while self._db.serial and self.notices.owners:  # no log can be busy
                self.give_notices(self.notices.owners.pop(0))
            self._placer.save()

    def follow_up(self) -> None:
        if self.notices.owners:
            self._parts.on_due(self.notices.owners)
        if self._post.has_posted:
            self._parts.on_post()
        if self._erased:
            self._db.scrub()

    def now_ms(self) -> int:
        if self._now_ms is None:
            self._now_ms = self._parts.clock.now_ms()
        return self._now_ms

    def prepare(self, batch: Sequence[Opened]) -> None:
        """Takes the locks that one agent's statements need."""
        statements = [each.statement for each in batch]
        self.notices.before_citing([each for each in statements if isinstance(each, s.Write)])
        for statement in statements:
            match statement:
                case s.Genesis(body=genesis):
                    self._db.lock("name", [genesis.name])
                case s.Erasure(body=erasure):
                    self.before_withdrawing(statement.log, erasure.engrams)
                case s.Reclassification(body=change):
                    self.before_withdrawing(statement.log, [change.engram])
                case s.Policy() | s.Federation() | s.TenantErasure():
                    self.before_withdrawing(statement.log, None)
                case s.Read() if statement.body.op == "citations":
                    self.give_notices(statement.log)
        if statements:
            audiences.expect_space(self._db)
            self.log(statements[0].log, statements[0])

    def before_withdrawing(self, tenant: str, ids: Iterable[str] | None) -> None:
        """Waits for the reads that are being served these engrams; with None, any of the log's."""
        if (log := self.log(tenant)) and (ids is None or engrams.has_public(self._db, ids)):
            engrams.wait_for_readers(self._db, log.row)

    def give_notices(self, tenant: str, pages: int | None = None) -> None:
        if log := self.log(tenant):
            for body in self.notices.take(log, pages):
                self.say(tenant, s.Notice, body)

    def holds(self, tenant: str, receipt: Receipt) -> bool:
        """Whether the log has this very entry."""
        if (log := self.log(tenant)) is None or log.size <= receipt.seq:
            return False
        log.confirm()
        return log.node(0, receipt.seq).hex() == receipt.hash

    def take(self, opened: Opened, originals: Originals | None = None) -> Outcome:
        statement = opened.statement
        if isinstance(statement, s.ByOperator):
            raise Refused("rights", "only the operator makes this kind of statement")
        log = self._log_for(statement)
        if earlier := self._first_receipt(log, opened):
            return Outcome(earlier)
        if isinstance(statement, s.Genesis) and log.size:
            raise Refused("genesis", f"there is already a tenant named {log.name!r}")
        if opened.roles and log.roles(opened.roles.seal) is None:
            self.say(log.tenant, s.RoleNames, opened.roles)
        actor, new_id = rules.admit(log, statement, opened.signature)
        if isinstance(statement, s.Read):
            return self._read(log, opened, statement.body, actor, new_id)
        receipt = self._append(log, statement, opened.sig, actor, new_id)
        if opened.content is not None:
            log.put_content(receipt.seq, opened.salt, opened.raw_content)
        match statement:
            case s.Genesis() if successors := self._parts.keys.current().line.successors:
                self.say(log.tenant, s.Succession, s.SuccessionBody(successors))
            case s.Write(body=write):
                self._write(log, opened, write, actor, receipt)
                if originals:
                    self._refuse_or_note(log, receipt.id, originals)
            case s.Reclassification(body=change):
                log.mark_decision(change.engram, receipt.seq)
                self._place(log, engrams.by_id(self._db, [change.engram]))
            case s.Policy():
                log.mark_decision("", receipt.seq)
                self._place(log, engrams.of_classes(self._db, log.row, ["network-public"]))
            case s.Federation(body=federation):
                if federation.operator == self._parts.keys.identity:
                    raise Refused("rights", "that is this store's own operator; opt in instead")
                log.mark_decision(rules.PEER + federation.operator, receipt.seq)
                self._place(log, engrams.of_classes(self._db, log.row, PUBLIC))
            case s.Grant(body=grant):
                log.mark_decision(qnft(grant.name, log.tenant, grant.cause), receipt.seq)
            case s.Rotation():
                log.mark_decision(actor.qnft, receipt.seq)
            case s.Erasure(body=erasure):
                self._erase(log, engrams.by_id(self._db, erasure.engrams))
            case s.TenantErasure():
                self._erase(log, [e for e in engrams.of_tenant(self._db, log.row) if e.content])
                engrams.erase_reasoning(self._db, log.row)
        return Outcome(receipt)

    def say(self, tenant: str, kind: type[s.ByOperator], body: Any) -> None:
        """Signs a statement of the operator's own, and carries it out."""
        key, log = self._parts.keys.current().key, self.log(tenant)
        assert log is not None
        operator = log.actor(operator_qnft(self._parts.keys.identity))
        assert operator is not None
        statement = kind(1, tenant, operator.qnft, key.public, operator.n + 1, body)
        sig = key.sign_statement(statement)
        admitted = rules.admit(log, statement, rules.Signature.of(statement, sig))
        receipt = self._append(log, statement, sig, *admitted)
        if isinstance(statement, s.Notice):
            log.mark_notice(receipt.seq)
        elif isinstance(statement, s.Expiry):
            self._erase(log, engrams.by_id(self._db, statement.body.engrams))

    def _log_for(self, statement: s.Statement) -> StoredLog:
        if log := self.log(statement.log):
            return log
        if not isinstance(statement, s.Genesis):
            raise Refused("log", "the statement names a log that this store does not hold")
        if statement.body.operator != self._parts.keys.identity:
            raise Refused("genesis", "the statement was signed for another operator's store")
        name, operator = statement.body.name, self._parts.keys.current()
        if name == OPERATOR_TENANT and statement.key != workspace_key(operator.key).public:
            raise Refused("genesis", f"the name {name!r} is reserved")
        tenant = logs.tenant_named(self._db, name) or logs.add_tenant(self._db, statement.log, name)
        return StoredLog(self._db, tenant, self.now_ms)

    def log(self, tenant: str, coming: s.Statement | None = None) -> StoredLog | None:
        """Locked, for the rest of the transaction. What `coming` will need is asked for ahead."""
        if tenant not in self._logs:
            self._db.lock("log", [tenant])
            if found := logs.tenant_of(self._db, tenant):
                if coming:
                    logs.expect_actor(self._db, found.row, coming.actor_qnft_seed_hex)
                if isinstance(coming, s.Read) and coming.body.op == "search":
                    audiences.expect_search(self._db, found.row)
                self._logs[tenant] = log = StoredLog(self._db, found, self.now_ms)
                log.expect_append()
        return self._logs.get(tenant)

    def _first_receipt(self, log: StoredLog, opened: Opened) -> Receipt | None:
        statement = opened.statement
        actor = log.actor(statement.actor_qnft_seed_hex)
        if actor is None or statement.n > actor.n or not (raw := log.leaf_by(actor, statement.n)):
            return None
        leaf = s.parse_leaf(raw)
        if (leaf.statement, leaf.sig) != (statement, opened.sig):
            return None
        log.confirm()
        digest = merkle.leaf_hash(raw).hex()
        return Receipt(opened.signature.id, leaf.chain_seq, digest, leaf.time_ms, repeated=True)

    def _append(
        self,
        log: StoredLog,
        statement: s.Statement,
        sig: str,
        actor: Actor,
        new_id: str,
        answer: reading.Answer | None = None,
    ) -> Receipt:
        leaf = s.Leaf(log.size, log.head, self.now_ms(), statement, sig)
        if answer is not None:
            log.remember(served := answer.served)
            leaf.served, leaf.sizes = _by_tenant(served), _sizes(served, log.tenant) or None
            leaf.peers = answer.peers
        rules.serve(log, actor, leaf)
        if len(raw := canonical_record(leaf)) > s.MAX_LEAF_BYTES:
            raise Refused("format", f"its entry would be longer than {s.MAX_LEAF_BYTES} bytes")
        log.append(raw, actor)
        given = (answer.hits, answer.failures) if answer else ()
        return Receipt(new_id, leaf.chain_seq, log.head, leaf.time_ms, False, *given)

    def _read(
        self, log: StoredLog, opened: Opened, body: s.ReadBody, actor: Actor, new_id: str
    ) -> Outcome:
        # The request is not kept: a query often repeats a text that is later erased.
        answer = reading.answer(self._db, self._parts.index, log, actor, body, opened)
        receipt = self._append(log, opened.statement, opened.sig, actor, new_id, answer)
        for each in answer.served:
            if body.step and each.log != log.row and not each.peer:
                by = (body.step, log.actor_row(actor), receipt.time_ms)
                credit.add_retrieval(self._db, each, *by)
        return Outcome(receipt, answer.extra)

    def _write(
        self, log: StoredLog, opened: Opened, body: s.WriteBody, actor: Actor, receipt: Receipt
    ) -> None:
        assert isinstance(opened.content, c.EngramContent)
        db, row = self._db, log.engram_rows[receipt.id]
        if superseded := Facts(db, log, actor).record(row, opened.content, body):
            self._placer.move(log.row, {superseded.row: []})
        if opened.vector is not None:
            audiences.put_vector(db, self._parts.index.space, row, opened.vector)
            engrams.put_tags(db, row, opened.content.tags)
            label = Label(log.tenant, actor.qnft, body.visibility_class, rules.roles_of(log, body))
            self._placer.add(log.row, row, audiences_for(label, log.opted_in, log.federated))
        if body.parent_chain:
            parents = engrams.by_id(db, body.parent_chain)
            self._post.citations(log, actor, receipt, body.step, parents)
            self.notices.cited(log, actor, receipt, body.step, parents)

    def _refuse_or_note(self, log: StoredLog, engram: str, originals: Originals) -> None:
        if originals.refused:
            raise UncitedCopy(
                [each.id for each in originals.refused],
                peers=any(each.peer for each in originals.refused),
            )
        log.remember(originals.noted)
        ids = tuple(each.id for each in originals.noted)
        self.say(log.tenant, s.Resemblance, s.ResemblanceBody(engram, ids))
        for each in originals.noted:
            credit.add_resemblance(self._db, log.row, log.engram_rows[engram], each.row)

    def _place(self, log: StoredLog, moved: list[Engram]) -> None:
        wanted = {
            e.row: [] if e.superseded else audiences_for(e.label, log.opted_in, log.federated)
            for e in moved
        }
        self._placer.move(log.row, wanted)
        self._post.withdrawals(log, moved, erased=False)

    def _erase(self, log: StoredLog, doomed: list[Engram]) -> None:
        engrams.erase(self._db, doomed)
        self._placer.move(log.row, {each.row: [] for each in doomed})
        self._post.withdrawals(log, doomed, erased=True)
        self._erased = True


def _by_tenant(found: list[Engram]) -> s.Served:
    grouped: dict[str, list[str]] = {}
    for each in found:
        grouped.setdefault(each.label.tenant, []).append(each.id)
    return {tenant: tuple(ids) for tenant, ids in grouped.items()}


def _sizes(served: list[Engram], reader: str) -> tuple[int, ...]:
    """Each owner's log up to its last decision on these. Its full size would show its activity."""
    sizes: dict[str, int] = {}
    for each in served:
        if (owner := each.label.tenant) != reader and each.decided >= sizes.get(owner, 0):
            sizes[owner] = each.decided + 1
    return tuple(map(sizes.__getitem__, sorted(sizes)))
