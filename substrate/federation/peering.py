"""A store's peers, as its operator manages them."""

import builtins
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

from engramgate.errors import InputError
from engramgate.substrate.federation import wire
from engramgate.substrate.federation.courier import Courier
from engramgate.substrate.federation.reception import Reception
from engramgate.substrate.log.identity import check_name
from engramgate.substrate.log.succession import first_key
from engramgate.substrate.operator.notifier import Notifier
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.records import Failure
from engramgate.substrate.storage import copies, outbox, peers
from engramgate.substrate.storage.database import Database
from engramgate.substrate.transport.client import Client, check_url
from engramgate.substrate.transport.listener import LOOPBACK, Listener

MAX_PEERS = 100
MAX_TIMEOUT_S = 300


@dataclass(frozen=True)
class Peer:
    """`vkey` is its first key. `waiting` counts the notices and withdrawals not yet delivered.

    `url` is None for one that was removed, and is still owed some.
    """

    name: str
    url: str | None
    vkey: str
    timeout: float
    waiting: int


class Peers:
    """`Substrate.peers`. Both operators must list each other."""

    def __init__(self, db: Database, parts: Callable[[], Parts], client: Client) -> None:
        self._db, self._parts, self._client = db, parts, client
        self._courier: Courier | None = None
        self._listeners: builtins.list[Listener] = []

    def add(self, name: str, url: str, vkey: str, *, timeout: float = 5.0) -> None:
        """Lists an operator, or changes the name, URL or timeout (seconds) of one that is.

        `vkey` is its first key, which is its `operator.vkey`. A store lists at most 100 peers.
        """
        key, url = first_key(vkey).public.hex(), check_url(url, "the peer's")
        if check_name(name, "the peer's") != name.strip() or "+" in name:
            raise InputError("a peer's name has no + in it, and no space at either end")
        if not (isinstance(timeout, Real) and 0 < timeout <= MAX_TIMEOUT_S):
            raise InputError(f"a peer's timeout is above 0 and at most {MAX_TIMEOUT_S} seconds")
        if key == self._parts().keys.identity:
            raise InputError("that is this store's own key; a peer is another operator")
        with self._db.transaction():
            self._db.lock("peers")
            others = [peer for peer in peers.listed(self._db) if peer.key != key]
            if any(peer.name == name for peer in others):
                raise InputError(f"another operator is listed as {name!r}; remove it first")
            if len(others) >= MAX_PEERS:
                raise InputError(f"a store lists at most {MAX_PEERS} peers")
            peers.put(self._db, key, name, url, float(timeout))
        self._parts().on_post()

    def remove(self, name: str, *, drop_waiting: bool = False) -> None:
        """Ends all exchange with it, and erases the copies of its engrams.

        It also forgets the checkpoints and later keys that the peer has shown. Messages for the
        peer wait until it is listed again, unless `drop_waiting` gives them up, now or later.
        """
        self._parts()
        with self._db.transaction():
            self._db.lock("peers")
            peer = peers.named(self._db, check_name(name, "the peer's"))
            if peer is None or (peer.url is None and not drop_waiting):
                raise InputError(f"this store lists no peer named {name!r}")
            peers.unlist(self._db, peer.row)
            copies.forget(self._db, peer.row)
            if drop_waiting:
                outbox.drop(self._db, peer.row)
        self._db.scrub()

    def list(self) -> builtins.list[Peer]:
        with self._db.transaction(write=False):
            listed, waiting = peers.listed(self._db), outbox.waiting(self._db)
            listed += [p for row in waiting if (p := peers.by_row(self._db, row)).url is None]
        return [Peer(p.name, p.url, p.vkey, p.timeout, waiting.get(p.row, 0)) for p in listed]

    def deliver(self) -> builtins.list[Failure]:
        """Sends all that waits, now. An open store does so by itself; this says what went wrong."""
        notifier = Notifier(self._parts())
        assert self._courier is not None
        failures = self._courier.deliver()
        notifier.give(notifier.owners())  # what a process of this store left when it died
        return failures

    def serve(self, host: str = LOOPBACK, port: int = 0) -> Listener:
        """Answers the listed peers, in the background, until the listener or the store closes."""
        answer = Reception(self._parts()).answer
        self._listeners.append(listener := Listener(host, port, answer, wire.MAX_REQUEST_BYTES))
        return listener

    def _open(self) -> None:
        parts = self._parts()
        self._courier = Courier(parts, self._client)
        parts.on_post = self._courier.wake
        self._courier.wake()

    def _close(self) -> None:
        if self._courier:
            self._courier.close()
        while self._listeners:
            self._listeners.pop().close()
