"""What the bundles together show of other tenants' consent to the engrams in an audit."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from engramgate.reports.audit.history import History
from engramgate.reports.audit.rows import Consent, Engram, ForeignEngram
from engramgate.reports.audit.wording import key_name

Compared = Mapping[str, History]


def foreign_consents(own: History, compared: Compared) -> list[Consent]:
    """Every decision that any bundle holds on another tenant's engram in the audit.

    An owner's bundle also gives its opt-ins and opt-outs that bear on none of these engrams.
    """
    operators = {None, *(engram.operator for engram in own.engrams.values()), own.operators.own}
    rows: list[Consent] = []
    for engram in _foreign(own):
        found = [*_in_excerpts(engram, own, compared)]
        if owner := _owner(engram, compared):
            found += _in_owners_log(engram, owner, operators)
        rows += sorted({row.seq: row for row in reversed(found)}.values(), key=lambda r: r.seq)
    told = {(row.tenant_qnft, row.seq) for row in rows}
    for tenant in dict.fromkeys(engram.tenant_qnft for engram in _foreign(own)):
        if owner := compared.get(tenant or ""):
            switches = (e for k, each in owner.switches.items() if k in operators for e in each)
            rows += [owner.consent(e, e.action) for e in switches if (tenant, e.seq) not in told]
    return rows


def foreign_engrams(own: History, compared: Compared) -> list[ForeignEngram]:
    waiting = [e.id for e in own.engrams.values() if e.tenant_qnft == own.bundle.tenant_qnft]
    sources: set[str] = set()
    while waiting:
        parents = set(own.engrams[waiting.pop()].parents or ()) - sources
        sources |= parents
        waiting += parents
    handed = {id for _, id in own.served}
    rows = []
    for engram in _foreign(own):
        shown = [row.seq for row in _in_excerpts(engram, own, compared)]
        row = ForeignEngram(engram.id, engram.id in sources, "once-shared" if shown else "unknown")
        owner = _owner(engram, compared)
        if owner and (last := owner.entries[-1]).seq >= max(shown, default=0):
            row.as_of_seq, row.as_of_time = last.seq, last.time
            is_local = owner.operators.own == own.operators.own
            peers = {peer.operator for peer in owner.operators.peers.values() if peer.consents}
            if owner.engrams[engram.id].erased_seq is not None:
                row.standing = "erased"
            elif owner.engrams[engram.id].shared and (is_local or own.operators.own in peers):
                row.standing = "shared"
            elif owner.sharing.spans[engram.id] and (is_local or engram.id in handed):
                row.standing = "withdrawn"
            else:
                row.standing = "not-shared"
        rows.append(row)
    return rows


def _foreign(own: History) -> Iterator[Engram]:
    return (e for e in own.engrams.values() if e.tenant_qnft != own.bundle.tenant_qnft)


def _owner(engram: Engram, compared: Compared) -> History | None:
    """Unless its bundle was not given, or ends before the engram was written."""
    owner = compared.get(engram.tenant_qnft or "")
    return owner if owner and engram.id in owner.sharing.spans else None


def _in_excerpts(engram: Engram, own: History, compared: Compared) -> Iterator[Consent]:
    for history in (own, *compared.values()):
        for row in history.shown_consents.get(engram.id, ()):
            if history.operators.own == own.operators.own:
                yield row
            else:
                theirs = f"the tenants of {key_name(history.operators.own)}"
                yield replace(row, decision=row.decision.replace("this operator's tenants", theirs))


def _in_owners_log(engram: Engram, owner: History, operators: set[str | None]) -> Iterator[Consent]:
    """Nothing is told of an engram that was never public."""
    if not (classes := owner.classes.get(engram.id)):
        return
    for entry, visibility in classes:
        deed = "wrote it as" if entry.type == "write" else "made it"
        yield owner.consent(entry, f"{deed} {visibility}", engram.id)
    if (erased := owner.engrams[engram.id].erased_seq) is not None:
        yield owner.consent(owner.entries[erased], "erased it", engram.id)
    published = classes[0][0].seq
    needs_opt_in = any(visibility == "network-public" for _, visibility in classes)
    for peer, switches in owner.switches.items():
        if peer in operators and (peer or needs_opt_in):
            standing = [entry for entry in switches if entry.seq < published][-1:]
            for entry in standing + [entry for entry in switches if entry.seq > published]:
                yield owner.consent(entry, entry.action, engram.id)
