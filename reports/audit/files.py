"""Writes an audit's files.

`report.html` is the page, in one file that makes no requests. `audit.json` has the verdict, the
keys that were given, and every table. Each table is a CSV file too, and rows.py says what its rows
are. lineage.py writes the lineage as W3C PROV-JSON and as GraphML.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from engramgate.reports import folder
from engramgate.reports.audit import rows
from engramgate.reports.audit.lineage import as_graphml, as_prov
from engramgate.reports.audit.page import audit_page
from engramgate.reports.audit.record import Folder, audit_bundle
from engramgate.reports.audit.repeat import Paths
from engramgate.reports.tables import as_csv
from engramgate.substrate import Verification

_TABLES = {
    "agents": rows.Grant,
    "consents": rows.Consent,
    "policies": rows.Policy,
    "holds": rows.Hold,
    "erasures": rows.Erasure,
    "citations": rows.Citation,
    "engrams": rows.Engram,
    "served": rows.Served,
    "entries": rows.Entry,
    "steps": rows.Step,
    "resemblances": rows.Resemblance,
    "peers": rows.Peer,
    "peer_reads": rows.PeerRead,
    "successions": rows.Succession,
    "cosignatures": rows.Cosignature,
    "foreign_engrams": rows.ForeignEngram,
}
_FILES = ("report.html", "audit.json", "lineage.provjson", "lineage.graphml")


def write_audit(
    bundle: Folder,
    vkey: str,
    out: Folder,
    *,
    since: str | None = None,
    others: Iterable[Folder] = (),
    peer_keys: Iterable[str] = (),
    witnesses: Iterable[str] = (),
    quorum: int | None = None,
    paths: Paths | None = None,
) -> Verification:
    """After a failure every file is still written, empty, so that no earlier one is left.

    The keys are as for `verify_bundle`. A log that fails only for want of cosignatures is still
    shown in full. `others` may be bundles of peers' tenants. The page offers a command that
    repeats the audit from the current folder. Without `paths`, it asks the reader to save each
    key to a file first.
    """
    out, others = Path(out), list(others)
    audit = audit_bundle(
        bundle, vkey, since, others, peer_keys=peer_keys, witnesses=witnesses, quorum=quorum
    )
    folder.prepare(out, (*_FILES, *(f"{name}.csv" for name in _TABLES)))
    folder.save(out, {"report.html": audit_page(audit, paths or Paths(bundle, others))})
    folder.save(out, {"audit.json": json.dumps(audit, default=_as_dict) + "\n"})
    folder.save(out, {"lineage.provjson": as_prov(audit)})
    folder.save(out, {"lineage.graphml": as_graphml(audit)})
    for name, kind in _TABLES.items():
        folder.save(out, {f"{name}.csv": _as_table(kind, getattr(audit, name))})
    return audit.verification


def _as_dict(record: Any) -> dict[str, Any]:
    """Shallow: `dataclasses.asdict` would copy every table."""
    saved = (f.name for f in fields(record) if f.metadata.get("saved", True))
    return {name: getattr(record, name) for name in saved}


def _as_table(kind: type, records: Sequence[object]) -> str:
    columns = {f.name: [_cell(getattr(r, f.name)) for r in records] for f in fields(kind)}
    # A nullable array keeps whole numbers whole beside missing ones.
    cells: dict[str, Any] = {
        name: pd.array(values) if values else [] for name, values in columns.items()
    }
    return as_csv(pd.DataFrame(cells))


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, tuple) else value
