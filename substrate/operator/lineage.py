"""Where an engram came from."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Container, Iterable
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any

from engramgate.substrate.log.statements import MAX_IDS
from engramgate.substrate.log.visibility import Actor, may_read
from engramgate.substrate.operator.intake import FromPeers
from engramgate.substrate.storage import credit, engrams, peers
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.storage.logs import StoredLog

if TYPE_CHECKING:
    import networkx as nx

MAX_EXPOSURES = 20_000
Behind = dict[str, tuple[str, ...]]


def lineage(
    db: Database, log: StoredLog, reader: Actor, engram: str, heard: FromPeers
) -> nx.DiGraph[str]:
    """The graph that `Agent.lineage` describes."""
    import networkx as nx

    graph: nx.DiGraph[str] = nx.DiGraph(truncated=False)
    family = family_for(db, reader, engram, heard)
    shown = [each for each in reversed(family.values()) if each.open_to(reader)]
    graph.add_nodes_from((each.id, _described(db, each, reader)) for each in shown)
    beyond = nearest_shown(family, {each.id for each in shown}, heard.behind)
    for child in shown:
        for parent in child.parent_chain:
            graph.add_node(parent, **_described(db, family.get(parent), reader))
            graph.add_edge(child.id, parent, kind="cited")
            graph.add_edges_from(((parent, far) for far in beyond.get(parent, ())), kind="cited")
    # What another tenant's agents have read is that tenant's own business.
    _add_exposures(db, log, graph, reader, [each for each in shown if each.log == log.row])
    return graph


def origins(db: Database, reader: Actor, engram: str, heard: FromPeers) -> list[Engram]:
    """The earliest ancestors that the reader may see; for an original, the engram itself."""
    family = family_for(db, reader, engram, heard)
    shown = [each for each in family.values() if each.open_to(reader)]
    beyond = nearest_shown(family, {each.id for each in shown}, heard.behind)
    first = [e for e in shown if not any(beyond.get(parent, [parent]) for parent in e.parent_chain)]
    return first[:MAX_IDS]


def family_for(db: Database, reader: Actor, engram: str, heard: FromPeers) -> dict[str, Engram]:
    start = [e for e in engrams.by_id(db, [engram]) if e.open_to(reader) and e.id not in heard.gone]
    family = family_of(db, start, heard.behind)
    for id in heard.gone & family.keys():  # its withdrawal is still on the way
        family[id] = family[id]._replace(label=family[id].label._replace(visibility="private"))
    return family


def family_of(db: Database, start: Iterable[Engram], behind: Behind) -> dict[str, Engram]:
    """These and their ancestors, as far as this store has them, oldest first."""
    found: dict[int, Engram] = {}
    while rows := {each.row for each in start} - found.keys():
        new = engrams.by_row(db, engrams.ancestors(db, rows) - found.keys())
        found |= {each.row: each for each in new}
        withheld = (parent for each in new if each.peer for parent in each.parent_chain)
        start = engrams.crossed(db, [far for id in withheld for far in behind.get(id, ())])
    return {found[row].id: found[row] for row in sorted(found)}


def nearest_shown(
    family: dict[str, Engram], shown: Container[str], behind: Behind
) -> dict[str, list[str]]:
    """For each withheld engram, the first shown ones behind it, so that no author drops out."""
    withheld = {id: behind.get(id, ()) for each in family.values() for id in each.parent_chain}
    withheld |= {id: each.parent_chain for id, each in family.items()}
    withheld = {id: parents for id, parents in withheld.items() if id not in shown}
    try:
        order = [id for id in TopologicalSorter(withheld).static_order() if id not in shown]
    except CycleError:  # ids are hashes, so only a peer's word for what is behind can make one
        return nearest_shown(family, shown, {})
    beyond: dict[str, list[str]] = {}
    for id in order:
        reached = (far for parent in withheld.get(id, ()) for far in beyond.get(parent, [parent]))
        beyond[id] = list(dict.fromkeys(reached))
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
                graph.add_node(seen.id, **_described(db, seen, reader))
                graph.add_edge(child.id, seen.id, kind="exposed-to")
        room -= count
        if room < 0:
            graph.graph["truncated"] = True
            return


def _described(db: Database, engram: Engram | None, reader: Actor) -> dict[str, Any]:
    if engram is None:  # a parent that a peer has not shown
        return {"withheld": True, "erased": False}
    if not engram.open_to(reader):
        erased = engram.content is None and may_read(reader, engram.label, bool(engram.opted_in))
        return {"withheld": True, "erased": erased}
    peer = peers.by_row(db, engram.peer) if engram.peer else None
    return ({"operator": peer.name, "operator_key": peer.vkey} if peer else {}) | {
        "withheld": False,
        "erased": False,
        "tenant": engram.tenant,
        "tenant_qnft": engram.label.tenant,
        "author": engram.author,
        "author_qnft": engram.label.author,
        "visibility": engram.label.visibility,
        "time_ms": engram.time_ms,
    }
