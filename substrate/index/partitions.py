"""Which audiences an engram belongs to, and which a reader's search visits."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from engramgate.errors import InputError
from engramgate.substrate.embedders import Vectors
from engramgate.substrate.index.exact import ExactPartition, Scored, nearest_among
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
    """Catches up with SQLite when it is asked, so a write never waits for it.

    It must be asked only where the transaction has placed nothing yet: it cannot roll back.
    """

    def __init__(
        self, db: Database, space: Space, chroma: Chroma | None, limits: ExactLimits
    ) -> None:
        self.space = space
        self._db, self._chroma = db, chroma
        self._limits = limits
        self._exact: dict[int, ExactPartition] = {}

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
                found += nearest_among(self._db, self.space, rows, query, k)
            else:
                found += self._nearest_in(audience, query, k)
        found.sort(key=lambda scored: (-scored[0], scored[1]))
        return found[:k]

    def _nearest_in(self, audience: Audience, query: Vectors, k: int) -> Scored:
        limit = self._limits.tenants if audience.label.tenant else self._limits.public
        chroma = self._chroma if audience.size > limit else None
        if chroma and (found := chroma.nearest(self._db, self.space, audience, query, k)):
            self._exact.pop(audience.row, None)
            return found
        # Taken out meanwhile, so that a catch-up that breaks off leaves nothing half done.
        partition = self._exact.pop(audience.row, None) or ExactPartition(self._db, self.space)
        found = partition.nearest(audience, query, k)
        self._exact[audience.row] = partition
        return found

    def move_to(self, space: Space) -> None:
        self._exact.clear()
        self.space = space

    def discard(self) -> None:
        self._exact.clear()
        if self._chroma:
            self._chroma.discard()

    def close(self) -> None:
        self._exact.clear()
        if self._chroma:
            self._chroma.close()
