"""The consent decisions in a bundle's excerpts of other tenants' logs."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from engramgate._readable import utc
from engramgate.reports.audit.operators import Operators
from engramgate.reports.audit.rows import Consent
from engramgate.substrate.bundle import foreign, layout
from engramgate.substrate.bundle.reader import CheckedBundle
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.identity import qnft
from engramgate.substrate.log.merkle import leaf_hash
from engramgate.substrate.log.visibility import PUBLIC


def shown_consents(
    folder: str | os.PathLike[str], bundle: CheckedBundle, operators: Operators
) -> dict[str, list[Consent]]:
    """For each cited engram: the consent that stood, and every change of class before it."""
    decisions = {id: set(parent.consent) for id, parent in bundle.foreign.items()}
    written = {(parent.tenant_qnft, parent.seq): id for id, parent in bundle.foreign.items()}
    names: dict[tuple[str, str], str] = {}
    for leaf in _proven(Path(folder), bundle):
        statement, engram, what = leaf.statement, None, ""
        match statement:
            case s.Genesis(body=genesis):
                names[statement.log, statement.actor_qnft_seed_hex] = genesis.principal
            case s.Grant(body=grant):
                names[statement.log, qnft(grant.name, statement.log, grant.cause)] = grant.name
            case s.Write(body=write) if write.visibility_class in PUBLIC:
                engram = written.get((statement.log, leaf.chain_seq))
                what = f"wrote it as {write.visibility_class}"
            case s.Reclassification(body=change):
                engram, what = change.engram, f"made it {change.visibility_class}"
        if engram in decisions and bundle.foreign[engram].tenant_qnft == statement.log:
            agent = names.get((statement.log, statement.actor_qnft_seed_hex), "")
            decisions[engram].add(foreign.Consent(leaf.chain_seq, leaf.time_ms, what, agent))
    qnfts = {(tenant, name): agent for (tenant, agent), name in names.items()}

    def row(id: str, c: foreign.Consent) -> Consent:
        p = bundle.foreign[id]
        ids = (id, p.tenant_qnft, operators.named(p.operator), qnfts.get((p.tenant_qnft, c.agent)))
        return Consent(p.tenant, c.seq, utc(c.time_ms), c.agent, c.what, *ids)

    return {id: [row(id, each) for each in sorted(found)] for id, found in decisions.items()}


def _proven(folder: Path, bundle: CheckedBundle) -> Iterator[s.Leaf]:
    """Verification keeps only the hashes of these entries, so they are read a second time."""
    hashes = {shown.hash for excerpt in bundle.excerpts for shown in excerpt.entries}
    with (folder / layout.FOREIGN).open("rb") as lines:
        for line in lines:
            if leaf_hash(raw := json.loads(line).get("leaf", "").encode()) in hashes:
                yield s.parse_leaf(raw)
