"""Lineage as W3C PROV-JSON and as GraphML.

An engram is exposed to all that its author had been served. Stored as such, that grows with the
square of the log, so both files hold each agent's first sight of each engram instead.
"""

import io
import json
import re
from typing import Any

import networkx as nx

from engramgate.reports.audit.record import Audit
from engramgate.reports.audit.rows import Engram

_FACTS = ("tenant", "tenant_qnft", "author", "author_qnft", "seq", "time", "visibility")
_KEEPING = ("no_read", "author_only", "permanent", "held", "erased_seq", "erased_time")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_prov(audit: Audit) -> str:
    """Engrams are entities, and agents act on behalf of their tenants.

    A citation is `wasDerivedFrom`, a read is an activity that `used` engrams, and an erased
    engram `wasInvalidatedBy` its erasure.
    """
    header = {"eg:format_version": audit.format_version, "eg:verified": audit.verification.ok}
    entities: dict[str, Any] = {"eg:audit": header}
    agents = {}
    tenants = {}
    for agent, (name, tenant, tenant_qnft, operator) in _agents(audit).items():
        agents[f"eg:{agent}"] = _prov_agent(name, "SoftwareAgent", operator)
        agents[f"eg:{tenant_qnft}"] = _prov_agent(tenant, "Organization", operator)
        tenants[agent] = tenant_qnft
    for engram in audit.engrams:
        entities[f"eg:{engram.id}"] = {f"eg:{k}": v for k, v in _facts(engram).items()}
    by_name = {a.agent: a.agent_qnft for a in audit.agents}
    erasures = {e.seq: e for e in audit.erasures}
    activities: dict[str, Any] = {f"eg:read-{s.seq}": {"eg:seq": s.seq} for s in audit.served}
    activities |= {
        f"eg:erasure-{seq}": {"eg:seq": seq, "prov:label": audit.entries[seq].action}
        for seq in erasures
    }
    relations = {
        "wasDerivedFrom": [
            {"prov:generatedEntity": f"eg:{e.id}", "prov:usedEntity": f"eg:{parent}"}
            for e in audit.engrams
            for parent in e.parents or ()
        ],
        "wasAttributedTo": [
            {"prov:entity": f"eg:{e.id}", "prov:agent": f"eg:{e.author_qnft}"}
            for e in audit.engrams
            if e.author_qnft
        ],
        "actedOnBehalfOf": [
            {"prov:delegate": f"eg:{agent}", "prov:responsible": f"eg:{tenant}"}
            for agent, tenant in tenants.items()
        ],
        "used": [
            {"prov:activity": f"eg:read-{s.seq}", "prov:entity": f"eg:{s.engram}"}
            for s in audit.served
        ],
        "wasAssociatedWith": [
            {"prov:activity": f"eg:read-{seq}", "prov:agent": f"eg:{agent}"}
            for seq, agent in {s.seq: s.agent_qnft for s in audit.served}.items()
        ]
        + [
            {"prov:activity": f"eg:erasure-{seq}", "prov:agent": f"eg:{by_name[e.agent]}"}
            for seq, e in erasures.items()
            if e.agent
        ],
        "wasInvalidatedBy": [
            {"prov:entity": f"eg:{e.engram}", "prov:activity": f"eg:erasure-{e.seq}"}
            for e in audit.erasures
        ],
    }
    document = {
        "prefix": {"eg": "urn:engramgate:"},
        "entity": entities,
        "agent": agents,
        "activity": activities,
    }
    for kind, records in relations.items():
        document[kind] = {f"_:{kind}{i}": record for i, record in enumerate(records)}
    return json.dumps(document) + "\n"


def as_graphml(audit: Audit) -> str:
    """An edge's `kind` is `cited`, `written-by` or `was-served`. A tombstone has `erased_seq`."""
    graph: nx.DiGraph[str] = nx.DiGraph(
        engramgate_format_version=audit.format_version, verified=audit.verification.ok
    )
    for agent, (name, tenant, _, operator) in _agents(audit).items():
        graph.add_node(agent, kind="agent", name=_xml(name), tenant=_xml(tenant), operator=operator)
    for engram in audit.engrams:
        graph.add_node(engram.id, kind="engram", **{k: _xml(v) for k, v in _facts(engram).items()})
        graph.add_edges_from(((engram.id, id) for id in engram.parents or ()), kind="cited")
        if engram.author_qnft:
            graph.add_edge(engram.id, engram.author_qnft, kind="written-by")
    for served in audit.served:
        graph.add_edge(served.agent_qnft, served.engram, kind="was-served", seq=served.seq)
    stream = io.BytesIO()
    nx.write_graphml(graph, stream, named_key_ids=True)
    declaration, _, rest = stream.getvalue().decode().partition("\n")
    # Near the start, where folder.py looks for a sign that the file is ours.
    return f"{declaration}\n<!-- engramgate_format_version {audit.format_version} -->\n{rest}"


def _agents(audit: Audit) -> dict[str, tuple[str | None, ...]]:
    agents: dict[str, tuple[str | None, ...]] = {
        e.author_qnft: (e.author, e.tenant, e.tenant_qnft, e.operator)
        for e in audit.engrams
        if e.author_qnft
    }
    for own in audit.agents:
        agents[own.agent_qnft] = (own.agent, audit.tenant, audit.tenant_qnft, audit.operator)
    return agents


def _prov_agent(name: str | None, kind: str, operator: str | None) -> dict[str, Any]:
    type = {"$": f"prov:{kind}", "type": "xsd:QName"}
    return {"prov:label": name, "prov:type": type, "eg:operator": operator}


def _facts(engram: Engram) -> dict[str, Any]:
    known = {name: value for name in _FACTS if (value := getattr(engram, name)) is not None}
    known |= {name: value for name in _KEEPING if (value := getattr(engram, name))}
    known["parents_known"] = engram.parents is not None
    return known | ({"operator": engram.operator} if engram.operator else {})


def _xml(value: object) -> object:
    if not isinstance(value, str):
        return value
    return _NOT_XML.sub(lambda found: f"<U+{ord(found[0]):04X}>", value)
