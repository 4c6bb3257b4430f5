"""Chroma on a server, which all of a store's processes keep up to date.

They take turns, as each holds SQLite's write lock while it asks. A collection's metadata says how
far it has come, so a server that was wiped or restored says so itself.
"""

import logging
import time
from hashlib import sha256
from pathlib import Path

from engramgate.substrate.embedders import Vectors
from engramgate.substrate.index.chroma_http import BATCH, Client, ServerFault
from engramgate.substrate.index.exact import Scored
from engramgate.substrate.index.mirror import HNSW, Mark, Mirror
from engramgate.substrate.storage.audiences import Audience, Space
from engramgate.substrate.storage.database import Database

REST_S = 5


class ServedChroma:
    def __init__(self, client: Client, operator: str, home: Path) -> None:
        self._client = client
        self._family = f"engramgate-{operator[:16]}-"
        # A copy of a store has the same operator, and must not write to the same collections.
        self._prefix = self._family + sha256(bytes(home.resolve())).hexdigest()[:8]
        # The store may have been restored from a backup since a mark was written.
        self._compared: set[str] = set()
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
            # To wait and ask again would keep the store locked. And the fault may be a passing
            # one, which is no reason to drop what every process uses.
            logging.getLogger("engramgate").warning(
                "%s; scanning for %s s instead. If this lasts, compact the store", fault, REST_S
            )
            self._rests_until[name] = time.monotonic() + REST_S
            return []

    def _nearest_in(
        self, name: str, db: Database, space: Space, audience: Audience, query: Vectors, k: int
    ) -> Scored:
        collection = self._client.collection(name, {"hnsw": HNSW})
        said = Mark(collection.metadata.get("change", 0), collection.metadata.get("size", 0))
        holds = (
            name in self._compared
            and said.change <= audience.change
            and said.size == collection.count()
        )
        self._compared.discard(name)
        mark = said if holds else None
        mirror = Mirror(db, space, collection, batch=BATCH, may_wait=0, mark=mark)
        found = mirror.nearest(audience, query, k)
        if mirror.mark is not None:
            if mirror.mark != said:
                collection.put_metadata(mirror.mark._asdict())
            self._compared.add(name)
        return found

    def discard(self) -> None:
        self._rests_until.clear()
        for name in [name for name in self._client.names() if name.startswith(self._family)]:
            self._client.drop(name)

    def close(self) -> None:
        self._client.close()
