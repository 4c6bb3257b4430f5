"""The audit record, which every audit file is written from. It needs only bundles."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from engramgate._readable import utc
from engramgate.errors import InputError
from engramgate.reports.audit.consent import foreign_consents, foreign_engrams
from engramgate.reports.audit.history import OPENED, History
from engramgate.reports.audit.rows import (
    Citation,
    ClaimedWitness,
    Consent,
    Cosignature,
    Engram,
    Entry,
    Erasure,
    ForeignEngram,
    Grant,
    Hold,
    Peer,
    PeerRead,
    Policy,
    Resemblance,
    Served,
    Step,
    Succession,
)
from engramgate.reports.audit.wording import CONTRADICTION, PEERS_CONTRADICTION
from engramgate.substrate import Verification, match_citations
from engramgate.substrate.bundle.trust import Trust
from engramgate.substrate.log.checkpoints import VerifierKey
from engramgate.substrate.log.namespaces import OPERATOR_TENANT

FORMAT_VERSION = 1
_INTERNAL = ("reasoning", "held", "step", "independent", "shared")
Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Comparison:
    tenant: str
    tenant_qnft: str
    matched: int
    undecided: int
    undecided_reads: int = 0
    operator: str | None = None


@dataclass(frozen=True, kw_only=True)
class Audit:
    """Unless it `is_sound`, it holds only the verdict and what the auditor trusted."""

    format_version: int = FORMAT_VERSION
    verification: Verification
    vkey: str
    since: str | None
    tenant: str | None = None
    tenant_qnft: str | None = None
    checkpoint: str | None = None
    comparisons: list[Comparison] = field(default_factory=list)
    agents: list[Grant] = field(default_factory=list)
    consents: list[Consent] = field(default_factory=list)
    policies: list[Policy] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)
    erasures: list[Erasure] = field(default_factory=list)
    citations: list[Citation] = field(default_factory=list)
    engrams: list[Engram] = field(default_factory=list)
    served: list[Served] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    resemblances: list[Resemblance] = field(default_factory=list)
    operator: str | None = None
    peer_keys: tuple[str, ...] = ()
    witnesses: tuple[str, ...] = ()
    quorum: int = 0
    peers: list[Peer] = field(default_factory=list)
    peer_reads: list[PeerRead] = field(default_factory=list)
    successions: list[Succession] = field(default_factory=list)
    cosignatures: list[Cosignature] = field(default_factory=list)
    claimed_witnesses: list[ClaimedWitness] = field(default_factory=list)
    foreign_engrams: list[ForeignEngram] = field(default_factory=list)
    # The ids that each entry names. They serve the page's search, and would swell the files.
    concerns: dict[int, tuple[str, ...]] = field(default_factory=dict, metadata={"saved": False})

    @property
    def is_sound(self) -> bool:
        """Every check passed, except perhaps that enough witnesses cosigned the whole log."""
        return self.tenant is not None


def audit_bundle(
    bundle: Folder,
    vkey: str,
    since: str | None,
    others: Iterable[Folder],
    *,
    peer_keys: Iterable[str] = (),
    witnesses: Iterable[str] = (),
    quorum: int | None = None,
) -> Audit:
    trust = Trust.of(vkey, peer_keys, witnesses, quorum)
    own = History(bundle, trust, since)
    verdict = own.bundle.verification
    bare = Audit(
        verification=verdict,
        vkey=vkey.strip(),
        since=since,
        peer_keys=tuple(dict.fromkeys(map(str, trust.peers))),
        witnesses=tuple(map(str, trust.quorum.witnesses)),
        quorum=trust.quorum.needed,
    )
    if not own.bundle.is_sound:
        return bare
    compared: dict[str, History] = {}
    comparisons = []
    for folder in others:
        match = match_citations(bundle, folder, vkey, peer_keys=bare.peer_keys)
        other = History(folder, trust.for_other(Path(folder), VerifierKey.parse(own.operators.own)))
        operator = other.operators.own
        if not (match and other.bundle.verification):
            reason = f"in {folder}, {other.bundle.verification}"
            if other.bundle.verification:
                meaning = CONTRADICTION if operator == own.operators.own else PEERS_CONTRADICTION
                reason = f"{match.reason}. {meaning}"
            failure = Verification(False, verdict.entries, None, "citations", reason)
            return replace(bare, verification=failure)
        name, tenant = other.bundle.tenant, other.bundle.tenant_qnft
        if tenant in compared:
            raise InputError(f"two of the other bundles are of {name!r}; give only the later one")
        compared[tenant] = other
        comparisons.append(
            Comparison(
                name, tenant, match.matched, match.undecided, match.undecided_reads, operator
            )
        )
    _follow_parents(own, compared)
    _name_tenants(own, compared)
    _mark_matches(own, compared)
    return replace(
        bare,
        tenant=own.bundle.tenant,
        tenant_qnft=own.bundle.tenant_qnft,
        checkpoint=own.bundle.checkpoint,
        comparisons=comparisons,
        agents=own.grants,
        consents=own.consents + foreign_consents(own, compared),
        foreign_engrams=foreign_engrams(own, compared),
        concerns=own.concerns,
        policies=own.keeping.policies,
        holds=own.keeping.holds,
        erasures=own.keeping.erasures,
        citations=own.citations,
        engrams=list(own.engrams.values()),
        served=list(own.served.values()),
        entries=own.entries,
        steps=list(own.steps.values()),
        resemblances=own.resemblances,
        operator=own.operators.own,
        peers=list(own.operators.peers.values()),
        peer_reads=own.operators.reads,
        successions=own.operators.successions,
        cosignatures=[
            Cosignature(str(c.witness), c.size, utc(c.time_ms)) for c in own.bundle.cosignatures
        ],
        claimed_witnesses=[ClaimedWitness(*each) for each in own.bundle.claimed_witnesses.items()],
    )


def _follow_parents(own: History, compared: dict[str, History]) -> None:
    """Continues the lineage through the other bundles, as far as they reach."""
    served = {id for _, id in own.served}
    waiting, seen = list(own.engrams), set(own.engrams)
    while waiting:
        id = waiting.pop()
        engram = own.engrams.setdefault(id, Engram(id))
        for tenant, other in compared.items():
            found = other.engrams.get(id)
            if not found or engram.tenant_qnft == own.bundle.tenant_qnft:
                continue
            if found.seq is not None and (engram.seq is None or found.tenant_qnft == tenant):
                # Of another tenant's texts, only those that this one was served.
                names = _INTERNAL if id in served else _INTERNAL + OPENED
                withheld: dict[str, Any] = dict.fromkeys(names)
                engram = own.engrams[id] = replace(found, **withheld)
        new = [parent for parent in engram.parents or () if parent not in seen]
        seen.update(new)
        waiting += new


def _name_tenants(own: History, compared: dict[str, History]) -> None:
    """A name holds only under its own operator, so a peer cannot borrow a local tenant's."""
    names = {(e.operator, e.tenant_qnft): e.tenant for e in own.engrams.values() if e.tenant}
    names |= {(h.operators.own, tenant): h.bundle.tenant for tenant, h in compared.items()}
    names[own.operators.own, own.operators_tenant] = OPERATOR_TENANT
    agents = {(e.operator, e.author_qnft): e.author for e in own.engrams.values() if e.author}
    for history in (own, *compared.values()):
        agents |= {(history.operators.own, id): a.agent for id, a in history.agents.items()}
    for engram in own.engrams.values():
        engram.tenant = names.get((engram.operator, engram.tenant_qnft))
    for note in own.resemblances:
        note.original_tenant = names.get((note.original_operator, note.original_tenant_qnft))
    for citation in own.citations:
        citer = citation.other_operator if citation.direction == "in" else own.operators.own
        citation.other_tenant = names.get((citation.other_operator, citation.other_tenant_qnft))
        citation.citing_agent = agents.get((citer, citation.citing_agent_qnft))


def _mark_matches(own: History, compared: dict[str, History]) -> None:
    theirs = {
        (tenant, c.citing_engram, c.cited_engram)
        for tenant, other in compared.items()
        for c in other.citations
        if c.other_tenant_qnft == own.bundle.tenant_qnft
    }
    for c in own.citations:
        c.matched = (c.other_tenant_qnft, c.citing_engram, c.cited_engram) in theirs
