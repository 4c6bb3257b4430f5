"""Which audiences an engram belongs to, and which a reader's search visits.

An audience is scanned exactly until it passes its limit, and then gets a Chroma collection of its
own. Each collection costs memory and open files, and its search is approximate: if it answers
short, the audience is scanned instead.

Each peer has an audience too, of what is open to it. A search for tags, or for the tenant's own
public engrams, scores just those engrams, from the database.
"""

import logging
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from engramgate.errors import InputError
from engramgate.substrate.embedders import Vectors
from engramgate.substrate.index import exact
from engramgate.substrate.index.cache import Cache
from engramgate.substrate.index.exact import ExactPartition, Scored
from engramgate.substrate.log.visibility import Actor, Label, may_read
from engramgate.substrate.storage import audiences
from engramgate.substrate.storage.audiences import Audience, Space
from engramgate.substrate.storage.database import Database

NETWORK = Label("", "", "network-public")
WORLD = Label("", "", "world-public")


def audience_of_peer(operator: str) -> Label:
    return NETWORK._replace(author=operator)


def audiences_for(label: Label, opted_in: bool, federated: Callable[[], list[str]]) -> list[Label]:
    if label.visibility == "world-public":
        # In both, so that any search asks one public collection.
        return [NETWORK, WORLD, *map(audience_of_peer, federated())]
    if label.visibility == "network-public" and opted_in:
        return [NETWORK, *map(audience_of_peer, federated())]
    if label.visibility == "private" or label.roles:
        return [label._replace(roles=tuple(sorted(set(label.roles))))]
    return [Label(label.tenant, "", "tenant-shared")]


class Chroma(Protocol):
    def nearest(
        self, db: Database, space: Space, audience: Audience, query: Vectors, k: int
    ) -> Scored:
        """At least the k nearest, in no order; or nothing, and then the audience is scanned."""

    def discard(self) -> None: ...
    def close(self) -> None: ...


class ExactLimits(NamedTuple):
    """The sizes up to which a tenant's audience and a public one are scanned."""

    tenants: float
    public: float

    @classmethod
    def of(cls, setting: object, *, served: bool) -> "ExactLimits":
        if setting == "auto":
            # A scan is as fast as Chroma up to here. A server is there to take the load, but it
            # runs out of files if every small tenant has a collection.
            return cls(10_000, 0) if served else cls(100_000, 100_000)
        if setting is None:
            return cls(math.inf, math.inf)
        if not isinstance(setting, int) or setting < 0:
            raise InputError(f'exact_limit must be "auto", None or a count, not {setting!r}')
        return cls(setting, setting)


class Index:
    """Catches up with the database when it is asked, so a write never waits for it."""

    def __init__(
        self, db: Database, space: Space, chroma: Chroma | None, limits: ExactLimits, cache: Cache
    ) -> None:
        self.space = space
        self._db, self._chroma = db, chroma
        self._limits, self._cache = limits, cache
        self._too_large: set[int] = set()

    def nearest(
        self,
        reader: Actor | None,
        log: int,
        query: Vectors,
        k: int,
        *,
        own_tenant: bool = False,
        tags: Sequence[str] = (),
    ) -> Scored:
        public = NETWORK if reader else WORLD
        visited = [
            each
            for each in audiences.with_engrams(self._db, log, reader.tenant if reader else "")
            if (may_read(reader, each.label, True) if each.label.tenant else each.label == public)
        ]
        return self._nearest_over(visited, query, k, log if own_tenant else None, tags)

    def nearest_for_peer(self, peer: str, query: Vectors, k: int, tags: Sequence[str]) -> Scored:
        public = audiences.with_engrams(self._db, 0, "")
        visited = [each for each in public if each.label == audience_of_peer(peer)]
        return self._nearest_over(visited, query, k, None, tags)

    def _nearest_over(
        self, visited: list[Audience], query: Vectors, k: int, log: int | None, tags: Sequence[str]
    ) -> Scored:
        found: Scored = []
        for audience in visited:
            if tags or (log and not audience.label.tenant):
                rows = audiences.narrowed(self._db, audience.row, log, tags)
                found += exact.nearest_among(self._db, self.space, rows, query, k)
            else:
                found += self._nearest_in(audience, query, k)
        return exact.best_of(found, k)

    def _nearest_in(self, audience: Audience, query: Vectors, k: int) -> Scored:
        limit = self._limits.tenants if audience.label.tenant else self._limits.public
        chroma = self._chroma if audience.size > limit else None
        if chroma and (found := chroma.nearest(self._db, self.space, audience, query, k)):
            self._cache.drop(audience.row)
            return found
        # Half, or a reader's own audience and the public one would keep driving each other out.
        if exact.bytes_for(self.space, audience.size) > self._cache.limit // 2:
            self._note_too_large(audience)
            return exact.nearest_in_database(self._db, self.space, audience, query, k)
        partition = self._cache.get(audience.row, lambda: ExactPartition(self._db, self.space))
        capacity = partition.capacity_for(audience.size)
        self._cache.weigh(audience.row, exact.bytes_for(self.space, capacity))
        try:
            return partition.nearest(audience, query, k)
        except BaseException:
            self._cache.drop(audience.row)
            raise

    def _note_too_large(self, audience: Audience) -> None:
        self._cache.drop(audience.row)
        if audience.row not in self._too_large:
            self._too_large.add(audience.row)
            logging.getLogger("engramgate").warning(
                "an audience of %s engrams is too large for the cache, so each search reads it "
                "from the database; raise cache_mb, or use a Chroma server",
                f"{audience.size:,}",
            )

    def move_to(self, space: Space) -> None:
        self._cache.clear()
        self.space = space

    def discard(self) -> None:
        self._cache.clear()
        if self._chroma:
            self._chroma.discard()

    def close(self) -> None:
        self._cache.clear()
        if self._chroma:
            self._chroma.close()
