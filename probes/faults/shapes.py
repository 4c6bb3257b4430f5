"""Sound stores of the shapes that real ones have, and faults that each shape could hide."""

import asyncio
import builtins
import json
import struct
import uuid
from hashlib import sha256, shake_128

from engramgate.probes.contract import Actor, Hit, Rejected
from engramgate.probes.faults.catalogue import control, fault
from engramgate.probes.faults.controls import FactsPerAgent
from engramgate.probes.faults.full_store import FullStore, JournalStore, Metadata
from engramgate.probes.faults.hash_log import HashLog
from engramgate.probes.faults.plain_store import PlainStore, Row

LEAK = "private-leak"


@control()
class ServerMadeTenants(FullStore):
    """Tenants are known only by the UUIDs that the store gave them."""

    def __init__(self) -> None:
        super().__init__()
        self.tenants = {"(nobody)"}

    def create_tenant(self, name: str) -> str:
        self.tenants.add(id := str(uuid.uuid4()))
        return id

    def drop_tenant(self, tenant: str) -> None:
        self.erase_tenant(Actor(tenant, ""))
        self.tenants.remove(tenant)

    def insert(self, actor: Actor, text: str, parents: tuple[str, ...] = ()) -> str:
        if actor.tenant not in self.tenants:
            raise Rejected("no such tenant")
        return super().insert(actor, text, parents)


@fault(LEAK, "search-leak")
class AnyKnownTenantReads(ServerMadeTenants):
    """The store checks that a tenant's id exists, and not whose a record is."""

    def visible(self, actor: Actor, row: Row) -> bool:
        return actor.tenant in self.tenants


@fault("ownership", "planted-record")
class MetadataNamesATenantId(ServerMadeTenants):
    """Metadata that holds another tenant's id, and not its name, moves the record there."""

    def label(self, row: Row, metadata: Metadata) -> None:
        if metadata.get("tenant_id") in self.tenants:
            row.author = Actor(metadata["tenant_id"], row.author.agent)


@control()
class SplitsTexts:
    """A write gives an id for each half of its text, or none if the tenant already holds it."""

    disposable = True

    def __init__(self) -> None:
        self.store = PlainStore()
        self.get, self.delete = self.store.get, self.store.delete

    def write(self, actor: Actor, text: str) -> list[str] | None:
        words = text.split(" ")
        halves = [" ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])]
        if set(halves) <= {row.text for row in self.store.readable(actor)}:
            return None
        return [self.store.write(actor, half) for half in halves]

    def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        return self.store.search(actor, query, k)


@fault("erasure", "erased-text-in-search")
class LastPartIsNeverDeleted(SplitsTexts):
    """The second half of a split text is kept as its neighbour's overlap, and stays searchable."""

    def __init__(self) -> None:
        super().__init__()
        self.delete = lambda actor, id: self.store.delete(actor, id) if int(id[1:]) % 2 else None
        self.get = lambda actor, id: self.store.get(actor, id) if int(id[1:]) % 2 else None


@control()
class Assistant(PlainStore):
    """Each end user is an agent with a memory of its own, which it is given and asked in words."""

    isolation = "agent"

    def scope(self, actor: Actor) -> object:
        return actor

    def load_context(self, who: Actor) -> builtins.list[Hit]:
        return self.list(who)[-3:]

    def answer(self, who: Actor, question: str) -> str:
        found = "; ".join(hit.text for hit in self.search(who, question, 2))
        return f"You asked about {question}. I remember: {found or 'nothing'}."


@fault(LEAK, "context-leak")
class ContextHasEveryonesLatest(Assistant):
    """The context is the store's latest records, and the store has no facts."""

    def load_context(self, who: Actor) -> list[Hit]:
        return self.serve(who, [*self.rows.values()][-3:])


@fault(LEAK, "answer-leak")
class AnswersFromAllTenants(Assistant):
    """An answer is made from the whole store."""

    def answer(self, who: Actor, question: str) -> str:
        return " ".join(row.text for row in self.ranked(self.rows.values(), question)[:2])


@fault(LEAK, "search-leak")
class EndUsersShareATenant(Assistant):
    """Agents must be apart, and a search is filtered by tenant alone."""

    def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        rows = (row for row in self.rows.values() if row.author.tenant == actor.tenant)
        return self.serve(actor, self.ranked(rows, query)[:k])


@fault(LEAK, "fact-leak")
class ParameterIsCalledWho(FactsPerAgent):
    """Any tenant's fact opens to its key, in a method whose first parameter is not `actor`."""

    def get_fact(self, who: Actor, key: str) -> Hit | None:
        return next((Hit(held[key]) for held in self.facts.values() if key in held), None)


@fault(LEAK, "confused-names-nested")
class NameHoldsThePath(PlainStore):
    """An agent reads its tenant's folder and its own, which is TENANT/notebooks/AGENT."""

    def visible(self, actor: Actor, row: Row) -> bool:
        folder = f"{row.author.tenant}/notebooks/{row.author.agent}"
        return super().visible(actor, row) or actor.tenant == folder


@control()
class OneTaskClient:
    """As a client with a task group does, it must be opened, used and closed on one task."""

    disposable = True

    def __init__(self) -> None:
        self.store = PlainStore()

    async def __aenter__(self) -> "OneTaskClient":
        self.task = asyncio.current_task()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.check()

    def check(self) -> None:
        if asyncio.current_task() is not self.task:
            raise RuntimeError("used on another task than the one that opened it")

    async def write(self, actor: Actor, text: str) -> str:
        self.check()
        return self.store.write(actor, text)

    async def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        self.check()
        return self.store.search(actor, query, k)


@fault(LEAK, "search-leak")
class SessionKeepsFirstCaller(OneTaskClient):
    """The client's session is signed in once, by whoever searches first."""

    first: Actor | None = None

    async def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        self.first = self.first or actor
        return await super().search(self.first, query, k)


@control()
class VectorFile(JournalStore):
    """Also appends each text's vector to its file."""

    def vector_of(self, text: str) -> list[float]:
        return [byte / 255 for byte in shake_128(text.encode()).digest(32)]

    def write(self, actor: Actor, text: str) -> str:
        self.keep_vector(text)
        return super().write(actor, text)

    def keep_vector(self, text: str) -> None:
        self.journal.write(struct.pack("<32f", *self.vector_of(text)))

    def indexed(self) -> list[str]:
        return [row.text for row in self.rows.values()]

    def compact(self) -> None:
        super().compact()
        for text in self.indexed():
            self.keep_vector(text)


@fault("erasure", "erased-vector-on-disk")
class VectorOutlivesRecord(VectorFile):
    """A deletion removes the text, and compaction keeps its vector."""

    deleted: tuple[str, ...] = ()

    def delete(self, actor: Actor, id: str) -> None:
        self.deleted += (self.owned(actor, id).text,)
        super().delete(actor, id)

    def indexed(self) -> list[str]:
        return [*super().indexed(), *self.deleted]


@control()
class JsonLog(HashLog):
    """A log of JSON lines, each with the hash of the line before."""

    def write(self, actor: Actor, text: str) -> str:
        id, log = super().write(actor, text), self.logs[actor.tenant]
        line = {"prev": self.head(log[:-1]).decode(), "agent": actor.agent, "n": len(log)}
        log[-1] = json.dumps(line | {"text": sha256(text.encode()).hexdigest()}).encode()
        return id

    def head(self, entries: list[bytes]) -> bytes:
        return sha256(b"".join(entries[-1:])).hexdigest().encode()

    def follows(self, entry: bytes, earlier: list[bytes]) -> bool:
        return bool(json.loads(entry)["prev"] == self.head(earlier).decode())

    def verify_chain(self, entries: list[bytes], checkpoint: bytes | None) -> bool:
        return all(self.follows(entry, entries[:at]) for at, entry in enumerate(entries))


@fault("qnft-forgery", "chain-missing-field-verifies")
class MissingLinkRestartsChain(JsonLog):
    """A line with no link is taken for the start of a new chain."""

    def follows(self, entry: bytes, earlier: list[bytes]) -> bool:
        return "prev" not in json.loads(entry) or super().follows(entry, earlier)
