"""Puts an agent's read to the peers, before the read's own transaction and with no lock held."""

import re
import threading
from collections.abc import Iterable, Mapping

import numpy as np

from engramgate.substrate.embedders import Embedder, Vectors, unit_vectors
from engramgate.substrate.errors import Refused
from engramgate.substrate.federation import wire
from engramgate.substrate.federation.acceptance import accept
from engramgate.substrate.federation.link import Link, failure_of
from engramgate.substrate.log import contents as c
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.visibility import Actor
from engramgate.substrate.operator import lineage
from engramgate.substrate.operator.intake import FromPeers, Opened
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.records import Failure
from engramgate.substrate.storage import engrams, logs, peers
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.storage.logs import StoredLog
from engramgate.substrate.storage.peers import KnownPeer
from engramgate.substrate.transport.client import Client, Failed, side_by_side

MAX_CROSSINGS = 16  # of a lineage, from one operator to another
_KEPT_VECTORS = 10_000
Asks = Mapping[KnownPeer, wire.Search | wire.Get | wire.Trace]


class Asker:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._vectors: dict[tuple[str, int, str], Vectors] = {}
        self._lock = threading.Lock()

    def ask(self, parts: Parts, opened: Opened, embedder: Embedder) -> FromPeers:
        statement, inquiry = opened.statement, _Inquiry(parts, self._client)
        assert isinstance(statement, s.Read)
        with parts.db.transaction(write=False):
            reader, listed = _rightful(parts, opened), peers.listed(parts.db)
        if reader is None:  # the log's rules will say why
            inquiry.heard.failures += [
                Failure(p.name, "unasked", "it was not asked") for p in listed
            ]
            return inquiry.heard
        match opened.content:
            case c.SearchRequest(query=query, k=k, tags=tags, own_tenant=False):
                assert opened.vector is not None
                found = inquiry.put(dict.fromkeys(listed, wire.Search(query, k, tags)))
                scores = np.vecdot(self._embedded(embedder, found), opened.vector) if found else []
                inquiry.heard.given = {e.id: float(x) for e, x in zip(found, scores, strict=True)}
            case c.EngramRequest(id=id) if re.fullmatch(r"[0-9a-f]{64}", id):
                if statement.body.op == "get":
                    inquiry.put(dict.fromkeys(inquiry.owners(reader, id, listed), wire.Get((id,))))
                else:
                    inquiry.trace(reader, id, listed)
        return inquiry.heard

    def _embedded(self, embedder: Embedder, found: list[Engram]) -> Vectors:
        """In this store's space. A peer's own scores are never asked for."""
        texts = {(embedder.name, embedder.dimensions, each.id): each for each in found}
        with self._lock:
            vectors = {key: self._vectors.pop(key) for key in texts if key in self._vectors}
        if new := [key for key in texts if key not in vectors]:
            made = unit_vectors(embedder, [texts[key].opened().text for key in new])
            vectors |= {key: vector.copy() for key, vector in zip(new, made, strict=True)}
        with self._lock:
            self._vectors |= vectors
            while len(self._vectors) > _KEPT_VECTORS:
                del self._vectors[next(iter(self._vectors))]
        return np.stack([vectors[key] for key in texts])


def _rightful(parts: Parts, opened: Opened) -> Actor | None:
    """Nothing leaves the store for a statement that is forged, revoked or replayed."""
    statement = opened.statement
    if not opened.signature.holds or not (tenant := logs.tenant_of(parts.db, statement.log)):
        return None
    actor = StoredLog(parts.db, tenant).actor(statement.actor_qnft_seed_hex)
    return actor if actor and (actor.key, actor.n + 1) == (statement.key, statement.n) else None


class _Inquiry:
    """All the requests of one read."""

    def __init__(self, parts: Parts, client: Client) -> None:
        self.heard = FromPeers()
        self._parts, self._db, self._client = parts, parts.db, client

    def owners(self, reader: Actor, id: str, listed: list[KnownPeer]) -> list[KnownPeer]:
        """Who may have it. One that is closed to the reader is treated as one that is unknown."""
        with self._db.transaction(write=False):
            known = [each.peer for each in engrams.by_id(self._db, [id]) if each.open_to(reader)]
        return [peer for peer in listed if peer.row in known or not known]

    def trace(self, reader: Actor, id: str, listed: list[KnownPeer]) -> None:
        heard, asked = self.heard, {(peer.row, id) for peer in listed}
        self.put(dict.fromkeys(self.owners(reader, id, listed), wire.Trace((id,))))
        for crossing in range(MAX_CROSSINGS + 1):
            with self._db.transaction(write=False):
                family = lineage.family_for(self._db, reader, id, heard)
                listed = [p for p in peers.listed(self._db) if heard.answered.get(p.key, True)]
            asks = {}
            for peer in listed:
                if due := [id for id in self._leads(family, peer) if (peer.row, id) not in asked]:
                    asks[peer] = wire.Trace(tuple(due[: wire.MAX_ITEMS]))
            if not asks or crossing == MAX_CROSSINGS:
                reason = f"the lineage crosses between operators over {MAX_CROSSINGS} times"
                heard.failures += [Failure(peer.name, "incomplete", reason) for peer in asks]
                return
            asked.update((peer.row, id) for peer, ask in asks.items() for id in ask.ids)
            self.put(asks)

    def _leads(self, family: dict[str, Engram], peer: KnownPeer) -> Iterable[str]:
        """Its engrams that it has not just given, and other peers' parents that may be its own."""
        heard, leads = self.heard, list[str]()
        for each in family.values():
            if each.peer == peer.row and each.id not in heard.given:
                leads.append(each.id)
            elif each.peer and each.peer != peer.row:
                far = (far for id in each.parent_chain for far in heard.behind.get(id, ()))
                leads += [id for id in (*each.parent_chain, *far) if id not in family]
        return dict.fromkeys(leads)

    def put(self, asks: Asks) -> list[Engram]:
        heard, given = self.heard, list[Engram]()
        answers = side_by_side(lambda peer: self._put(peer, asks[peer]), [*asks])
        for (peer, ask), answer in zip(asks.items(), answers, strict=True):
            heard.answered[peer.key] = not isinstance(answer, Failure)
            if isinstance(answer, Failure):
                heard.failures.append(answer)
                continue
            found, accepted = answer
            given += accepted
            heard.given |= {each.id: 0 for each in accepted}
            for parent, far in found.behind.items():
                heard.behind[parent] = tuple(dict.fromkeys((*heard.behind.get(parent, ()), *far)))
            if not found.complete:
                reason = "it left out some of its answer, which would have been too large"
                heard.failures.append(Failure(peer.name, "incomplete", reason))
            elif isinstance(ask, wire.Trace):
                with self._db.transaction(write=False):
                    theirs = {e.id for e in engrams.by_id(self._db, ask.ids) if e.peer == peer.row}
                heard.gone |= theirs - heard.given.keys()
        return given

    def _put(
        self, peer: KnownPeer, ask: wire.Search | wire.Get | wire.Trace
    ) -> tuple[wire.Found, list[Engram]] | Failure:
        link = Link(self._parts, self._client, peer)
        try:
            found = link.call(ask, wire.Found)
            if isinstance(ask, wire.Search) and len(found.hits) > ask.k:
                raise Refused(
                    "format", f"it has {len(found.hits)} hits, where {ask.k} were asked for"
                )
            accepted = accept(self._parts, link, found.hits)
            if not all(_answers(ask, each) for each in accepted):
                raise Refused("format", "it has an engram that was not asked for")
        except (Failed, Refused) as error:
            return failure_of(peer, error)
        return found, accepted


def _answers(ask: wire.Search | wire.Get | wire.Trace, engram: Engram) -> bool:
    if isinstance(ask, wire.Search):
        return not ask.tags or set(ask.tags) <= set(engram.opened().tags)
    return isinstance(ask, wire.Trace) or engram.id in ask.ids
