"""Commands that read as an agent. Each read is logged, so each opens the store to write."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from engramgate._readable import utc
from engramgate.cli.exits import NO_CONCLUSION, warn
from engramgate.cli.store.options import AskPeers, Id, Json, KeyPath, Store
from engramgate.cli.store.output import byline, failure_records, hit_lines, show, status_after
from engramgate.errors import InputError

if TYPE_CHECKING:
    from engramgate.substrate import Failure

_UNSEEN = "there is no such engram that this agent may see"
_PARTIAL = "the result is partial, for want of"


def search(
    store: Store,
    query: Annotated[str, typer.Argument(metavar="QUERY")],
    key: KeyPath,
    k: Annotated[int, typer.Option("-k", metavar="N", help="How many hits at most.")] = 10,
    own_tenant: Annotated[
        bool, typer.Option("--own-tenant", help="Leave out other tenants' engrams.")
    ] = False,
    tags: Annotated[
        list[str] | None,
        typer.Option("--tag", metavar="TAG", help="Only those with this tag. May be repeated."),
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(min=-1, max=1, metavar="X", help="Only those with at least this cosine."),
    ] = None,
    peers: AskPeers = False,
    json: Json = False,
) -> int:
    """Find the nearest engrams that the agent may see."""
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        hits = agent.search(
            query, k, own_tenant=own_tenant, tags=tags or (), min_score=min_score, peers=peers
        )
    lines = [line for hit in hits for line in hit_lines(hit)]
    record = {"hits": [asdict(hit) for hit in hits]}
    return _show_partial(json, record, lines or ["No hits."], hits.failures)


def _show_partial(
    json: bool, record: dict[str, Any], lines: list[str], failures: Sequence["Failure"]
) -> int:
    show(json, record | {"partial": bool(failures), "failures": failure_records(failures)}, lines)
    return status_after(failures, _PARTIAL)


def get(store: Store, id: Id, key: KeyPath, peers: AskPeers = False, json: Json = False) -> int:
    """Print one engram."""
    from engramgate.cli.store.opening import acting
    from engramgate.substrate import PeerError

    try:
        with acting(store, key) as agent:
            hit = agent.get(id, peers=peers)
    except PeerError as error:
        warn(str(error))
        return NO_CONCLUSION
    if hit is None:
        raise InputError(_UNSEEN)
    show(json, asdict(hit), hit_lines(hit))
    return 0


def list_(store: Store, key: KeyPath, json: Json = False) -> None:
    """List all of its tenant's engrams that the agent may see, oldest first."""
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        hits = agent.list()
    lines = [line for hit in hits for line in hit_lines(hit)]
    show(json, {"hits": [asdict(hit) for hit in hits]}, lines or ["No engrams."])


def lineage(store: Store, id: Id, key: KeyPath, peers: AskPeers = False, json: Json = False) -> int:
    """Trace an engram down to its sources."""
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        graph = agent.lineage(id, peers=peers)
    failures = graph.graph.get("failures", ())
    if not (graph or failures):
        raise InputError(_UNSEEN)
    lines = []
    for child in graph:
        if child == id or graph.out_degree(child):
            lines.append(_node(child, graph.nodes[child]))
            lines += [
                f"  {edge['kind']} {_node(parent, graph.nodes[parent])}"
                for parent, edge in graph[child].items()
            ]
    if truncated := graph.graph["truncated"]:
        lines.append("Further exposures are left out.")
    nodes = [{"id": node, **facts} for node, facts in graph.nodes.items()]
    edges = [{"from": a, "to": b, **facts} for a, b, facts in graph.edges(data=True)]
    record = {"nodes": nodes, "edges": edges, "truncated": truncated}
    return _show_partial(json, record, lines, failures)


def _node(id: str, facts: dict[str, Any]) -> str:
    if facts["withheld"]:
        return f"{id}  {'erased' if facts['erased'] else 'withheld'}"
    return f"{id}  {byline(facts['author'], facts['tenant'], facts.get('operator'))}"


def citations(
    store: Store,
    key: KeyPath,
    retrievals: Annotated[
        bool, typer.Option("--retrievals", help="Also their steps that read one and cited nothing.")
    ] = False,
    json: Json = False,
) -> None:
    """List other tenants' citations of this tenant's engrams."""
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        found = agent.cited_by(retrievals=retrievals)
    lines = [
        f"{utc(c.time_ms)}  {byline(c.agent, c.tenant, c.operator)} "
        f"{'cited' if c.citing_engram else 'retrieved'} {c.engram}"
        for c in found
    ]
    show(json, {"citations": [asdict(each) for each in found]}, lines or ["No citations."])


def resemblances(store: Store, key: KeyPath, json: Json = False) -> None:
    """List this tenant's engrams that are worded like another's, and do not cite it."""
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        notes = agent.resemblances()
    lines = []
    for note in notes:
        lines.append(f"{note.engram}  {note.author}  {utc(note.time_ms)}")
        lines += [f"  resembles {original}" for original in note.originals]
    show(json, {"resemblances": [asdict(each) for each in notes]}, lines or ["No resemblances."])
