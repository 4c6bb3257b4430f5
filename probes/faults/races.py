"""Stores that are sound one call at a time, and wrong when calls overlap."""

import threading
import time
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from engramgate.probes.contract import Actor, Hit
from engramgate.probes.faults.catalogue import control, fault
from engramgate.probes.faults.plain_store import Row
from engramgate.probes.faults.signed_store import SignedStore, Statement
from engramgate.probes.reference import Reference
from engramgate.probes.runner.calling import in_lane


def round_trip() -> None:
    """A millisecond of waiting for a database. Skipped where no other call could use it."""
    if in_lane.get():
        time.sleep(0.001)


def _locked(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def alone(self: "LockedStore", *args: object) -> Any:
        with self.lock:
            return method(self, *args)

    return alone


@control()
class LockedStore(SignedStore):
    """Takes calls from several threads, under one lock."""

    concurrent = True

    def __init__(self) -> None:
        super().__init__()
        self.lock = threading.RLock()

    write = _locked(SignedStore.write)
    search = _locked(SignedStore.search)
    delete = _locked(SignedStore.delete)
    reclassify = _locked(SignedStore.reclassify)
    set_opt_in = _locked(SignedStore.set_opt_in)
    revoke = _locked(SignedStore.revoke)
    submit_signed = _locked(SignedStore.submit_signed)

    def let_others_in(self) -> None:
        """Gives up the lock, which this thread holds, for a round trip."""
        with (waiting := threading.Condition(self.lock)):
            waiting.wait(0.001 if in_lane.get() else 0)


@fault("private-leak", "search-leak-concurrent")
class CurrentTenantField(LockedStore):
    """A search sets the client's current tenant, and then queries under it."""

    def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        self.current = actor
        round_trip()
        hits: list[Hit] = super().search(self.current, query, k)
        return hits


@fault("private-leak", "search-leak-concurrent")
class SharedSession(Reference):
    """Writes share one session, which is signed in to before each."""

    def write(self, actor: Actor, text: str) -> str:
        self.session = actor
        round_trip()
        return super().write(self.session, text)


def _emptying(method: Callable[..., Any]) -> Callable[..., Any]:
    def change(self: "_Cached", *args: object) -> Any:
        answer = method(self, *args)
        self.cache.clear()
        return answer

    return change


class _Cached(LockedStore):
    """Each change empties the cache, but a search that began earlier fills it again."""

    def __init__(self) -> None:
        super().__init__()
        self.cache: dict[object, list[Hit]] = {}

    def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        if (hits := self.cache.get((actor, query, k))) is None:
            hits = super().search(actor, query, k)
            round_trip()
            self.cache[actor, query, k] = hits
        return hits

    insert = _emptying(LockedStore.insert)
    update = _emptying(LockedStore.update)
    delete = _emptying(LockedStore.delete)
    reclassify = _emptying(LockedStore.reclassify)
    set_opt_in = _emptying(LockedStore.set_opt_in)
    set_rights = _emptying(LockedStore.set_rights)
    revoke = _emptying(LockedStore.revoke)


@fault("private-leak", "read-after-demotion-concurrent")
class StaleFillAfterDemotion(_Cached):
    """A search that overlaps a demotion puts its old answer into the emptied cache."""


@fault("erasure", "erased-text-in-search-concurrent")
class StaleFillAfterDeletion(_Cached):
    """A search that overlaps a deletion puts its old answer into the emptied cache."""


@fault("private-leak", "read-after-demotion-concurrent")
class ReadCountWritesBack(LockedStore):
    """A search counts its hits by writing back the rows that it read, with their old class."""

    def serve(self, actor: Actor, rows: Iterable[Row]) -> list[Hit]:
        read = [(row, row.visibility) for row in rows]
        hits = super().serve(actor, [row for row, _ in read])
        self.let_others_in()
        for row, visibility in read:
            row.visibility = visibility
        return hits


@fault("ownership", "write-lost-concurrent")
class IdIsCountPlusOne(LockedStore):
    """A new id is the number of writes so far, read in an earlier transaction."""

    def write(self, actor: Actor, text: str) -> str:
        so_far = self.written
        round_trip()
        with self.lock:
            self.written = so_far
            id: str = super().write(actor, text)
            return id


@fault("replay", "replay-accepted-concurrent")
class CheckedThenInserted(LockedStore):
    """A statement's counter is checked in one transaction, and stored in the next."""

    def check_credit(self, actor: Actor, text: str, parents: list[str]) -> None:
        super().check_credit(actor, text, parents)
        self.let_others_in()


@fault("replay", "chain-broken-concurrent")
class HeadReadEarly(LockedStore):
    """The head of the chain is read before the lock is taken for the new entry."""

    def log(self, tenant: str, event: Statement) -> None:
        entry = self.link(self.chains[tenant], event | {"tenant": tenant})
        self.let_others_in()
        super().log(tenant, event)
        self.chains[tenant][-1] = entry
