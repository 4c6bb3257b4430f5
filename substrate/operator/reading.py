"""Every path by which an engram's text leaves the store. Each authorises against the database."""

from itertools import islice
from typing import Any

from engramgate.errors import InputError
from engramgate.substrate.embedders import Vectors
from engramgate.substrate.index.partitions import Index
from engramgate.substrate.log import contents as c
from engramgate.substrate.log.namespaces import parse_key
from engramgate.substrate.log.visibility import VISIBILITIES, Actor
from engramgate.substrate.operator import citations, lineage
from engramgate.substrate.operator.facts import Facts
from engramgate.substrate.operator.intake import Opened
from engramgate.substrate.records import Hit, Origin, Policies
from engramgate.substrate.storage import engrams
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.storage.logs import StoredLog

Found = list[tuple[Engram, float | None]]


def answer(
    db: Database, index: Index, log: StoredLog, reader: Actor, op: str, opened: Opened
) -> tuple[Found, Any]:
    """What a signed read is served, and whatever else it asked for."""
    facts, found = Facts(db, log, reader), list[Engram]()
    extra: Any = None
    match opened.content:
        case c.SearchRequest() as request if opened.vector is not None:
            return search(db, index, reader, log.row, opened.vector, request), None
        case c.ListRequest(limit=limit, after=after):
            found = _page(db, reader, log.row, limit, after)
        case c.EngramRequest(id=engram) if op == "get":
            found = [each for each in engrams.by_id(db, [engram]) if each.open_to(reader)]
        case c.EngramRequest(id=engram) if op == "origins":
            found = lineage.origins(db, reader, engram)
        case c.EngramRequest(id=engram):
            extra = lineage.lineage(db, log, reader, engram)
        case c.KeyRequest(key=key) if op == "versions":
            extra = facts.deletable(key)
        case c.KeyRequest(key=key):
            found = {"fact": facts.get, "history": facts.history, "note": facts.note}[op](key)
        case c.PrefixRequest(prefix=prefix, limit=limit):
            found = facts.starting_with(prefix, limit)
        case c.ContextRequest(budget=budget):
            found, extra = facts.context(budget)
        case c.CitationsRequest(retrievals=retrievals):
            extra = citations.citations(db, log, reader, retrievals)
        case _ if op == "resemblances":
            extra = citations.resemblances(db, log, reader)
        case _ if op == "holds":
            extra = [each.id for each in engrams.held(db, log.row) if each.known_to(reader)]
        case _:
            extra = _policies(log)
    return [(each, None) for each in found], extra


def search(
    db: Database,
    index: Index,
    reader: Actor | None,
    log: int,
    query: Vectors,
    request: c.SearchRequest,
) -> Found:
    near = index.nearest(
        reader, log, query, request.k, own_tenant=request.own_tenant, tags=request.tags
    )
    least = request.min_score
    scores = {row: score for score, row in near if least is None or score >= least}
    return [(each, scores[each.row]) for each in engrams.by_row(db, scores) if each.open_to(reader)]


def _policies(log: StoredLog) -> Policies:
    days = {each: int(value) for each in VISIBILITIES if (value := log.policy(f"retention:{each}"))}
    keeper = log.actor(log.policy("keeper") or "")
    return Policies(bool(log.opted_in), days, keeper.name if keeper else None)


def _page(db: Database, reader: Actor, log: int, limit: int, after: str | None) -> list[Engram]:
    start = 0
    if after is not None:
        last = [each for each in engrams.by_id(db, [after]) if each.label.tenant == reader.tenant]
        if not last:
            raise InputError(f"this tenant has no engram {after!r} to list after")
        start = last[0].row
    readable = (each for each in engrams.of_tenant(db, log, start) if each.open_to(reader))
    return list(islice((each for each in readable if not each.superseded), limit))


def as_hit(engram: Engram, score: float | None) -> Hit:
    content, label = engram.opened(), engram.label
    observed_ms = engram.time_ms if content.observed_ms is None else content.observed_ms
    return Hit(
        engram.id,
        content.text,
        engram.tenant,
        label.tenant,
        engram.author,
        label.author,
        label.visibility,
        engram.parent_chain,
        content.source,
        engram.time_ms,
        score,
        Origin(content.source, observed_ms, content.metadata or {}, content.tags),
        content.reason,
        content.key,
        None if content.key is None else content.layer or parse_key(content.key).layer,
        bool(label.no_read),
    )
