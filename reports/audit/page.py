"""The audit's page. Its tables and graph are drawn by one script from data embedded in it."""

import base64
import hashlib
from importlib.resources import files

from engramgate._readable import utc
from engramgate.reports.audit.page_cells import clock
from engramgate.reports.audit.page_tables import page_data
from engramgate.reports.audit.record import Audit
from engramgate.reports.audit.repeat import Paths, repeat
from engramgate.reports.audit.rows import Cosignature
from engramgate.reports.audit.wording import key_name
from engramgate.reports.pages import render
from engramgate.substrate.log.namespaces import OPERATOR_TENANT

_SCRIPTS = ("cells.js", "search.js", "tables.js", "graph.js", "page.js")


def audit_page(audit: Audit, paths: Paths) -> str:
    script = "".join((files(__package__) / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    command, unsaved = repeat(audit, paths)
    own = [engram for engram in audit.engrams if engram.tenant_qnft == audit.tenant_qnft]
    sources = [engram for engram in audit.foreign_engrams if engram.source]
    return render(
        "audit/page.html",
        audit=audit,
        command=command,
        unsaved=unsaved,
        file_of={key: file for file, key in unsaved.items()},
        latest=_latest_cosignatures(audit),
        witnessed_by=clock(utc(audit.verification.witnessed_ms or 0)),
        short_reads=len({read.seq for read in audit.peer_reads if not read.answered}),
        key_name=key_name,
        clock=clock,
        written=len(own),
        unopened=sum(engram.text is None and engram.erased_seq is None for engram in own),
        held=sum(hold.released_seq is None for hold in audit.holds),
        erased_steps=sum(step.erased_seq is not None for step in audit.steps),
        resembling=len({note.engram for note in audit.resemblances}),
        early=sum(erasure.is_early for erasure in audit.erasures),
        emptied=[entry for entry in audit.entries if entry.type == "tenant-erasure"],
        has_facts=any("fact" in entry.action for entry in audit.entries),
        is_operators=audit.tenant == OPERATOR_TENANT,
        has_operators=any(
            (e.tenant, e.operator) == (OPERATOR_TENANT, audit.operator) for e in audit.engrams
        ),
        unmatched=sum(not citation.matched for citation in audit.citations),
        sources=len(sources),
        withdrawn=sum(source.standing in ("withdrawn", "erased") for source in sources),
        unfollowed=sum(source.as_of_seq is None for source in sources),
        data=page_data(audit),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _latest_cosignatures(audit: Audit) -> dict[str, Cosignature | None]:
    """Of each witness whose key was given."""
    ordered = sorted(audit.cosignatures, key=lambda each: (each.entries, each.time))
    return dict.fromkeys(audit.witnesses) | {each.witness: each for each in ordered}
