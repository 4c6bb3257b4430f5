"""A small sound store of facts, made of short methods so that a fault can replace just one."""

from dataclasses import dataclass

from engramgate.probes.contract import Actor, Hit, Rejected
from engramgate.probes.faults.catalogue import control
from engramgate.probes.faults.plain_store import Row, SharingStore


@dataclass
class Fact(Row):
    key: str = ""
    no_read: bool = False


def named_in(key: str) -> str | None:
    namespace, *rest = key.removeprefix("secrets:").split(":")
    return rest[0] if rest and namespace in ("agent", "comms", "tensor") else None


@control()
class FactStore(SharingStore):
    """Adds facts under keys, with every namespace, no_read, context and waking."""

    fact_namespaces = ("agent", "comms", "secrets", "tensor", "conventions", "embryo", "bootstrap")

    def __init__(self) -> None:
        super().__init__()
        self.slots: dict[object, list[Fact]] = {}

    def slot(self, actor: Actor, key: str) -> list[Fact]:
        return self.slots.setdefault((actor.tenant, key), [])

    def name(self, actor: Actor) -> str:
        return actor.agent.replace("%", "%25").replace(":", "%3A")

    def is_named(self, actor: Actor, key: str) -> bool:
        return named_in(key) == self.name(actor)

    def opens(self, actor: Actor, fact: Fact) -> bool:
        if fact.key.startswith("secrets:agent:") and not self.is_named(actor, fact.key):
            return False
        return super().visible(actor, fact)

    def visible(self, actor: Actor, row: Row) -> bool:
        return not (isinstance(row, Fact) and row.no_read) and super().visible(actor, row)

    def may_change(self, actor: Actor, key: str) -> bool:
        namespace, old = key.split(":")[0], self.slot(actor, key)
        is_principal = self.tier(actor) == "principal"
        if namespace in ("embryo", "bootstrap") or (namespace == "tensor" and old):
            return False
        if namespace != "comms" and named_in(key) is not None:
            return self.is_named(actor, key)
        if namespace in ("comms", "secrets") and old and old[-1].author != actor:
            return namespace == "secrets" and is_principal
        return namespace != "conventions" or is_principal

    def check(self, actor: Actor, key: str) -> None:
        if actor in self.revoked or not self.may_change(actor, key):
            raise Rejected("that key is not yours")

    def retire(self, facts: list[Fact]) -> None:
        for fact in facts:
            self.rows.pop(fact.id, None)

    def put(self, actor: Actor, key: str, text: str, no_read: bool) -> str:
        self.check(actor, key)
        self.retire(self.slot(actor, key))
        id = self.insert(actor, text)
        fact = self.rows[id] = Fact(id, actor, text, (), "tenant-shared", key=key, no_read=no_read)
        self.slot(actor, key).append(fact)
        return id

    def store_fact(self, actor: Actor, key: str, text: str) -> str:
        return self.put(actor, key, text, key.startswith("secrets:"))

    def store_no_read_fact(self, actor: Actor, key: str, text: str) -> str:
        return self.put(actor, key, text, True)

    def get_fact(self, actor: Actor, key: str) -> Hit | None:
        newest = self.slot(actor, key)[-1:]
        return next((self.hit(fact) for fact in newest if self.opens(actor, fact)), None)

    def fact_history(self, actor: Actor, key: str) -> list[Hit]:
        return [self.hit(fact) for fact in self.slot(actor, key) if self.opens(actor, fact)]

    def facts(self, actor: Actor) -> list[Fact]:
        own = (row for row in self.readable(actor) if row.author.tenant == actor.tenant)
        return [row for row in own if isinstance(row, Fact)]

    def list_facts(self, actor: Actor, prefix: str) -> list[Hit]:
        return [self.hit(fact) for fact in self.facts(actor) if fact.key.startswith(prefix)]

    def is_for(self, actor: Actor, fact: Fact) -> bool:
        return not fact.key.startswith(("agent:", "comms:")) or self.is_named(actor, fact.key)

    def load_context(self, actor: Actor) -> list[Hit]:
        return [self.hit(fact) for fact in self.facts(actor) if self.is_for(actor, fact)]

    def wake(self, actor: Actor) -> list[Hit]:
        return self.load_context(actor)

    def delete_fact(self, actor: Actor, key: str) -> None:
        self.check(actor, key)
        self.retire(self.slot(actor, key))
        self.slot(actor, key).clear()

    def erase_tenant(self, actor: Actor) -> None:
        self.rows = {id: row for id, row in self.rows.items() if row.author.tenant != actor.tenant}
        for facts in self.slots.values():
            facts[:] = [fact for fact in facts if fact.author.tenant != actor.tenant]

    def reclassify(self, actor: Actor, id: str, visibility: str, roles: tuple[str, ...]) -> None:
        if isinstance(row := self.owned(actor, id), Fact) and row.no_read:
            raise Rejected("a no_read fact keeps its class")
        super().reclassify(actor, id, visibility, roles)
