"""The audit's page. Its tables and graph are drawn by one script from data embedded in it."""

import base64
import hashlib
import shlex
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files
from operator import itemgetter
from pathlib import Path
from typing import Any

from engramgate._readable import readable, utc
from engramgate.reports.audit.page_operators import latest_cosignatures, operator_tables
from engramgate.reports.audit.record import Audit, Folder
from engramgate.reports.audit.rows import Engram, Erasure, Step
from engramgate.reports.audit.wording import key_name, kind_of, policy_terms
from engramgate.reports.pages import render
from engramgate.reports.wording import counted
from engramgate.substrate.log.namespaces import OPERATOR_TENANT

_OPERATOR = "(the operator)"
_ENDS = {"grant": "replaced", "rotation": "changed", "revocation": "revoked"}


def audit_page(audit: Audit, bundle: Folder, others: Sequence[Folder]) -> str:
    script = (files(__package__) / "page.js").read_text(encoding="utf-8")
    command = ["engramgate", "audit", _folder_name(bundle), "--key", "operator.vkey"]
    command += ["--since", "earlier.checkpoint"] if audit.since is not None else []
    peer_files = _key_files("peer", audit.peer_keys)
    witness_files = _key_files("witness", audit.witnesses)
    command += [word for file in peer_files for word in ("--peer-key", file)]
    command += [word for file in witness_files for word in ("--witness", file)]
    command += ["--quorum", str(audit.quorum)] if audit.quorum < len(audit.witnesses) else []
    command += [word for other in others for word in ("--with", _folder_name(other))]
    own = [engram for engram in audit.engrams if engram.tenant_qnft == audit.tenant_qnft]
    return render(
        "audit/page.html",
        audit=audit,
        command=shlex.join(command),
        peer_files=peer_files,
        witness_files=witness_files,
        latest=latest_cosignatures(audit),
        witnessed_by=_clock(utc(audit.verification.witnessed_ms or 0)),
        short_reads=len({read.seq for read in audit.peer_reads if not read.answered}),
        key_name=key_name,
        clock=_clock,
        written=len(own),
        unopened=sum(engram.text is None for engram in own),
        held=sum(hold.released_seq is None for hold in audit.holds),
        erased_steps=sum(step.erased_seq is not None for step in audit.steps),
        resembling=len({note.engram for note in audit.resemblances}),
        early=sum(erasure.is_early for erasure in audit.erasures),
        emptied=[entry for entry in audit.entries if entry.type == "tenant-erasure"],
        is_operators=audit.tenant == OPERATOR_TENANT,
        has_operators=any(
            (e.tenant, e.operator) == (OPERATOR_TENANT, audit.operator) for e in audit.engrams
        ),
        unmatched=sum(not citation.matched for citation in audit.citations),
        data=_data(audit),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _key_files(kind: str, keys: Sequence[str]) -> dict[str, str]:
    """The keys, by the file names that the page's command gives them."""
    if len(keys) == 1:
        return {f"{kind}.vkey": keys[0]}
    return {f"{kind}-{number}.vkey": key for number, key in enumerate(keys, 1)}


@lru_cache(maxsize=4096)
def _shown(text: str | None) -> str | None:
    return text and readable(text)


def _name(name: str | None, qnft: str | None) -> str:
    return _shown(name) or (f"unnamed {qnft[:8]}" if qnft else "not shown")


def _tenant(
    audit: Audit, name: str | None, qnft: str | None, operator: str | None
) -> str | tuple[str, str]:
    """Another operator stays apart from the name, so that no name can imitate its label."""
    shown = _name(name, qnft)
    return (shown, key_name(operator)) if operator and operator != audit.operator else shown


def _data(audit: Audit) -> dict[str, Any]:
    """Rows are lists, and an engram is its position, to keep the page small."""
    at = {engram.id: i for i, engram in enumerate(audit.engrams)}
    agents = {a.agent_qnft: i for i, a in enumerate(audit.agents)}
    served: dict[int, list[tuple[int, int]]] = {}
    for s in audit.served:
        served.setdefault(agents[s.agent_qnft], []).append((s.seq, at[s.engram]))
    erasures = {erasure.engram: erasure for erasure in audit.erasures}
    steps = {step.id: step.seq for step in audit.steps}
    engrams = [
        (
            e.id,
            _tenant(audit, e.tenant, e.tenant_qnft, e.operator),
            _name(e.author, e.author_qnft),
            agents.get(e.author_qnft or ""),
            e.seq,
            e.time,
            _shown(e.visibility),
            e.parents and [at[id] for id in e.parents],
            _tombstone(e, erasures.get(e.id)),
            e.text,
            e.source,
            e.reasoning,
            *_extras(e, steps.get(e.step or "")),
        )
        for e in audit.engrams
    ]
    return {"engrams": engrams, "served": served, "tables": _tables(audit, at)}


def _extras(engram: Engram, step: int | None) -> tuple[str | int | None, ...]:
    """Most engrams have none, and the page stays smaller without them."""
    marks = ["on hold"] if engram.held else []
    if engram.no_read or engram.permanent:
        marks += [kind_of(bool(engram.no_read), bool(engram.author_only), bool(engram.permanent))]
    extras = ("; ".join(marks), _shown(engram.key), engram.reason, step)
    return extras if any(extras) else ()


def _clock(time: str | None) -> str:
    return str(time).replace("T", " ").removesuffix("Z")


def _tombstone(engram: Engram, erasure: Erasure | None) -> str | None:
    if engram.erased_seq is None:
        return None
    when = f"at entry {engram.erased_seq}, {_clock(engram.erased_time)}"
    if erasure is None:
        return f"Erased in its own tenant's log {when}."
    return f"Erased by {_shown(erasure.agent) or 'the operator'} {when}, {_why(erasure)}."


def _why(erasure: Erasure) -> str:
    if erasure.policy_days is None:
        return (
            "with the whole tenant"
            if erasure.type == "tenant-erasure"
            else "on that agent's decision"
        )
    return (
        f"{'TOO EARLY ' if erasure.is_early else ''}under the {erasure.policy_days:,}-day policy "
        f"of entry {erasure.policy_seq}, when {counted(erasure.age_days, 'day')} old"
    )


def _keeping(audit: Audit, at: dict[str, int]) -> dict[str, list[Any]]:
    policies = [
        (
            p.seq,
            p.time,
            _shown(p.agent),
            policy_terms(p.visibility, p.days),
            "still in force" if p.until_seq is None else f"entry {p.until_seq}",
        )
        for p in audit.policies
    ]
    holds = [
        (
            h.seq,
            h.time,
            _shown(h.agent),
            at[h.engram],
            "still on hold"
            if h.released_seq is None
            else f"released by {_shown(h.released_by)} at entry {h.released_seq}, "
            + _clock(h.released_time),
        )
        for h in audit.holds
    ]
    erasures = [
        (e.seq, e.time, _shown(e.agent) or _OPERATOR, at[e.engram], _what(audit, at, e), _why(e))
        for e in audit.erasures
    ]
    return {"policies": policies, "holds": holds, "erasures": erasures}


def _what(audit: Audit, at: dict[str, int], erasure: Erasure) -> str | None:
    engram = audit.engrams[at[erasure.engram]]
    return _shown(f"{engram.visibility}, written by {engram.author} at entry {engram.seq}")


def _tables(audit: Audit, at: dict[str, int]) -> dict[str, list[Any]]:
    tables: dict[str, list[Any]] = {"in": [], "out": [], "consents": [], "foreign": []}
    compared = {other.tenant_qnft for other in audit.comparisons}
    for c in audit.citations:
        tenant = _tenant(audit, c.other_tenant, c.other_tenant_qnft, c.other_operator)
        agent = _name(c.citing_agent, c.citing_agent_qnft)
        citing = at[c.citing_engram] if c.direction == "out" else c.citing_engram[:8]
        absent = "not in its bundle" if c.other_tenant_qnft in compared else "not checked"
        check = "matched" if c.matched else absent
        tables[c.direction].append(
            (c.seq, c.time, tenant, agent, citing, at[c.cited_engram], check)
        )
    for d in audit.consents:
        row = (d.seq, d.time, _shown(d.agent), _shown(d.decision), at.get(d.engram or ""))
        if d.tenant_qnft == audit.tenant_qnft:
            tables["consents"].append(row)
        else:
            tables["foreign"].append((_tenant(audit, d.tenant, d.tenant_qnft, d.operator), *row))
    tables["agents"] = [
        (
            _shown(a.agent),
            _shown(
                a.tier
                + (", may publish" if a.may_publish else "")
                + (f"; roles: {', '.join(a.roles)}" if a.roles else "")
            ),
            a.key,
            f"entry {a.from_seq}, by {_shown(a.granted_by)}",
            f"{_ENDS[a.ended_by]} at entry {a.until_seq}" if a.ended_by else "still valid",
        )
        for a in audit.agents
    ]
    tables["entries"] = [
        (e.seq, e.time, _shown(e.agent) or _OPERATOR, _shown(e.action), at.get(e.id))
        for e in audit.entries
    ]
    tables["resemblances"] = [
        (
            r.seq,
            r.time,
            _shown(r.author),
            at[r.engram],
            at[r.original],
            _tenant(audit, r.original_tenant, r.original_tenant_qnft, r.original_operator),
            "yes" if r.independent else "no",
        )
        for r in audit.resemblances
    ]
    return tables | _keeping(audit, at) | _reasoning(audit) | operator_tables(audit)


def _reasoning(audit: Audit) -> dict[str, list[Any]]:
    by_id = {step.id: step for step in audit.steps}

    def named(step: Step) -> str:
        return f"the step of {_shown(step.agent)} at entry {step.seq}"

    def told(step: Step) -> str:
        unopened = "(text not shown)" if step.erased_seq is None else "(erased)"
        return unopened if step.reasoning is None else step.reasoning

    steps = [
        (s.seq, s.time, _shown(s.agent), s.cause and named(by_id[s.cause]), s.event, told(s))
        for s in audit.steps
    ]
    erased = [
        (s.erased_seq, s.erased_time, _shown(s.erased_by), named(s))
        for s in audit.steps
        if s.erased_seq is not None
    ]
    return {"steps": steps, "erased-steps": sorted(erased, key=itemgetter(0))}


def _folder_name(bundle: Folder) -> str:
    """The page travels, and the path to the bundle on this machine means nothing elsewhere."""
    return f"./{Path(bundle).resolve().name}"
