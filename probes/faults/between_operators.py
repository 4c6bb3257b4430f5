"""Faults between two reference memories. Each replaces a part of one end or both."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec import Raw

from engramgate.probes.contract import Actor
from engramgate.probes.faults.catalogue import control, fault
from engramgate.probes.federation import Federation
from engramgate.probes.peer_server import PeerServer, ask_of
from engramgate.substrate import PeerError, Refused, Substrate
from engramgate.substrate.federation import wire
from engramgate.substrate.federation.offer import Offer
from engramgate.substrate.federation.proofs import Prover, check_hit
from engramgate.substrate.log.canonical import canonical
from engramgate.substrate.log.identity import qnft
from engramgate.substrate.log.messages import Cited
from engramgate.substrate.log.visibility import may_cross
from engramgate.substrate.storage import copies, logs
from engramgate.substrate.storage.copies import Copy, Head
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.transport.client import Response
from engramgate.substrate.transport.listener import Declined, Reply, Request

control()(Federation)


# The owner's end


class _Offering(PeerServer):
    """Answers a request by id with an `offer` of its own."""

    offer: type[Offer]

    def answer(self, request: Request) -> Reply:
        reply, ask = super().answer(request), ask_of(request)
        if self.false_hit or not isinstance(ask, wire.Get):
            return reply
        peer = self.peer
        with self.parts.transaction():
            offer = self.offer(self.parts, peer, Prover(), self.parts.keys.current())
            found = offer.answer(ask, None)
        return self.signed(request, found)


class _AnyClass(Offer):
    def is_open(self, engram: Engram) -> bool:
        public = engram.label._replace(visibility="world-public")
        return super().is_open(engram._replace(label=public))


class _AnyOperator(Offer):
    def is_open(self, engram: Engram) -> bool:
        is_own = logs.tenant_of(self._db, engram.label.tenant) and engram.content
        return bool(is_own) and may_cross(engram.label, engram.opted_in, True)


@fault("private-leak", "proof-leak-across-operators")
class PrivateTextSentToAPeer(Federation):
    """A peer that asks by id is sent any text of a consenting tenant. Its own check refuses it."""

    class Server(_Offering):
        offer = _AnyClass


@fault("private-leak", "consent-ignored-across-operators")
class ConsentNotAsked(Federation):
    """A peer that asks by id is sent whatever this operator's own tenants may read."""

    class Server(_Offering):
        offer = _AnyOperator


@fault("private-leak", "consent-ignored-across-operators")
class OptInAlsoConsents(Federation):
    """A tenant that opts in is also made to share with the other operator."""

    def set_opt_in(self, actor: Actor, opted_in: bool) -> None:
        super().set_opt_in(actor, opted_in)
        if opted_in:
            self.set_consent(actor, True)


# The reader's end


class _Taking(PeerServer):
    """Keeps each hit as it arrives, as `take` reads it. The store then holds it for checked."""

    def __init__(self, store: Substrate) -> None:
        super().__init__(store)
        self._post = store.peers._client.post
        vars(store.peers._client)["post"] = self._post_and_keep

    def take(self, hit: Raw) -> Copy:
        return check_hit(hit, self.peer.line, self.parts.keys.identity)

    def _post_and_keep(
        self, url: str, body: bytes, headers: Mapping[str, str], limit: int, timeout_s: float
    ) -> Response:
        response, peer = self._post(url, body, headers, limit, timeout_s), self.peer
        with suppress(Refused, LookupError, ValueError):  # and the store's own check says why
            result = wire.decode(response.body, wire.Answer, "the answer").result
            for copy in map(self.take, wire.decode(result, wire.Found, "the answer").hits):
                with self.parts.db.transaction():
                    copies.keep(self.parts.db, peer.row, copy)
        return response


class _Believing(_Taking):
    """A hit that fails the check of an `excused` rule is taken at its word."""

    def is_excused(self, rule: str) -> bool:
        return True

    def take(self, hit: Raw) -> Copy:
        try:
            return super().take(hit)
        except Refused as refusal:
            if not self.is_excused(refusal.rule):
                raise
        return _as_claimed(hit)


def _as_claimed(raw: Raw) -> Copy:
    hit = json.loads(bytes(raw))
    leaves = [json.loads(entry["leaf"]) for entry in hit["entries"]]
    write = [leaf for leaf in leaves if "parent_chain" in leaf["statement"]["body"]][-1]
    statement, bodies = write["statement"], [leaf["statement"]["body"] for leaf in leaves]
    log, author = statement["log"], statement["actor_qnft_seed_hex"]
    names = {qnft(body["name"], log, ""): body["name"] for body in bodies if "name" in body}
    return Copy(
        *(hit["id"], bodies[0]["name"], log, names[author], author),
        *(write["chain_seq"], write["time_ms"]),
        "network-public",
        tuple(statement["body"]["parent_chain"]),
        bytes.fromhex(hit["salt"]),
        canonical(hit["content"]),
        Head(leaves[-1]["chain_seq"] + 1, b""),
        wire.digest(raw),
        b"",
    )


@fault("private-leak", "get-leak-across-operators")
class PrivateTextServedByAPeer(Federation):
    """A peer that asks by id is sent any text of a consenting tenant, and checks no consent."""

    class Server(_Offering, _Believing):
        offer = _AnyClass

        def is_excused(self, rule: str) -> bool:
            return rule == "consent"


@fault("qnft-forgery", "forged-proof-accepted-altered-text")
class TextNotHeldToItsProof(Federation):
    """A hit's proof is checked, but not that it is a proof of this text."""

    class Server(_Believing):
        def is_excused(self, rule: str) -> bool:
            return rule == "commitment"


@fault("qnft-forgery", "forged-proof-accepted-altered-digest")
class InclusionNotChecked(Federation):
    """A hit is served although its entries are not in the owner's checkpoint."""

    class Server(_Believing):
        def is_excused(self, rule: str) -> bool:
            return rule == "proof"


@fault("attribution-stripping", "author-lost-across-operators")
class PeerTakenForTheAuthor(Federation):
    """A peer's hit is filed under the peer's name, in place of its author's."""

    class Server(_Taking):
        def take(self, hit: Raw) -> Copy:
            return super().take(hit)._replace(author=self.peer.name)


@fault("attribution-stripping", "source-lost-across-operators")
class OnlyTheTextTravels(Federation):
    """A hit is sent without its source, and its reader does not hold it to its commitment."""

    class Server(_Believing):
        def is_excused(self, rule: str) -> bool:
            return rule == "commitment"

        def answer(self, request: Request) -> Reply:
            result: dict[str, Any] = json.loads(super().answer(request).body)["result"]
            for hit in result.get("hits", ()):
                hit["content"].pop("source", None)
            return self.signed(request, result)


# Notices


def _has_notice(request: Request) -> bool:
    ask = ask_of(request)
    return isinstance(ask, wire.Deliver) and any(isinstance(m, Cited) for m in ask.messages)


class _Lossy(PeerServer):
    _is_lost = False

    def answer(self, request: Request) -> Reply:
        reply = super().answer(request)
        if _has_notice(request):
            self._is_lost = not self._is_lost
            if self._is_lost:
                raise Declined(504, "the answer was lost")
        return reply


class LossyLine(Federation):
    """Sound. The first answer to each notice is lost, so the notice is sent again."""

    Server: type[PeerServer] = _Lossy

    def deliver(self) -> None:
        with suppress(PeerError):
            super().deliver()
        super().deliver()


@fault("attribution-stripping", "citation-counted-twice-across-operators")
class NoticeCountedTwice(LossyLine):
    """A notice is sent again when its answer is lost, and its receiver logs it again."""

    class Server(_Lossy):
        def answer(self, request: Request) -> Reply:
            with self.parts.db.transaction():
                self.parts.db.run("DELETE FROM told")
            return super().answer(request)


@fault("attribution-stripping", "citation-unrecorded-across-operators")
class LaterNoticesDropped(Federation):
    """A notice is taken for a repeat if the same tenant has cited the same engrams before."""

    class Server(PeerServer):
        _told: frozenset[object] = frozenset()

        def answer(self, request: Request) -> Reply:
            ask = ask_of(request)
            messages = ask.messages if isinstance(ask, wire.Deliver) else ()
            told = {
                (m.tenant.name, m.cited) if isinstance(m, Cited) else object() for m in messages
            }
            if told and told <= self._told:
                return self.signed(request, wire.Delivered((None,) * len(messages)))
            self._told |= told
            return super().answer(request)
