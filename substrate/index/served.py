"""Chroma on a server, which all of a store's processes keep up to date.

They take turns to send changes. A collection's metadata says how far it has come, so a server that
was wiped or restored says so itself, and searches scan while it catches up. If the server cannot be
reached, a search that needs it raises `StoreError` and is not logged. Writes go on.

The server keeps four files open for each collection, and fails when it runs out. Raise its `ulimit
-n` before lowering `exact_limit`.
"""

import logging
import math
import time
from hashlib import sha256

from engramgate.substrate.embedders import Vectors
from engramgate.substrate.index.chroma_http import BATCH, Client, RemoteCollection, ServerFault
from engramgate.substrate.index.exact import Scored
from engramgate.substrate.index.mirror import HNSW, Mark, Mirror
from engramgate.substrate.storage import audiences
from engramgate.substrate.storage.audiences import Audience, Space
from engramgate.substrate.storage.database import Database

REST_S = 5


def _said_by(collection: RemoteCollection) -> Mark:
    return Mark(collection.metadata.get("change", 0), collection.metadata.get("size", 0))


class ServedChroma:
    def __init__(self, client: Client, operator: str, place: bytes) -> None:
        self._client = client
        self._family = f"engramgate-{operator[:16]}-"
        # A copy of a store has the same operator, and must not write to the same collections.
        self._prefix = self._family + sha256(place).hexdigest()[:8]
        # The store may have been restored from a backup since a mark was written.
        self._compared: set[tuple[str, object]] = set()
        self._rests_until: dict[str, float] = {}

    def nearest(
        self, db: Database, space: Space, audience: Audience, query: Vectors, k: int
    ) -> Scored:
        name = f"{self._prefix}-space-{space.row}-audience-{audience.row}"
        if time.monotonic() < self._rests_until.get(name, 0):
            return []
        try:
            return self._nearest_in(name, db, space, audience, query, k)
        except ServerFault as fault:
            # To wait and ask again would keep others waiting. And the fault may be a passing
            # one, which is no reason to drop what every process uses.
            logging.getLogger("engramgate").warning(
                "%s; scanning for %s s instead. If this lasts, compact the store", fault, REST_S
            )
            self._rests_until[name] = time.monotonic() + REST_S
            return []

    def _nearest_in(
        self, name: str, db: Database, space: Space, audience: Audience, query: Vectors, k: int
    ) -> Scored:
        collection, mark = self._opened(name, db, audience)
        if not db.serial and mark != Mark(audience.change, audience.size):
            db.lock("mirror", [audience.row])
            audience = audiences.as_it_stands(db, audience)
            collection, mark = self._opened(name, db, audience)
        # Without the lock nothing is sent: what has moved since is scored from the database.
        waiting = math.inf if mark == Mark(audience.change, audience.size) else 0
        mirror = Mirror(db, space, collection, batch=BATCH, may_wait=lambda _: waiting, mark=mark)
        try:
            found = mirror.nearest(audience, query, k)
            if mirror.mark is not None and mirror.mark != _said_by(collection):
                collection.put_metadata(mirror.mark._asdict())
        except BaseException:
            self._compared.discard((name, db.epoch))
            raise
        if mirror.mark is None:
            self._compared.discard((name, db.epoch))
        else:
            self._compared.add((name, db.epoch))
        return found

    def _opened(
        self, name: str, db: Database, audience: Audience
    ) -> tuple[RemoteCollection, Mark | None]:
        """With its mark, if that can be believed."""
        collection = self._client.collection(name, {"hnsw": HNSW})
        said = _said_by(collection)
        holds = (
            (name, db.epoch) in self._compared
            and said.change <= audience.change
            and said.size == collection.count()
        )
        return collection, said if holds else None

    def discard(self) -> None:
        """Also the collections of the store's copies. Chroma leaves the vectors in its files."""
        self._rests_until.clear()
        for name in [name for name in self._client.names() if name.startswith(self._family)]:
            self._client.drop(name)

    def close(self) -> None:
        self._client.close()
