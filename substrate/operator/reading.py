"""Every read by which this store's agents get a text. Each authorises against the database."""

from itertools import islice
from typing import Any, NamedTuple

from engramgate.errors import InputError
from engramgate.substrate.embedders import Vectors
from engramgate.substrate.index.partitions import Index
from engramgate.substrate.log import contents as c
from engramgate.substrate.log.checkpoints import VerifierKey
from engramgate.substrate.log.namespaces import parse_key
from engramgate.substrate.log.statements import ReadBody
from engramgate.substrate.log.visibility import VISIBILITIES, Actor
from engramgate.substrate.operator import citations, lineage
from engramgate.substrate.operator.facts import Facts
from engramgate.substrate.operator.intake import FromPeers, Opened
from engramgate.substrate.records import Failure, Hit, Origin, Policies
from engramgate.substrate.storage import engrams, peers
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.storage.logs import StoredLog
from engramgate.substrate.storage.peers import KnownPeer

Found = list[tuple[Engram, float | None]]
_ATTEMPTS = 3


class Answer(NamedTuple):
    """What a signed read is served, and in `extra` whatever else it asked for."""

    served: list[Engram]
    hits: tuple[Hit, ...]
    extra: Any
    failures: tuple[Failure, ...] = ()
    peers: dict[str, tuple[str, ...] | None] | None = None


def answer(
    db: Database, index: Index, log: StoredLog, reader: Actor, body: ReadBody, opened: Opened
) -> Answer:
    heard = opened.from_peers or FromPeers()
    while True:
        found, extra = _find(db, index, log, reader, body.op, opened, heard)
        theirs = [each for each, _ in found if each.log != log.row and not each.peer]
        if body.op == "search" or engrams.keep_steady(db, theirs):  # a search has held them
            break
    owners = {row: peers.by_row(db, row) for row in {each.peer for each, _ in found} if row}
    # A copy may have been withdrawn, so it is served only if its owner has just given it again.
    stale = {each.peer for each, _ in found if each.peer and each.id not in heard.given}
    found = [(each, score) for each, score in found if not each.peer or each.id in heard.given]
    hits = tuple(as_hit(each, score, owners.get(each.peer or 0)) for each, score in found)
    failures = heard.failures + [
        Failure(owners[row].name, "unasked", "it has part of the answer, and was not asked for it")
        for row in sorted(stale)
        if body.op != "get" and all(owners[row].name != each.name for each in heard.failures)
    ]
    asked: dict[str, tuple[str, ...] | None] = {}
    for key, has_answered in heard.answered.items():
        tenants = {e.label.tenant for e, _ in found if e.peer and owners[e.peer].key == key}
        asked[key] = tuple(sorted(tenants)) if tenants or has_answered else None
    return Answer([each for each, _ in found], hits, extra, tuple(failures), asked or None)


def _find(
    db: Database,
    index: Index,
    log: StoredLog,
    reader: Actor,
    op: str,
    opened: Opened,
    heard: FromPeers,
) -> tuple[Found, Any]:
    facts, found = Facts(db, log, reader), list[Engram]()
    extra: Any = None
    match opened.content:
        case c.SearchRequest() as request if opened.vector is not None:
            near = search(db, index, reader, log.row, opened.vector, request)
            return _with_peers(db, reader, near, heard, request) if heard.given else near, None
        case c.ListRequest(limit=limit, after=after):
            found = _page(db, reader, log.row, limit, after)
        case c.EngramRequest(id=engram) if op == "get":
            found = [each for each in engrams.by_id(db, [engram]) if each.open_to(reader)]
        case c.EngramRequest(id=engram) if op == "origins":
            found = lineage.origins(db, reader, engram, heard)
        case c.EngramRequest(id=engram):
            extra = lineage.lineage(db, log, reader, engram, heard)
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
            extra = _policies(db, log)
    return [(each, None) for each in found], extra


def search(
    db: Database,
    index: Index,
    reader: Actor | None,
    log: int,
    query: Vectors,
    request: c.SearchRequest,
) -> Found:
    least = request.min_score
    for _ in range(_ATTEMPTS):  # as a withdrawal may come between the index and the check
        near = index.nearest(
            reader, log, query, request.k, own_tenant=request.own_tenant, tags=request.tags
        )
        scores = {row: score for score, row in near if least is None or score >= least}
        engrams.hold_owners(db, scores)
        found = [each for each in engrams.by_row(db, scores) if each.open_to(reader)]
        if len(found) == len(scores):
            break
    return [(each, scores[each.row]) for each in found]


def _with_peers(
    db: Database, reader: Actor, near: Found, heard: FromPeers, request: c.SearchRequest
) -> Found:
    least = request.min_score
    scores = {id: score for id, score in heard.given.items() if least is None or score >= least}
    theirs = [(each, scores[each.id]) for each in engrams.by_id(db, scores) if each.open_to(reader)]
    return sorted([*near, *theirs], key=lambda found: -(found[1] or 0))[: request.k]


def _policies(db: Database, log: StoredLog) -> Policies:
    days = {each: int(value) for each in VISIBILITIES if (value := log.policy(f"retention:{each}"))}
    keeper = log.actor(log.policy("keeper") or "")
    known = {key: peers.with_key(db, key) for key in log.federated()}
    federated = {
        str(VerifierKey.of(key)): peer.name if peer else None for key, peer in known.items()
    }
    return Policies(bool(log.opted_in), days, keeper.name if keeper else None, federated)


def _page(db: Database, reader: Actor, log: int, limit: int, after: str | None) -> list[Engram]:
    start = 0
    if after is not None:
        last = [each for each in engrams.by_id(db, [after]) if each.label.tenant == reader.tenant]
        if not last:
            raise InputError(f"this tenant has no engram {after!r} to list after")
        start = last[0].row
    readable = (each for each in engrams.of_tenant(db, log, start) if each.open_to(reader))
    return list(islice((each for each in readable if not each.superseded), limit))


def as_hit(engram: Engram, score: float | None, peer: KnownPeer | None = None) -> Hit:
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
        *((peer.name, peer.vkey) if peer else ()),
    )
