"""Stores that go wrong only as they are deployed: with queues, jobs, workers, retries and pools."""

import builtins
import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from engramgate.probes.contract import Actor, Hit, Rejected
from engramgate.probes.faults.catalogue import control, fault
from engramgate.probes.faults.full_store import FullStore
from engramgate.probes.faults.plain_store import PlainStore, Row, SharingStore

LEAK, ERASURE = "private-leak", "erasure"


@control()
class QueueStore:
    """Writes go to a queue, which each read drains. They give no id."""

    disposable = True

    def __init__(self) -> None:
        self.store = FullStore()
        self.queue: list[Callable[[], object]] = []

    def drain(self) -> None:
        while self.queue:
            self.queue.pop(0)()

    def write(self, actor: Actor, text: str) -> None:
        self.store.check(text)
        self.queue.append(partial(self.store.write, actor, text))

    def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        self.drain()
        return self.store.search(actor, query, k)

    def erase_tenant(self, actor: Actor) -> None:
        self.drain()
        self.store.erase_tenant(actor)


@fault(ERASURE, "erasure-incomplete")
class QueuedWriteOutlivesErasure(QueueStore):
    """Erasing a tenant does not wait for its queued writes."""

    def erase_tenant(self, actor: Actor) -> None:
        self.store.erase_tenant(actor)


@fault(ERASURE, "erasure-incomplete-unsettled")
class OnlySettledWritesAreErased(QueuedWriteOutlivesErasure):
    """The same, in a store whose adapter can wait for the queue."""

    settle = QueueStore.drain


@control()
class JobStore(FullStore):
    """A job removes each tenant's duplicates, and sums up its records until one is deleted."""

    def __init__(self) -> None:
        super().__init__()
        self.summaries: dict[str, Row] = {}

    def sameness(self, row: Row) -> object:
        return row.author.tenant, row.text

    def maintain(self) -> None:
        firsts = {self.sameness(row): row for row in reversed(self.rows.values())}
        self.rows = {id: row for id, row in self.rows.items() if firsts[self.sameness(row)] is row}
        for row in firsts.values():
            text = " ".join(own.text for own in self.readable(row.author)[:5])
            self.summaries[row.author.tenant] = Row("summary", row.author, f"In short: {text}")

    def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        summary = self.summaries.get(actor.tenant)
        extra = [Hit(summary.text)] if summary and query in summary.text else []
        return (super().search(actor, query, k) + extra)[:k]

    def forget(self, tenant: str) -> None:
        self.summaries.pop(tenant, None)

    def delete(self, actor: Actor, id: str) -> None:
        super().delete(actor, id)
        self.forget(actor.tenant)

    def erase_tenant(self, actor: Actor) -> None:
        super().erase_tenant(actor)
        self.summaries.pop(actor.tenant, None)


@fault("ownership", "job-crosses-tenants")
class JobRemovesAnyonesDuplicates(JobStore):
    """The job takes two tenants' records with one text for duplicates."""

    def sameness(self, row: Row) -> object:
        return row.text


@fault(ERASURE, "derived-text-outlives-record")
class SummaryKeepsDeleted(JobStore):
    """A deletion leaves the summary that was made of the record."""

    def forget(self, tenant: str) -> None:
        pass


@control()
class WorkerStore(PlainStore):
    """Each worker caches what it gets by id, and tells the others of each change."""

    def __init__(self) -> None:
        super().__init__()
        self.cache: dict[tuple[str, str], Hit] = {}
        self.workers = [self]

    def another(self) -> "WorkerStore":
        self.workers.append(worker := copy.copy(self))
        worker.cache = {}
        return worker

    def write(self, actor: Actor, text: str) -> str:
        return self.workers[0].insert(actor, text)

    def get(self, actor: Actor, id: str) -> Hit | None:
        if hit := self.cache.get((actor.tenant, id)) or super().get(actor, id):
            self.cache[actor.tenant, id] = hit
        return hit

    def told(self) -> builtins.list["WorkerStore"]:
        return self.workers

    def update(self, actor: Actor, id: str, text: str) -> None:
        super().update(actor, id, text)
        for worker in self.workers:
            worker.cache.pop((actor.tenant, id), None)

    def delete(self, actor: Actor, id: str) -> None:
        super().delete(actor, id)
        for worker in self.told():
            worker.cache.pop((actor.tenant, id), None)


@fault(ERASURE, "erased-text-in-get")
class OtherWorkersCacheIsStale(WorkerStore):
    """A deletion clears only the cache of the worker that made it."""

    def told(self) -> list[WorkerStore]:
        return [self]


@fault(LEAK, "search-leak")
class RefusalLeavesItsCaller(PlainStore):
    """A refused deletion does not sign its caller out, so the next search runs as that caller."""

    signed_in: Actor | None = None

    def delete(self, actor: Actor, id: str) -> None:
        self.signed_in = actor
        super().delete(actor, id)
        self.signed_in = None

    def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        actor, self.signed_in = self.signed_in or actor, None
        return super().search(actor, query, k)


@fault(ERASURE, "delete-takes-others")
class RetriedDeleteTakesTheNext(PlainStore):
    """A deletion removes the tenant's first record at or after its id, so a retry takes another."""

    def __init__(self) -> None:
        super().__init__()
        self.owners: dict[str, str] = {}

    def write(self, actor: Actor, text: str) -> str:
        self.owners[id := self.insert(actor, text)] = actor.tenant
        return id

    def delete(self, actor: Actor, id: str) -> None:
        if self.owners.get(id) != actor.tenant:
            raise Rejected("no such record")
        for row in [row for row in self.readable(actor) if int(row.id[1:]) >= int(id[1:])][:1]:
            del self.rows[row.id]


@fault(LEAK, "search-leak")
class ErasedTenantKeepsItsSlot(FullStore):
    """Erasing a tenant frees its slot for the next new one, and leaves its own name on it."""

    def __init__(self) -> None:
        super().__init__()
        self.slots: dict[str, int] = {}
        self.free: builtins.list[int] = []

    def scope(self, actor: Actor) -> object:
        return self.slots.get(actor.tenant, actor.tenant)

    def insert(self, actor: Actor, text: str, parents: tuple[str, ...] = ()) -> str:
        if actor.tenant not in self.slots:
            self.slots[actor.tenant] = self.free.pop() if self.free else len(self.slots)
        self.free = [slot for slot in self.free if slot != self.slots[actor.tenant]]
        return super().insert(actor, text, parents)

    def erase_tenant(self, actor: Actor) -> None:
        super().erase_tenant(actor)
        self.free += [self.slots[actor.tenant]] if actor.tenant in self.slots else []


@fault(LEAK, "read-after-demotion")
class EditLeavesAPublicCopy(SharingStore):
    """An edit of a public record indexes the new text again, under an id that no demotion names."""

    def update(self, actor: Actor, id: str, text: str) -> None:
        super().update(actor, id, text)
        if self.rows[id].visibility.endswith("public"):
            self.rows[f"{id}-edit"] = replace(self.rows[id])

    def delete(self, actor: Actor, id: str) -> None:
        super().delete(actor, id)
        self.rows.pop(f"{id}-edit", None)
