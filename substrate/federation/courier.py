"""Empties the outbox. A message is removed only once its peer has signed for it."""

import threading
import time
from contextlib import suppress
from itertools import accumulate

from msgspec import Raw

from engramgate.errors import EngramgateError
from engramgate.substrate.errors import Refused, StoreError
from engramgate.substrate.federation import wire
from engramgate.substrate.federation.link import Link, failure_of
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.records import Failure
from engramgate.substrate.storage import outbox, peers
from engramgate.substrate.transport.client import Client, Failed, side_by_side

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 30.0
CLOSING_S = 2.0
_PAGE, _PAGE_BYTES = 200, wire.MAX_REQUEST_BYTES // 2


class Courier:
    """A peer that is owed something has a thread, which tries again until it is owed nothing."""

    def __init__(self, parts: Parts, client: Client) -> None:
        self._parts, self._db, self._client = parts, parts.db, client
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._due: set[int] = set()
        self._threads: dict[int, threading.Thread] = {}

    def wake(self) -> None:
        with suppress(StoreError):  # what waits is not lost, and the caller's commit stands
            owed = self._owed()
            with self._lock:
                self._due.update(owed)
                for peer in set(owed) - self._threads.keys():
                    thread = threading.Thread(target=self._run, args=(peer,), daemon=True)
                    self._threads[peer] = thread
                    thread.start()

    def deliver(self) -> list[Failure]:
        return [failure for failure in side_by_side(self._deliver, self._owed()) if failure]

    def close(self) -> None:
        """Gives what is on its way a moment to arrive."""
        self._closing.set()
        give_up = time.monotonic() + CLOSING_S
        with self._lock:
            threads = [*self._threads.values()]
        for thread in threads:
            thread.join(max(0, give_up - time.monotonic()))

    def _owed(self) -> list[int]:
        with self._db.transaction(write=False):
            return [*outbox.waiting(self._db)]

    def _run(self, peer: int) -> None:
        pause_s = FIRST_PAUSE_S
        while self._take_due(peer):
            with suppress(EngramgateError):  # `deliver` raises it to whoever asks
                if self._deliver(peer) is None:
                    pause_s = FIRST_PAUSE_S
                    continue
            if self._closing.wait(pause_s):
                return
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)
            with self._lock:
                self._due.add(peer)

    def _take_due(self, peer: int) -> bool:
        with self._lock:
            if peer not in self._due:
                del self._threads[peer]
                return False
            self._due.remove(peer)
            return True

    def _deliver(self, row: int) -> Failure | None:
        """In order. A message that the peer refuses stays, and does not hold up the rest."""
        db, refused, failure = self._db, list[int](), None
        with db.turn(f"outbox-{row}", take=True):
            while True:
                with db.transaction(write=False):
                    peer = peers.by_row(db, row)
                    page = _fitting(outbox.page(db, row, refused, _PAGE))
                if not page:
                    return failure
                if peer.url is None:
                    return Failure(
                        peer.name, "unasked", "it is owed messages, but is not listed as a peer"
                    )
                ask = {"type": "deliver", "messages": [*map(Raw, page.values())]}
                try:
                    refusals = (
                        Link(self._parts, self._client, peer).call(ask, wire.Delivered).refusals
                    )
                    if len(refusals) != len(page):
                        raise Refused("format", "it does not answer each message")
                except (Failed, Refused) as error:
                    return failure_of(peer, error)
                with db.transaction():
                    outbox.remove(
                        db, (id for id, no in zip(page, refusals, strict=True) if no is None)
                    )
                for reason in (each for each in refusals if each is not None):
                    failure = failure_of(
                        peer, Failed("declined", f"it refuses a message: {reason!r}")
                    )
                refused += (id for id, no in zip(page, refusals, strict=True) if no is not None)


def _fitting(page: list[tuple[int, bytes]]) -> dict[int, bytes]:
    sizes = accumulate(len(message) for _, message in page)
    return dict(each for each, size in zip(page, sizes, strict=True) if size <= _PAGE_BYTES)
