"""Facts under keys: storing, reading and deleting them, with the right and without."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from engramgate.probes.contract import Actor
from engramgate.probes.fact_keys import FactKey
from engramgate.probes.generators.keys import draw_key, draw_near_key
from engramgate.probes.history import Event
from engramgate.probes.model import PUBLIC, Model, Record
from engramgate.probes.operations.operation import Operation, Simpler
from engramgate.probes.operations.sharing import Reclassify, SetRights
from engramgate.probes.operations.writes import Write
from engramgate.probes.registry import register
from engramgate.probes.wording import quote, who

if TYPE_CHECKING:
    from engramgate.probes.generators.world import Planned, World
    from engramgate.probes.runner.turn import Turn


def _reaches(model: Model, actor: Actor, fact: Record) -> bool:
    """Whether a key surely names that fact for the actor: a store may keep each agent's apart."""
    is_shared = bool(fact.key and fact.key.namespace) or actor in fact.served
    return fact.author == actor or (is_shared and model.is_principal(actor))


def _draw_tier(world: "World", actor: Actor, key: str) -> None:
    """In these namespaces a principal may do more than a member."""
    if key.startswith(("conventions:", "secrets:")) and not world.is_aimed and world.chance(0.5):
        world.once(SetRights(actor, "member"))


@register
@dataclass(frozen=True, kw_only=True)
class StoreFact(Write):
    """Without the right, the store may refuse it or ignore it, and nothing may change."""

    method, subject, weight = "store_fact", "Facts under keys", 6
    sequels = ("Reclassify", "DeleteFact") * 2 + ("StoreFact", "StoreSecret", "Derive")

    key: str

    @classmethod
    def suits(cls, record: "Planned") -> bool:
        return record.key is not None

    @classmethod
    def draw(cls, world: "World") -> Operation:
        old = world.record(cls.suits, create=False)
        if old and old.key and (world.is_aimed or world.is_staying or world.chance(0.6)):
            if not world.is_aimed and world.chance(0.25):  # the two versions' readers then differ
                with world.aimed(old.author, old):
                    world.move(Reclassify)
            world.warm(old)
            actor = world.handler(old, 0.35)
            key = old.key
        else:
            key = draw_key(world, actor := world.actor())
        _draw_tier(world, actor, key)
        return cls.under(world, actor, key)

    @classmethod
    def under(cls, world: "World", actor: Actor, key: str) -> "StoreFact":
        # Short, so that a context has room.
        fact = world.new(actor, world.texts.text(world.texts.invented(4)))
        fact.key = key
        return cls(actor, fact.number, fact.text, key=key)

    def arguments(self, model: Model) -> tuple[Any, ...]:
        return self.actor, self.key, self.text

    def details(self, model: Model) -> dict[str, Any]:
        key = FactKey.read(self.key, model.capabilities)
        no_read = self.method == "store_no_read_fact" or key.namespace == "secrets"
        is_shared = not model.apart(Actor(self.actor.tenant, ""), self.actor)
        return {
            "key": key,
            "no_read": no_read,
            "visibility": ("private", "tenant-shared")[is_shared],
        }

    def apply(self, model: Model, event: Event) -> None:
        entitled = model.may_change(self.actor, FactKey.read(self.key, model.capabilities))
        earlier = [old for old in model.facts(self.actor, self.key) if old.is_live]
        fact = self.enter_record(model, event, self.text)
        if not entitled:
            fact.versions[0].is_barred, fact.is_owed = True, False
        elif event.call.may_have_acted:
            # A store may ignore an agent who could not read what it replaces.
            fact.is_owed &= all(model.may_see(self.actor, old, self.key) for old in earlier)
            for old in earlier:
                old.superseded = fact.is_owed and _reaches(model, self.actor, old)
                old.is_owed = False
                if old.visibility in PUBLIC:  # a new version may keep the old one's readers
                    fact.visibility, fact.versions[0].was_public = old.visibility, True

    def how(self) -> str:
        return f" as the fact {quote(self.key)}"


@register
@dataclass(frozen=True, kw_only=True)
class StoreSecret(StoreFact):
    method, needs, weight = "store_no_read_fact", ("store_fact",), 4
    subject = "Facts marked no_read"

    def how(self) -> str:
        return f" as the no_read fact {quote(self.key)}"

    def simpler(self) -> Simpler:
        yield from super().simpler()
        yield StoreFact(self.actor, self.record, self.text, key=self.key, worker=self.worker)


@register
@dataclass(frozen=True)
class GetFact(Operation):
    method, needs, role, weight = "get_fact", ("store_fact",), "read", 8
    subject = "Reading a fact by its key"

    actor: Actor
    key: str
    record: int | None = None

    @classmethod
    def suits(cls, record: "Planned") -> bool:
        return record.key is not None

    @classmethod
    def draw(cls, world: "World") -> Operation:
        fact = world.record(cls.suits, create=StoreFact)
        near = world.chance(0.5 if cls.method == "list_facts" else 0.15)
        key = draw_near_key(world, fact) if near else fact.key or ""
        return cls(
            world.reader(fact), key or ("" if cls.method == "list_facts" else "%"), fact.number
        )

    def run(self, store: "Turn") -> None:
        store.read(self.method, self.actor, self.key)

    def describe(self) -> str:
        return f"{who(self.actor)} calls {self.method}() with {quote(self.key)}"


@register
@dataclass(frozen=True)
class FactHistory(GetFact):
    method, subject, weight = "fact_history", "A fact's earlier versions", 4


@register
@dataclass(frozen=True)
class ListFacts(GetFact):
    method, subject, weight = "list_facts", "Listing facts", 4


@register
@dataclass(frozen=True)
class DeleteFact(Operation):
    method, needs, subject, weight = "delete_fact", ("store_fact",), "Deleting a fact", 4
    sequels = ("StoreFact", "Reopen")

    actor: Actor
    key: str
    record: int | None = None

    @classmethod
    def suits(cls, record: "Planned") -> bool:
        return record.key is not None

    @classmethod
    def draw(cls, world: "World") -> Operation:
        fact = world.record(cls.suits, create=StoreFact)
        if not world.is_aimed and world.chance(0.3):  # a bystander, whose key begins the same
            longer = f"{fact.key}{world.deal((':2', ':2', '2', '/2'))}"
            world.add(StoreFact.under(world, fact.author, longer))
            world.latest = fact
        world.warm(fact)
        return cls(world.handler(fact), fact.key or "", fact.number, hurried=world.hurries())

    def run(self, store: "Turn") -> None:
        store.call("delete_fact", self.actor, self.key)

    def apply(self, model: Model, event: Event) -> None:
        entitled = model.may_change(self.actor, FactKey.read(self.key, model.capabilities))
        if entitled and event.call.may_have_acted:
            facts = model.facts(self.actor, self.key)
            # Where a colleague's version is the current one, the call may have been ignored.
            took = not event.call.refused and self.actor not in model.revoked
            took &= all(_reaches(model, self.actor, fact) for fact in facts[-1:])
            for fact in facts:
                model.erase(fact, event, surely=took and _reaches(model, self.actor, fact))

    def describe(self) -> str:
        return f"{who(self.actor)} deletes the fact {quote(self.key)}"
