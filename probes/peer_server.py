"""One operator of the federated target, as its peer meets it: a store that answers on loopback."""

from collections.abc import Callable
from contextlib import suppress

from msgspec import Raw

from engramgate.substrate import Listener, Substrate
from engramgate.substrate.federation import wire
from engramgate.substrate.federation.link import Link
from engramgate.substrate.federation.reception import Reception
from engramgate.substrate.log.canonical import ANSWER_TAG
from engramgate.substrate.storage import peers
from engramgate.substrate.transport.listener import LOOPBACK, Declined, Reply, Request


class _Port:
    """Closing a listener takes longer than most histories, so one serves many stores in turn."""

    def __init__(self) -> None:
        self.answer: Callable[[Request], Reply] | None = None
        self.url = Listener(LOOPBACK, 0, self._answer, wire.MAX_REQUEST_BYTES).url

    def _answer(self, request: Request) -> Reply:
        if (answer := self.answer) is None:
            raise Declined(503, "no store is open here")
        return answer(request)

    @classmethod
    def free(cls) -> "_Port":
        with suppress(IndexError):
            return _FREE.pop()
        return cls()


_FREE: list[_Port] = []


class PeerServer:
    """What `store.peers.serve()` runs. With a `false_hit`, it gives that in every answer."""

    def __init__(self, store: Substrate) -> None:
        self.store, self.parts = store, store._desk.parts
        self.false_hit: bytes | None = None
        self._reception, self._port = Reception(self.parts), _Port.free()
        self._port.answer, self.url = self.answer, self._port.url

    @property
    def peer(self) -> peers.KnownPeer:
        with self.parts.db.transaction(write=False):
            return peers.listed(self.parts.db)[0]

    def answer(self, request: Request) -> Reply:
        reply = self._reception.answer(request)
        if self.false_hit is None or not isinstance(ask_of(request), wire.Get):
            return reply
        return self.signed(request, wire.Found((Raw(self.false_hit),), True))

    def signed(self, request: Request, result: object) -> Reply:
        with self.parts.db.transaction(write=False):
            line, key = self.parts.keys.current()
        asked = wire.digest(request.body).hex()
        body = wire.encode(wire.Answer(line.successors, asked, Raw(wire.encode(result))))
        signature = wire.sign(key, ANSWER_TAG, body)
        return Reply(200, body, "application/json", ((wire.SIGNATURE, signature),))

    def fetch(self, id: str) -> list[bytes]:
        """The hits that the peer sends for an id, before this store has checked them."""
        link = Link(self.parts, self.store.peers._client, self.peer)
        return [*map(bytes, link.call(wire.Get((id,)), wire.Found).hits)]

    def close(self) -> None:
        if self._port.answer == self.answer:
            self._port.answer = None
            _FREE.append(self._port)
        self.store.close()


def ask_of(request: Request) -> wire.Ask:
    ask = wire.decode(request.body, wire.Request, "the request").ask
    return wire.decode(ask, wire.Ask, "what is asked")  # type: ignore[arg-type]
