"""Takes a peer's request. In this order, it must be:

  1. well formed, and addressed to this operator;
  2. from a listed peer, and signed by the last key of that peer's line;
  3. recent, not seen before, and within the peer's rate.

It is then carried out in one transaction.
"""

from collections import defaultdict
from typing import cast

from msgspec import Raw

from engramgate.substrate.embedders import unit_vectors
from engramgate.substrate.errors import Refused
from engramgate.substrate.federation import wire
from engramgate.substrate.federation.inbox import Inbox
from engramgate.substrate.federation.offer import Offer
from engramgate.substrate.federation.proofs import Prover
from engramgate.substrate.log.canonical import ANSWER_TAG, REQUEST_TAG
from engramgate.substrate.log.messages import SKEW_MS
from engramgate.substrate.log.succession import Line
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.storage import outbox, peers
from engramgate.substrate.storage.peers import KnownPeer
from engramgate.substrate.transport.listener import Declined, Reply, Request
from engramgate.substrate.transport.rate import Allowance, too_many

_ITEMS_A_REQUEST = 10  # a larger one holds the store for longer, and counts as several
_STATUS = {"format": 400, "replay": 409}


def _items(ask: wire.Ask) -> int:
    match ask:
        case wire.Search():
            return ask.k
        case wire.Get() | wire.Trace():
            return len(ask.ids)
        case wire.Consistency():
            return len(ask.pairs)
        case wire.Deliver():
            return len(ask.messages)


class Reception:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._db = parts, parts.db
        self._prover = Prover()
        self._allowances: defaultdict[str, Allowance] = defaultdict(Allowance)

    def answer(self, http: Request) -> Reply:
        if (http.method, http.path) != ("POST", wire.PATH):
            raise Declined(404, f"operators POST to {wire.PATH}")
        try:
            request = wire.decode(http.body, wire.Request, "the request")
            digest = wire.digest(http.body)
            peer, line = self._sender(request, http.headers.get(wire.SIGNATURE, ""), digest)
            ask = wire.decode(request.ask, cast("type[wire.Ask]", wire.Ask), "what is asked")
            if not self._allowances[peer.key].spend(max(1, _items(ask) / _ITEMS_A_REQUEST)):
                raise Declined(429, too_many())
            return self._carry_out(peer, line, ask, request.time_ms, digest)
        except Refused as refusal:
            raise Declined(_STATUS.get(refusal.rule, 403), refusal.reason) from None

    def _sender(
        self, request: wire.Request, signature: str, digest: bytes
    ) -> tuple[KnownPeer, Line]:
        if request.to != self._parts.keys.identity:
            raise Refused("peer", "the request is addressed to another operator")
        with self._db.transaction(write=False):
            peer = self._listed(request.operator)
            is_replayed = outbox.was_asked(self._db, request.time_ms, digest)
        line = wire.signer_of(peer.line, request.successors, REQUEST_TAG, digest, signature)
        if abs(request.time_ms - wire.wall_clock_ms()) > SKEW_MS:
            reason = f"the request's time is over {SKEW_MS // 1000} s from this operator's clock"
            raise Refused("replay", reason)
        if is_replayed:  # before the rate, so that an eavesdropper cannot use the peer's up
            raise Refused("replay", "this request has been answered before")
        return peer, line

    def _listed(self, key: str) -> KnownPeer:
        if (peer := peers.with_key(self._db, key)) is None or peer.url is None:
            raise Refused("peer", "this operator does not list the sender as a peer")
        return peer

    def _carry_out(
        self, peer: KnownPeer, line: Line, ask: wire.Ask, time_ms: int, digest: bytes
    ) -> Reply:
        parts, db = self._parts, self._db
        while True:
            embedder, inbox = parts.embedder, Inbox(parts, peer)
            vector = (
                unit_vectors(embedder, [ask.query])[0] if isinstance(ask, wire.Search) else None
            )
            with parts.transaction():
                if embedder is not parts.embedder:
                    continue
                if line != self._listed(peer.key).line:
                    peers.follow(db, peer.row, line)
                long_ago = wire.wall_clock_ms() - 2 * SKEW_MS
                if not outbox.claim_request(db, time_ms, digest, long_ago):
                    raise Refused("replay", "this request has been answered before")
                operator = parts.keys.current()
                if isinstance(ask, wire.Deliver):
                    result: object = inbox.take(ask.messages)
                else:
                    result = Offer(parts, peer, self._prover, operator).answer(ask, vector)
            inbox.follow_up()
            answer = wire.Answer(operator.line.successors, digest.hex(), Raw(wire.encode(result)))
            signature = wire.sign(operator.key, ANSWER_TAG, body := wire.encode(answer))
            return Reply(200, body, "application/json", ((wire.SIGNATURE, signature),))
