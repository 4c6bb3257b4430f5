"""One tenant's history as tidy tables, gathered while its bundle is verified."""

import os
import re
import sys

import msgspec

from engramgate._readable import utc
from engramgate.reports.audit.excerpts import shown_consents
from engramgate.reports.audit.operators import Operators
from engramgate.reports.audit.retention import Keeping, Statement
from engramgate.reports.audit.rows import (
    Citation,
    Consent,
    Engram,
    Entry,
    Grant,
    Resemblance,
    Served,
    Step,
)
from engramgate.reports.audit.wording import Phrase, action, listed
from engramgate.substrate.bundle.reader import read_bundle
from engramgate.substrate.bundle.sharing import Sharing
from engramgate.substrate.bundle.trust import Trust
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.identity import qnft
from engramgate.substrate.log.namespaces import OPERATOR_TENANT
from engramgate.substrate.log.rules import Admitted
from engramgate.substrate.log.visibility import PUBLIC

OPENED = ("text", "source", "key", "reason")
_ID = re.compile(r'"([0-9a-f]{64})"')


class History:
    """Unless `bundle.is_sound`, none of the tables is to be believed."""

    def __init__(
        self, folder: str | os.PathLike[str], trust: Trust, since: str | None = None
    ) -> None:
        self.entries: list[Entry] = []
        self.grants: list[Grant] = []
        self.consents: list[Consent] = []
        self.citations: list[Citation] = []
        self.engrams: dict[str, Engram] = {}
        self.served: dict[tuple[str, str], Served] = {}
        self.agents: dict[str, Grant] = {}
        self.steps: dict[str, Step] = {}
        self.resemblances: list[Resemblance] = []
        self.concerns: dict[int, tuple[str, ...]] = {}
        self.classes: dict[str, list[tuple[Entry, str]]] = {}  # from when it was first public
        self.switches: dict[str | None, list[Entry]] = {}  # opting in or out, or for one peer
        self.shown_consents: dict[str, list[Consent]] = {}
        self.keeping = Keeping()
        self.operators = Operators()
        self.operators_tenant = ""
        self.sharing = Sharing()
        self._tenant = self._tenant_qnft = ""
        self._signers: list[str | None] = []
        self._names: dict[str, str] = {}
        self._sealed: dict[str, tuple[str, ...]] = {}
        self.bundle = read_bundle(folder, trust, since=since, on_entry=self._add)
        if self.bundle.is_sound:
            self._mark_shared()
            self._add_texts()
            self._add_foreign()
            self.shown_consents = shown_consents(folder, self.bundle, self.operators)

    def consent(self, entry: Entry, decision: str, engram: str | None = None) -> Consent:
        """The row for a decision that this log's entry made."""
        ids = (engram, self._tenant_qnft, self.operators.own, self._signers[entry.seq])
        return Consent(self._tenant, entry.seq, entry.time, entry.agent, decision, *ids)

    def _add(self, leaf: s.Leaf, admitted: Admitted) -> None:
        statement, actor = leaf.statement, admitted.actor
        kind = str(statement.__struct_config__.tag)
        told = action(leaf, self._names)
        entry = Entry(leaf.chain_seq, utc(leaf.time_ms), actor.name, kind, admitted.id, told)
        self.entries.append(entry)
        self._signers.append(actor.qnft if actor.name else None)
        self.operators.add(entry, leaf)
        self.sharing.add(leaf, admitted.id)
        if ids := _ids(leaf):
            self.concerns[entry.seq] = ids
        match statement:
            case s.Read():
                self._serve(leaf, actor.qnft)
            case s.Write():
                self._write(entry, statement)
                self.keeping.add_engram(self.engrams[entry.id], leaf.time_ms)
            case s.Reasoning(body=body):
                step = Step(entry.id, entry.seq, entry.time, entry.agent, body.cause)
                self.steps[step.id] = step
                self.keeping.add_step(step)
            case s.Resemblance(body=note):
                self._note(entry, note)
            case s.Reclassification(body=change):
                engram = self.engrams[change.engram]
                now = _audience(change.visibility_class, self._roles(change))
                told = Phrase("changed it from ", engram.visibility or "", " to ", now)
                self._decide(entry, told, engram.id)
                self._classify(entry, engram.id, change.visibility_class)
                engram.visibility = now
            case s.Erasure() | s.Expiry() | s.TenantErasure() | s.Hold() | s.Retention():
                self._keep(entry, statement, leaf.time_ms)
            case s.Policy():
                self._switch(entry, None)
            case s.Federation(body=federation):
                self._switch(entry, self.operators.named(federation.operator))
            case s.Notice(body=n):
                by = (None, n.by_log, None, n.by_actor, n.by_engram)
                operator = self.operators.named(n.by_operator)
                self.citations += [
                    Citation("in", entry.seq, entry.time, *by, id, other_operator=operator)
                    for id in n.cited
                ]
            case s.RoleNames(body=roles):
                self._sealed[roles.seal] = roles.names
            case _:
                self._change_keys(entry, statement)

    def _keep(self, entry: Entry, statement: Statement, time_ms: int) -> None:
        before = len(self.keeping.erasures)
        self.keeping.add(entry, statement, time_ms)
        erased = [self.engrams[each.engram] for each in self.keeping.erasures[before:]]
        if isinstance(statement, s.TenantErasure):
            self.concerns[entry.seq] = tuple(engram.id for engram in erased)
        for engram in erased:
            if engram.visibility in PUBLIC:
                self._decide(entry, f"erased it while it was {engram.visibility}", engram.id)

    def _switch(self, entry: Entry, peer: str | None) -> None:
        self._decide(entry, entry.action)
        self.switches.setdefault(peer, []).append(entry)

    def _classify(self, entry: Entry, engram: str, visibility: str) -> None:
        if visibility in PUBLIC or engram in self.classes:
            self.classes.setdefault(engram, []).append((entry, visibility))

    def _roles(self, body: s.WithRoles) -> tuple[str, ...]:
        return body.roles if body.sealed_roles is None else self._sealed[body.sealed_roles]

    def _serve(self, read: s.Leaf, agent: str) -> None:
        peers = read.operator_by_owner()
        for tenant, ids in (read.served or {}).items():
            operator = self.operators.named(peers.get(tenant))
            for id in ids:
                if (agent, id) not in self.served:
                    engram = self.engrams.setdefault(
                        id, Engram(id, None, tenant, operator=operator)
                    )
                    self.served[agent, id] = Served(agent, read.chain_seq, engram.id, operator)

    def _write(self, entry: Entry, write: s.Write) -> None:
        body, by = write.body, (self._tenant, write.log, entry.agent, write.actor_qnft_seed_hex)
        audience = _audience(body.visibility_class, self._roles(body))
        new = Engram(entry.id, *by, entry.seq, entry.time, audience, body.parent_chain, held=False)
        new.no_read, new.author_only, new.permanent = body.no_read, body.author_only, body.permanent
        new.step, new.independent, new.operator = body.step, body.independent, self.operators.own
        self.engrams[entry.id] = new
        self._classify(entry, entry.id, body.visibility_class)
        if body.visibility_class in PUBLIC:
            self._decide(entry, f"wrote it as {audience}", entry.id)
        for parent in body.parent_chain:
            owner, operator = self.engrams[parent].tenant_qnft, self.engrams[parent].operator
            if owner and owner != write.log:
                link = (None, owner, entry.agent, write.actor_qnft_seed_hex, entry.id, parent)
                self.citations.append(
                    Citation("out", entry.seq, entry.time, *link, other_operator=operator)
                )

    def _note(self, entry: Entry, note: s.ResemblanceBody) -> None:
        own = self.engrams[note.engram]
        noted = (entry.seq, entry.time, own.id, own.author, own.independent)
        self.resemblances += [
            Resemblance(*noted, original.id, None, original.tenant_qnft, original.operator)
            for original in (self.engrams[id] for id in note.originals)
        ]

    def _change_keys(self, entry: Entry, statement: s.Statement) -> None:
        when = (entry.agent, entry.seq)
        match statement:
            case s.Genesis(body=genesis):
                self._tenant, self._tenant_qnft = genesis.name, statement.log
                self.operators_tenant = qnft(OPERATOR_TENANT, genesis.operator, "")
                who = (entry.agent, statement.actor_qnft_seed_hex, statement.key)
                self._grant(entry, Grant(*who, "principal", (), True, *when))
            case s.Grant(body=new):
                who = (new.name, qnft(new.name, statement.log, new.cause), new.key)
                publishes = new.may_publish or new.tier == "principal"
                self._grant(entry, Grant(*who, new.tier, self._roles(new), publishes, *when))
            case s.Rotation(body=rotation):
                old = self.agents[statement.actor_qnft_seed_hex]
                who = (old.agent, old.agent_qnft, rotation.key)
                self._grant(entry, Grant(*who, old.tier, old.roles, old.may_publish, *when))
            case s.Revocation(body=revocation):
                self._end(entry, revocation.agent)

    def _grant(self, entry: Entry, grant: Grant) -> None:
        self._end(entry, grant.agent_qnft)
        self.agents[grant.agent_qnft] = grant
        self._names[grant.agent_qnft] = grant.agent
        self.grants.append(grant)

    def _end(self, entry: Entry, agent: str) -> None:
        if (old := self.agents.get(agent)) and old.until_seq is None:
            old.until_seq, old.ended_by = entry.seq, entry.type

    def _decide(self, entry: Entry, decision: str, engram: str | None = None) -> None:
        self.consents.append(self.consent(entry, decision, engram))

    def _mark_shared(self) -> None:
        for id, spans in self.sharing.spans.items():
            self.engrams[id].shared = bool(spans) and spans[-1].closed is None

    def _add_texts(self) -> None:
        texts = self.bundle.texts
        for id in self.steps.keys() & texts.keys():
            step, event = self.steps[id], texts[id].get("event")
            step.reasoning, step.event = texts[id]["text"], None if event is None else str(event)
        for id, engram in self.engrams.items():
            if engram.seq is not None and id in texts:
                for name in OPENED:
                    if (value := texts[id].get(name)) is not None:
                        setattr(engram, name, str(value))
            if engram.step:
                engram.reasoning = self.steps[engram.step].reasoning

    def _add_foreign(self) -> None:
        for id, p in self.bundle.foreign.items():
            by = (p.tenant, p.tenant_qnft, p.author, p.author_qnft)
            self.engrams[id] = Engram(id, *by, p.seq, utc(p.time_ms), p.visibility, p.parent_chain)
            self.engrams[id].operator = self.operators.named(p.operator)


def _ids(leaf: s.Leaf) -> tuple[str, ...]:
    """Of each engram, step, tenant, agent and key that the entry names."""
    body = leaf.statement.body
    found = _ID.findall(msgspec.json.encode((body, leaf.served, leaf.peers)).decode())
    commitment = getattr(body, "commitment", None)
    return tuple(sys.intern(id) for id in dict.fromkeys(found) if id != commitment)


def _audience(visibility: str, roles: tuple[str, ...]) -> str:
    return Phrase(f"{visibility} (roles: ", listed(roles), ")") if roles else visibility
