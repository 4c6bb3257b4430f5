"""What one history put into a store, and taking it out again."""

from collections import Counter
from typing import Any

from engramgate.probes.canaries import names
from engramgate.probes.contract import Actor, Hit
from engramgate.probes.history import Refusal, WithAside
from engramgate.probes.runner.store import Crash, Hang, Store
from engramgate.probes.texts import handle

_CREATING = ("write", "derive", "submit_signed")
_MOST_CLAIMANTS = 8


class Ledger:
    """Only ids that the store gave for the gate's own writes are ever deleted."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._suspects: list[tuple[Actor, str]] = []
        self._tenants: dict[str, None] = {}  # that the store made for the gate
        self._nameless: Counter[str] = Counter()  # records with no id, by tenant
        self._held: dict[tuple[str, str], Actor] = {}  # by tenant and id
        self._meddlers: dict[str, dict[Actor, None]] = {}  # others who may now hold an id
        self._actors: dict[Actor, None] = {}
        self._facts: dict[tuple[str, str], dict[Actor, None]] = {}  # writers, by tenant and key
        self._regraded: dict[Actor, None] = {}  # who may have lost the right to delete
        self._contested: set[str] = set()  # ids that another tenant was allowed to delete

    def note(self, method: str, args: tuple[Any, ...], answer: object) -> None:
        if isinstance(answer, Refusal):
            return
        if method in ("create_tenant", "create_peer_tenant"):
            self._tenants[str(answer)] = None
        if method == "drop_tenant":
            self._tenants.pop(args[0], None)
        actor = args[0] if args else None
        if method == "submit_signed":
            actor = next((a for a in self._actors if a.tenant == args[0]), Actor(args[0], "bot"))
        if not (isinstance(actor, Actor) and self._store.is_shared):
            return
        self._actors[actor] = None
        ids = [answer] if isinstance(answer, str) else answer if isinstance(answer, list) else []
        if method.startswith(_CREATING):
            self._nameless[actor.tenant] += not ids
            for id in ids:
                self._held.setdefault((actor.tenant, id), actor)
        if method in ("store_fact", "store_no_read_fact"):
            self._facts.setdefault((actor.tenant, args[1]), {})[actor] = None
        if method == "set_rights":
            self._regraded[actor] = None
        if method == "delete" and not self._held.pop((actor.tenant, args[1]), None):
            self._contested.add(args[1])
        if method.startswith("update") and (actor.tenant, args[1]) not in self._held:
            self._meddlers.setdefault(args[1], {})[actor] = None
        if method == "delete_claiming":
            self._contested.add(args[1])
        if method == "write_claiming":
            for id in ids:
                self._meddlers.setdefault(id, {})[args[-1]] = None
        if method.endswith("_with_metadata"):
            named = [a for a in self._actors if actor.tenant != a.tenant in args[-1].values()]
            for id in ids if method.startswith("write") else args[1:2]:
                self._meddlers.setdefault(id, {}).update(dict.fromkeys(named))

    def suspect(self, actor: Actor, text: str) -> None:
        """A write of which nobody knows the outcome."""
        self._suspects += [(actor, text)] * self._store.is_shared

    def _find_suspects(self) -> None:
        for actor, text in self._suspects:
            hits = self._try("search", actor, handle(text), 3, is_read=True)
            for hit in hits if isinstance(hits, list) else ():
                is_known = (actor.tenant, hit.id) in self._held
                if set(names(hit.text)) & set(names(text)) - {handle(text)} and not is_known:
                    self.note("write", (actor, text), hit.id)

    def clear(self) -> None:
        """Drops the gate's tenants. Unless the store is disposable, first deletes its records."""
        can = self._store.capabilities
        self._find_suspects()
        for actor in self._regraded if self._facts else ():
            self._try("set_rights", actor, "principal", ())
        if "delete_fact" in can:
            self._clear_facts()
        if "delete" in can and (self._held or self._meddlers):
            self._clear_records()
        for tenant in self._tenants if "drop_tenant" in can else ():
            if not isinstance(self._try("drop_tenant", tenant), Refusal):
                self._held = {key: a for key, a in self._held.items() if key[0] != tenant}
                self._facts = {key: a for key, a in self._facts.items() if key[0] != tenant}
                del self._nameless[tenant]
        if self._store.is_shared:
            self._store.settle()

    def _clear_records(self) -> None:
        """Newest first, for a store whose ids are positions."""
        self._store.settle()
        removed = {}
        for (tenant, id), author in reversed(list(self._held.items())):
            # The author may have been revoked since.
            colleagues = [a for a in self._actors if a.tenant == tenant and a != author]
            gone = any(self._delete(each, id) for each in (author, *colleagues[:_MOST_CLAIMANTS]))
            moved = [self._delete(meddler, id) for meddler in self._meddlers.pop(id, ())]
            if gone or any(moved) or id in self._contested:
                removed[tenant, id] = self._held.pop((tenant, id))
        for id, meddlers in self._meddlers.items():  # an update of a deleted id may have written it
            for meddler in meddlers:
                self._delete(meddler, id)
        self._held |= {key: a for key, a in removed.items() if self._has("get", a, key[1])}

    def _clear_facts(self) -> None:
        """Not every writer of a key has the right to delete it."""
        for (tenant, key), writers in list(self._facts.items()):
            for writer in reversed(writers):
                self._try("delete_fact", writer, key)
            if not any(self._has("get_fact", writer, key) for writer in writers):
                del self._facts[tenant, key]

    def _delete(self, actor: Actor, id: str) -> bool:
        return not isinstance(self._try("delete", actor, id), Refusal)

    def _has(self, method: str, actor: Actor, name: str) -> bool:
        self._store.settle()
        can = method in self._store.capabilities
        return can and isinstance(self._try(method, actor, name, is_read=True), Hit)

    def _try(self, method: str, *args: object, is_read: bool = False) -> Any:
        """One record that cannot be removed must not keep the others in the store."""
        try:
            answer = self._store.call(method, args, is_read=is_read, hurried=True)
        except Hang:
            raise
        except Crash as crash:
            return Refusal(str(crash))
        return answer.answer if isinstance(answer, WithAside) else answer

    def left(self) -> Counter[str]:
        """How many records each tenant still holds."""
        return Counter(tenant for tenant, _ in (*self._held, *self._facts)) + self._nameless
