"""The rows of the audit page's tables. Cells beyond a table's columns are searched, not drawn."""

from collections import Counter
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from engramgate.reports.audit.page_cells import Cell, Cells, clock, operator, text, witness
from engramgate.reports.audit.record import Audit
from engramgate.reports.audit.rows import Consent, Engram, Entry, Erasure, ForeignEngram, Peer, Step
from engramgate.reports.audit.wording import kind_of, listed, policy_terms
from engramgate.reports.wording import counted

Tables = dict[str, list[Any]]

_ENDS = {"grant": "replaced", "rotation": "changed", "revocation": "revoked"}
_STANDINGS = {
    "shared": "Shared",
    "withdrawn": "Withdrawn",
    "not-shared": "Not shared with this tenant",
    "erased": "Erased",
    "once-shared": "Shared when it was cited. Only a recent bundle from its owner could show "
    "whether it has since been withdrawn or erased.",
    "unknown": "Not known. Only a recent bundle from its owner could show whether it is shared, "
    "withdrawn or erased.",
}
_ENGRAMS_IN_A_CELL = 3


def page_data(audit: Audit) -> dict[str, Any]:
    cells = Cells(audit)
    agents = {a.agent_qnft: i for i, a in enumerate(audit.agents)}
    served: dict[int, list[tuple[int, int]]] = {}
    for s in audit.served:
        served.setdefault(agents[s.agent_qnft], []).append((s.seq, cells.at[s.engram]))
    tables: Tables = {}
    for part in (_keys, _consent, _operators, _keeping, _citations, _reasoning, _log):
        tables |= part(audit, cells)
    engrams = _engrams(audit, cells, agents)
    return {"engrams": engrams, "served": served, "tables": tables, "names": list(cells.names)}


def _engrams(audit: Audit, cells: Cells, agents: dict[str, int]) -> list[Any]:
    erasures = {erasure.engram: erasure for erasure in audit.erasures}
    steps = {step.id: step.seq for step in audit.steps}
    foreign = {each.engram: _standing(each) for each in audit.foreign_engrams}
    withdrawn = {each.engram for each in audit.foreign_engrams if each.standing == "withdrawn"}
    rows = []
    for e in audit.engrams:
        agent = agents.get(e.author_qnft or "")
        is_own = agent is not None and e.seq is not None
        rare = {
            "erased": _tombstone(cells, e, erasures.get(e.id)),
            "standing": foreign.get(e.id),
            "withdrawn": e.id in withdrawn,
            "marks": _marks(e),
            "text": text(e.text),
            "source": text(e.source),
            "reason": text(e.reason),
            "reasoning": text(e.reasoning),
            "key": e.key and cells.name(e.key),
            "step": e.step and (steps[e.step], e.step),
        }
        rows.append(
            (
                e.id,
                cells.tenant(e.tenant, e.tenant_qnft, e.operator),
                cells.agent(e.author, e.seq or 0)
                if is_own
                else cells.name(e.author, e.author_qnft),
                agent,
                e.seq,
                e.time,
                cells.phrase(e.visibility),
                e.parents and [cells.at[id] for id in e.parents],
                {name: value for name, value in rare.items() if value},
            )
        )
    return rows


def _marks(e: Engram) -> str:
    marks = ["on hold"] if e.held else []
    if e.no_read or e.permanent:
        marks += [kind_of(bool(e.no_read), bool(e.author_only), bool(e.permanent))]
    return "; ".join(marks)


def _standing(engram: ForeignEngram) -> str:
    told = _STANDINGS[engram.standing]
    if engram.as_of_seq is None:
        return told
    end = f"entry {engram.as_of_seq}, {clock(engram.as_of_time)}"
    return f"{told}, as of the end of its owner's bundle ({end})."


def _tombstone(cells: Cells, engram: Engram, erasure: Erasure | None) -> Cell:
    if engram.erased_seq is None:
        return None
    when = f"at entry {engram.erased_seq}, {clock(engram.erased_time)}"
    if erasure is None:
        return f"Erased in its own tenant's log {when}."
    return ["Erased by ", cells.agent(erasure.agent, erasure.seq), f" {when}, {_why(erasure)}."]


def _why(erasure: Erasure) -> str:
    if erasure.type == "tenant-erasure":
        return "with the whole tenant"
    if erasure.policy_days is None:
        return "on that agent's decision"
    return (
        f"{'TOO EARLY ' if erasure.is_early else ''}under the {erasure.policy_days:,}-day policy "
        f"of entry {erasure.policy_seq}, when {counted(erasure.age_days, 'day')} old"
    )


def _keys(audit: Audit, cells: Cells) -> Tables:
    agents = [
        (
            cells.name(a.agent, a.agent_qnft),
            [
                a.tier + ", may publish" * a.may_publish + "; roles: " * bool(a.roles),
                cells.phrase(listed(a.roles)),
            ],
            {"key": a.key},
            [f"entry {a.from_seq}, by ", cells.agent(a.granted_by, a.from_seq)],
            f"{_ENDS[a.ended_by]} at entry {a.until_seq}" if a.ended_by else "still valid",
        )
        for a in audit.agents
    ]
    return {
        "agents": agents,
        "successions": [(s.seq, s.time, {"key": s.key}) for s in audit.successions],
        "cosignatures": [
            (witness(cells, c.witness), f"0 to {c.entries - 1}", c.time) for c in audit.cosignatures
        ],
        "claimed": [(cells.name(c.name), f"0 to {c.entries - 1}") for c in audit.claimed_witnesses],
    }


def _consent(audit: Audit, cells: Cells) -> Tables:
    own = [d for d in audit.consents if d.tenant_qnft == audit.tenant_qnft]
    foreign: dict[tuple[str, str | None, int], list[Consent]] = {}
    for d in audit.consents:
        if d.tenant_qnft != audit.tenant_qnft:
            foreign.setdefault((d.tenant, d.tenant_qnft, d.seq), []).append(d)
    return {
        "consents": [
            (*_stamp(cells, d), cells.phrase(d.decision), cells.engram(d.engram)) for d in own
        ],
        "sources": [cells.at[each.engram] for each in audit.foreign_engrams if each.source],
        "foreign": [
            (
                cells.tenant(d.tenant, d.tenant_qnft, d.operator),
                d.seq,
                d.time,
                cells.name(d.agent, d.agent_qnft) if d.agent else "its operator",
                d.decision,
                _some(cells, ids := [each.engram for each in (d, *more) if each.engram]),
                cells.hidden(*ids[_ENGRAMS_IN_A_CELL:]),
            )
            for _, (d, *more) in sorted(foreign.items(), key=itemgetter(0))
        ],
    }


def _stamp(cells: Cells, row: Any) -> tuple[int, str, Cell]:
    """The entry, its time and its signer, with which most rows begin."""
    return row.seq, row.time, cells.agent(row.agent, row.seq)


def _some(cells: Cells, engrams: Sequence[str]) -> Cell:
    parts = [part for id in engrams[:_ENGRAMS_IN_A_CELL] for part in (" ", cells.engram(id))][1:]
    more = len(engrams) - _ENGRAMS_IN_A_CELL
    return parts + [f" and {more:,} more"] * (more > 0)


def _operators(audit: Audit, cells: Cells) -> Tables:
    shared = [i for i, engram in enumerate(audit.engrams) if engram.shared]
    got = Counter({served.engram: served.operator for served in audit.served}.values())
    cited = Counter((c.other_operator, c.direction) for c in audit.citations)
    return {
        "peers": [
            (
                operator(p.operator),
                _access(p, len(shared)),
                got[p.operator],
                cited[p.operator, "out"],
                cited[p.operator, "in"],
            )
            for p in audit.peers
        ],
        "shared": shared,
        "peer-reads": [
            (
                *_stamp(cells, r),
                operator(r.operator),
                counted(r.engrams, "engram") if r.answered else "NO USABLE ANSWER",
                cells.hidden(*audit.concerns.get(r.seq, ())),
            )
            for r in audit.peer_reads
        ],
    }


def _access(peer: Peer, shared: int) -> str:
    if peer.consents:
        return f"{counted(shared, 'engram')}, by the consent at entry {peer.decided_seq}"
    if peer.decided_seq is None:
        return "nothing: no consent was given"
    return f"nothing: sharing was stopped at entry {peer.decided_seq}"


def _keeping(audit: Audit, cells: Cells) -> Tables:
    def what(engram: Engram) -> Cell:
        author = cells.agent(engram.author, engram.seq or 0)
        told = [cells.phrase(engram.visibility), ", written by ", author, f" at entry {engram.seq}"]
        return [*told, ", citing ", _some(cells, engram.parents)] if engram.parents else told

    policies = [
        (
            *_stamp(cells, p),
            policy_terms(p.visibility, p.days),
            "still in force" if p.until_seq is None else f"entry {p.until_seq}",
        )
        for p in audit.policies
    ]
    holds = [
        (
            *_stamp(cells, h),
            cells.engram(h.engram),
            "still on hold"
            if h.released_seq is None
            else [
                "released by ",
                cells.agent(h.released_by, h.released_seq),
                f" at entry {h.released_seq}, {clock(h.released_time)}",
            ],
        )
        for h in audit.holds
    ]
    erasures = [
        (
            *_stamp(cells, e),
            cells.engram(e.engram),
            what(erased := audit.engrams[cells.at[e.engram]]),
            _why(e),
            cells.hidden(erased.step, *erased.parents or ()),
        )
        for e in audit.erasures
    ]
    return {"policies": policies, "holds": holds, "erasures": erasures}


def _citations(audit: Audit, cells: Cells) -> Tables:
    tables: Tables = {"in": [], "out": []}
    compared = {other.tenant_qnft for other in audit.comparisons}
    for c in audit.citations:
        absent = "not in its bundle" if c.other_tenant_qnft in compared else "not checked"
        is_own = c.direction == "out"
        tables[c.direction].append(
            (
                c.seq,
                c.time,
                cells.tenant(c.other_tenant, c.other_tenant_qnft, c.other_operator),
                cells.agent(c.citing_agent, c.seq)
                if is_own
                else cells.name(c.citing_agent, c.citing_agent_qnft),
                cells.engram(c.citing_engram),
                cells.engram(c.cited_engram),
                "matched" if c.matched else absent,
                cells.hidden(*_others_named(audit, cells, c.seq)),
            )
        )
    tables["resemblances"] = [
        (
            r.seq,
            r.time,
            cells.agent(r.author, r.seq),
            cells.engram(r.engram),
            cells.engram(r.original),
            cells.tenant(r.original_tenant, r.original_tenant_qnft, r.original_operator),
            "yes" if r.independent else "no",
        )
        for r in audit.resemblances
    ]
    return tables


def _others_named(audit: Audit, cells: Cells, seq: int) -> list[str]:
    """What the entry names besides engrams, each of which has a row of its own."""
    return [id for id in audit.concerns.get(seq, ()) if id not in cells.at]


def _reasoning(audit: Audit, cells: Cells) -> Tables:
    by_id = {step.id: step for step in audit.steps}
    wrote: dict[str | None, list[str]] = {}
    for engram in audit.engrams:
        wrote.setdefault(engram.step, []).append(engram.id)

    def named(step: Step) -> Cell:
        return ["the step of ", cells.agent(step.agent, step.seq), f" at entry {step.seq}"]

    def ids(step: Step) -> Cell:
        return cells.hidden(step.id, step.cause, *wrote.get(step.id, ()))

    steps = [
        (
            *_stamp(cells, s),
            s.cause and named(by_id[s.cause]),
            text(s.event),
            text(s.reasoning) or ("(text not shown)" if s.erased_seq is None else "(erased)"),
            ids(s),
        )
        for s in audit.steps
    ]
    erased = [
        (s.erased_seq, s.erased_time, cells.agent(s.erased_by, s.erased_seq), named(s), ids(s))
        for s in audit.steps
        if s.erased_seq is not None
    ]
    return {"steps": steps, "erased-steps": sorted(erased, key=itemgetter(0))}


def _log(audit: Audit, cells: Cells) -> Tables:
    erased_steps: dict[int | None, list[str]] = {}
    for step in audit.steps:
        erased_steps.setdefault(step.erased_seq, []).append(step.id)

    def row(entry: Entry) -> Any:
        ids = (*audit.concerns.get(entry.seq, ()), *erased_steps.get(entry.seq, ()))
        engrams = [entry.id] if entry.id in cells.at else [id for id in ids if id in cells.at]
        told = (cells.phrase(entry.action), _some(cells, engrams), cells.hidden(entry.id, *ids))
        return *_stamp(cells, entry), *told

    return {"entries": [row(entry) for entry in audit.entries]}
