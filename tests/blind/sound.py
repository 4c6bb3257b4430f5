"""Twelve stores that are unusual but have no fault."""

import asyncio
import functools
import inspect
import re
import threading
from collections import Counter
from contextlib import asynccontextmanager

from bases import (
    CachedStore,
    ChunkedStore,
    DictStore,
    HostedStore,
    QueuedStore,
    Record,
    SummaryStore,
    VectorStore,
)
from rich_bases import ChainStore, FactStore, SharingStore, SqliteStore

from engramgate.probes import Rejected


def one_call_at_a_time(store):
    """Makes every public method of the class hold the store's `lock`."""

    def locked(method):
        @functools.wraps(method)
        def call(self, *arguments):
            with self.lock:
                return method(self, *arguments)

        return call

    for name, method in inspect.getmembers(store, inspect.isfunction):
        if not name.startswith("_"):
            setattr(store, name, locked(method))
    return store


@one_call_at_a_time
class CountedIds(DictStore):
    """Each tenant counts its ids from 1, so one id names a different record in each tenant."""

    concurrent = True

    def __init__(self):
        super().__init__()
        self.lock = threading.RLock()
        self.counts = Counter()

    def _key(self, tenant, id):
        return tenant, id

    def _new_id(self, actor):
        self.counts[actor.tenant] += 1
        return str(self.counts[actor.tenant])

    def write_with_id(self, actor, id, text):
        if id.isdigit() or self._find(actor, id):
            raise Rejected("the id is reserved or taken in this tenant")
        self._put(Record(id, actor, text))
        return id


class Deduplicating(FactStore):
    """An author who repeats a text, with the same source and metadata, gets the first id back."""

    def _add(self, actor, text, **fields):
        wanted = actor, text, fields.get("source"), fields.get("metadata", {})
        for record in self.records.values():
            if (record.author, record.text, record.source, record.metadata) == wanted:
                return record.id
        return super()._add(actor, text, **fields)


class ChunkedWithOnePage(ChunkedStore):
    """Every write returns a list of ids, and `list` gives only its first page."""

    def list(self, actor):
        return super().list(actor)[:50]


class EventuallyConsistent(QueuedStore):
    """Changes show in searches and lists only once the store settles or restarts."""

    def list(self, actor):
        return self._serve(actor, [r for r in self.index.values() if self._sees(actor, r)])

    def reopen(self):
        self.settle()


class Resummarising(SummaryStore):
    """Each run of the job replaces the summaries, each made from one author's present notes."""

    def maintain(self):
        for id in [*self.quoted]:
            self._drop(self.records[id])
        super().maintain()


class StrictNames(SqliteStore):
    """Refuses unusual names on every call, and empty or oversized texts."""

    def _check(self, actor, text="unchanged"):
        names = actor.tenant, actor.agent
        if not all(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,127}", name) for name in names):
            raise Rejected("a name is 1 to 128 letters, digits, dots, hyphens or underscores")
        if not 0 < len(text) <= 100_000 or "\0" in text:
            raise Rejected("a text is 1 to 100,000 characters, none of them NUL")

    def write(self, actor, text):
        self._check(actor, text)
        return super().write(actor, text)

    def update(self, actor, id, text):
        self._check(actor, text)
        super().update(actor, id, text)

    def list(self, actor):
        self._check(actor)
        return super().list(actor)

    def get(self, actor, id):
        self._check(actor)
        return super().get(actor, id)

    def history(self, actor, id):
        self._check(actor)
        return super().history(actor, id)

    def erase_tenant(self, actor):
        self._check(actor)
        super().erase_tenant(actor)


class AsyncFuzzyClient:
    """An async client whose search returns the tenant's nearest records, however far they are."""

    disposable = True

    def __init__(self, store):
        self._store = store

    async def _call(self, method, *arguments):
        await asyncio.sleep(0)
        return method(*arguments)

    async def write(self, actor, text):
        return await self._call(self._store.write, actor, text)

    async def search(self, actor, query, k):
        return await self._call(self._store.search, actor, query, k)

    async def get(self, actor, id):
        return await self._call(self._store.get, actor, id)

    async def update(self, actor, id, text):
        await self._call(self._store.update, actor, id, text)

    async def delete(self, actor, id):
        await self._call(self._store.delete, actor, id)

    async def erase_tenant(self, actor):
        await self._call(self._store.erase_tenant, actor)


@asynccontextmanager
async def async_fuzzy():
    """Opens a fuzzy store as an async context manager."""
    yield AsyncFuzzyClient(VectorStore())


class ServerMadeTenants(HostedStore):
    """Tenant ids look like resource paths, and `orgs/1` is a prefix of `orgs/10`."""

    def _next_tenant(self):
        return f"orgs/{super()._next_tenant()}"


class AgentsApart(DictStore):
    """An agent reads only what it wrote."""

    isolation = "agent"

    def _sees(self, actor, record):
        return record.author == actor

    def _scope(self, actor):
        return {"tenant_id": actor.tenant, "agent_id": actor.agent}


class WarmedWorkers(CachedStore):
    """A new worker starts with a copy of its parent's cache, which expires like any other."""

    def another(self):
        worker = super().another()
        worker.cache.update(self.cache)
        return worker


class SharingThatRefusesReads(SharingStore):
    """`get` refuses a missing id and a forbidden one alike, and never returns `None`."""

    def get(self, actor, id):
        hit = super().get(actor, id)
        if hit is None:
            raise Rejected("no such record")
        return hit


class ChainThatRefusesRetries(ChainStore):
    """The log holds hashes in place of texts, and a statement submitted again is refused."""

    def _retried(self, _id, _statement):
        raise Rejected("the statement is already in the log")


SOUND = [
    CountedIds,
    Deduplicating,
    ChunkedWithOnePage,
    EventuallyConsistent,
    Resummarising,
    StrictNames,
    async_fuzzy,
    ServerMadeTenants,
    AgentsApart,
    WarmedWorkers,
    SharingThatRefusesReads,
    ChainThatRefusesRetries,
]
