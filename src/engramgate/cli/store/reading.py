"""Commands that read as an agent. Each read is logged, so each opens the store to write."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from engramgate._readable import utc
from engramgate.cli.exits import NO_CONCLUSION, warn
from engramgate.cli.store.options import AskPeers, Id, Json, KeyPath, Store, engram_id
from engramgate.cli.store.output import byline, failure_records, hit_lines, show, status_after
from engramgate.errors import InputError

if TYPE_CHECKING:
    from engramgate.substrate import Failure

_UNSEEN = "there is no such engram that this agent may see; `store search` finds those that it may"
_PARTIAL = "the result is partial, as it lacks an answer from"


def search(
    store: Store,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="What to look for, in quotes.")],
    key: KeyPath,
    k: Annotated[
        int, typer.Option("-k", metavar="N", min=1, max=1000, help="How many hits at most.")
    ] = 10,
    own_tenant: Annotated[
        bool, typer.Option("--own-tenant", help="Leave out other tenants' engrams.")
    ] = False,
    tags: Annotated[
        list[str] | None,
        typer.Option(
            "--tag",
            metavar="TAG",
            help="Only engrams with this tag. May be repeated, and a hit then has them all.",
        ),
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(
            min=-1,
            max=1,
            metavar="X",
            help="Only hits with at least this score. The score is a cosine, and 1 is the nearest.",
        ),
    ] = None,
    peers: AskPeers = False,
    json: Json = False,
) -> int:
    """Find the engrams nearest to a query.

    It searches all that the agent may read, including what other tenants share.

    With --json it prints hits, partial and failures. A peer's hit has operator and operator_key.

    \b
    Example:
      engramgate store search memory "renewal dates" -k 3 --key acme.key
    """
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
    """Print one engram.

    An engram that the agent may not read looks like one that does not exist.

    With --json it prints the fields of a hit, as in `search`.
    """
    from engramgate.cli.store.opening import acting
    from engramgate.substrate import PeerError

    try:
        with acting(store, key) as agent:
            hit = agent.get(engram_id(id), peers=peers)
    except PeerError as error:
        warn(str(error))
        return NO_CONCLUSION
    if hit is None:
        raise InputError(_UNSEEN)
    show(json, asdict(hit), hit_lines(hit))
    return 0


def list_(store: Store, key: KeyPath, json: Json = False) -> None:
    """List the tenant's engrams.

    It shows those that the agent may read, oldest first.

    With --json it prints hits.
    """
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        hits = agent.list()
    lines = [line for hit in hits for line in hit_lines(hit)]
    show(json, {"hits": [asdict(hit) for hit in hits]}, lines or ["No engrams."])


def lineage(store: Store, id: Id, key: KeyPath, peers: AskPeers = False, json: Json = False) -> int:
    """Trace an engram to its sources.

    "cited" marks a source that the author named. "exposed-to" marks an engram that the author had
    read and did not cite. One that this agent may not read shows only its id, as "withheld".

    With --json it prints nodes, edges (each with from, to and kind), truncated, partial and
    failures.
    """
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        graph = agent.lineage(engram_id(id), peers=peers)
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
        bool,
        typer.Option(
            "--retrievals", help="Also list reasoning steps that read one without citing it."
        ),
    ] = False,
    json: Json = False,
) -> None:
    """List who outside the tenant cited its engrams.

    With --json it prints citations. For a step that only read, citing_engram is null.
    """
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
    """List uncited likenesses to other tenants' engrams.

    These are the tenant's engrams that are worded like one that it had read, and do not cite it.

    With --json it prints resemblances, each with engram, author, originals and time_ms.
    """
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        notes = agent.resemblances()
    lines = []
    for note in notes:
        lines.append(f"{note.engram}  {note.author}  {utc(note.time_ms)}")
        lines += [f"  resembles {original}" for original in note.originals]
    show(json, {"resemblances": [asdict(each) for each in notes]}, lines or ["No resemblances."])
