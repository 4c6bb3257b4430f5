"""Where an engram came from."""

from __future__ import annotations

from bisect import bisect_left
from typing import TYPE_CHECKING, Any

from engramgate.substrate.log.statements import MAX_IDS
from engramgate.substrate.log.visibility import Actor, may_read
from engramgate.substrate.storage import credit, engrams
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.storage.logs import StoredLog

if TYPE_CHECKING:
    import networkx as nx

MAX_EXPOSURES = 20_000


def lineage(db: Database, log: StoredLog, reader: Actor, engram: str) -> nx.DiGraph[str]:
    """Empty where the reader may not see `engram`. docs/library.md describes the graph."""
    import networkx as nx

    graph: nx.DiGraph[str] = nx.DiGraph(truncated=False)
    family = _family(db, reader, engram)
    shown = [each for each in reversed(family.values()) if each.open_to(reader)]
    graph.add_nodes_from((each.id, _described(each, reader)) for each in shown)
    beyond = _nearest_shown(family, {each.id for each in shown})
    for child in shown:
        for parent in child.parent_chain:
            graph.add_node(parent, **_described(family[parent], reader))
            graph.add_edge(child.id, parent, kind="cited")
            graph.add_edges_from(((parent, far) for far in beyond.get(parent, ())), kind="cited")
    # What another tenant's agents have read is that tenant's own business.
    _add_exposures(db, log, graph, reader, [each for each in shown if each.log == log.row])
    return graph


def origins(db: Database, reader: Actor, engram: str) -> list[Engram]:
    """The earliest ancestors that the reader may see; for an original, the engram itself."""
    family = _family(db, reader, engram)
    shown = [each for each in family.values() if each.open_to(reader)]
    beyond = _nearest_shown(family, {each.id for each in shown})
    first = [e for e in shown if not any(beyond.get(parent, [parent]) for parent in e.parent_chain)]
    return first[:MAX_IDS]


def _family(db: Database, reader: Actor, engram: str) -> dict[str, Engram]:
    start = [each.row for each in engrams.by_id(db, [engram]) if each.open_to(reader)]
    return {each.id: each for each in engrams.by_row(db, sorted(engrams.ancestors(db, start)))}


def _nearest_shown(family: dict[str, Engram], shown: set[str]) -> dict[str, list[str]]:
    """For each withheld engram, the first shown ones behind it, so that no author drops out."""
    beyond: dict[str, list[str]] = {}
    for each in family.values():  # parents come before their children
        if each.id not in shown:
            reached = (far for parent in each.parent_chain for far in beyond.get(parent, [parent]))
            beyond[each.id] = list(dict.fromkeys(reached))
    return beyond


def _add_exposures(
    db: Database, log: StoredLog, graph: nx.DiGraph[str], reader: Actor, own: list[Engram]
) -> None:
    """`own` is newest first."""
    room, served = MAX_EXPOSURES, dict[str, list[tuple[int, int]]]()
    for child in own:
        if (author := child.label.author) not in served:
            actor = log.actor(author)
            assert actor is not None
            served[author] = credit.served_to(db, log.actor_row(actor), child.seq)
        count = bisect_left(served[author], (child.seq,))
        latest = reversed(served[author][max(0, count - room) : count])
        for seen in engrams.by_row(db, (row for _, row in latest)) if count else ():
            if not graph.has_edge(child.id, seen.id) and not seen.label.no_read:
                graph.add_node(seen.id, **_described(seen, reader))
                graph.add_edge(child.id, seen.id, kind="exposed-to")
        room -= count
        if room < 0:
            graph.graph["truncated"] = True
            return


def _described(engram: Engram, reader: Actor) -> dict[str, Any]:
    if not engram.open_to(reader):
        erased = engram.content is None and may_read(reader, engram.label, bool(engram.opted_in))
        return {"withheld": True, "erased": erased}
    return {
        "withheld": False,
        "erased": False,
        "tenant": engram.tenant,
        "tenant_qnft": engram.label.tenant,
        "author": engram.author,
        "author_qnft": engram.label.author,
        "visibility": engram.label.visibility,
        "time_ms": engram.time_ms,
    }
