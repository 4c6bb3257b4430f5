"""One signed request to a peer, and the check that the answer is that peer's to this request."""

import os
from typing import TypeVar

from msgspec import Raw

from engramgate.substrate.errors import Refused
from engramgate.substrate.federation import wire
from engramgate.substrate.log.canonical import ANSWER_TAG, REQUEST_TAG
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.records import Failure
from engramgate.substrate.storage import peers
from engramgate.substrate.storage.peers import KnownPeer
from engramgate.substrate.transport.client import Client, Failed

T = TypeVar("T")


def failure_of(peer: KnownPeer, error: Failed | Refused) -> Failure:
    if isinstance(error, Refused):
        error = Failed.refused(error)
    return error.of(peer.name)


class Link:
    """`peer.line` follows the peer's rotations. A call raises `Failed` or `Refused`."""

    def __init__(self, parts: Parts, client: Client, peer: KnownPeer) -> None:
        self.peer = peer
        self._parts, self._client = parts, client

    def call(self, ask: object, result: type[T]) -> T:
        db, peer = self._parts.db, self.peer
        with db.transaction(write=False):
            line, key = self._parts.keys.current()
        fresh = wire.wall_clock_ms(), os.urandom(32).hex()
        request = wire.Request(
            line.identity, line.successors, peer.key, *fresh, Raw(wire.encode(ask))
        )
        body = wire.encode(request)
        headers = {
            "content-type": "application/json",
            wire.SIGNATURE: wire.sign(key, REQUEST_TAG, body),
        }
        url, limit = f"{peer.url}{wire.PATH}", wire.MAX_ANSWER_BYTES
        response = self._client.post(url, body, headers, limit, peer.timeout)
        if response.status != 200:
            with db.transaction(write=False):
                is_overtaken = self._parts.keys.current().line != line
            if is_overtaken:  # by a request under this store's next key
                return self.call(ask, result)
            raise response.declined()
        answer = wire.decode(response.body, wire.Answer, "the answer")
        signature = response.headers.get(wire.SIGNATURE, "")
        theirs = wire.signer_of(
            peer.line, answer.successors, ANSWER_TAG, wire.digest(response.body), signature
        )
        if answer.request != wire.digest(body).hex():
            raise Refused("replay", "the answer is to another request, so it was replayed")
        if theirs != peer.line:
            with db.transaction():
                peers.follow(db, peer.row, theirs)
            self.peer = peer._replace(line=theirs)
        return wire.decode(answer.result, result, "the answer")
