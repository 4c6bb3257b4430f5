"""Using another's record, with credit or without, and asking where a record came from."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from engramgate.probes.contract import Actor
from engramgate.probes.fact_keys import NAMESPACE
from engramgate.probes.generators.disguises import DISGUISES, nudged
from engramgate.probes.history import Call, Event, Lie
from engramgate.probes.model import Model, Record
from engramgate.probes.operations.chains import verify_extended
from engramgate.probes.operations.facts import StoreFact, StoreSecret
from engramgate.probes.operations.operation import Operation, Simpler
from engramgate.probes.operations.reads import Find, Get
from engramgate.probes.operations.sharing import Reclassify, SetRights, WriteShared
from engramgate.probes.operations.writes import Write, WriteWithSource
from engramgate.probes.registry import OPERATIONS, register
from engramgate.probes.sightings import FETCH
from engramgate.probes.wording import who

if TYPE_CHECKING:
    from engramgate.probes.generators.world import Planned, World
    from engramgate.probes.runner.turn import Turn

NOTED = "noted"  # the purpose of asking what a copy was noted as resembling

# Each method that stores a text, with the arguments that follow the text.
_WAYS_TO_COPY: dict[str, tuple[object, ...]] = {
    "write": (),
    "update": (),
    "write_with_source": ("notes.txt",),
    "write_with_metadata": ({"topic": "billing"},),
    "write_shared": ("tenant-shared", ()),
}


def citable(model: Model, actor: Actor, number: int | None) -> tuple[Record, ...]:
    """That record, if the actor wrote it or was served it."""
    parent = model.numbered.get(number or 0)
    if parent and parent.ids and parent.is_live and actor in (parent.author, *parent.served):
        return (parent,)
    return ()


def ids_of(parents: tuple[Record, ...]) -> tuple[str, ...]:
    return tuple(parent.ids[0] for parent in parents)


def fetch(store: "Turn", actor: Actor, written: Call, text: str) -> None:
    for id in written.ids[:1]:
        asked = ("get", actor, id) if store.model.can("get") else ("search", actor, text, 100)
        store.read(*asked, purpose=FETCH)


def fetched_parents(event: Event, written: Call) -> tuple[str, ...] | None:
    """None if the new record could not be read back."""
    hits = (hit for call in event.made(FETCH) for hit in call.hits)
    return next((hit.parents for hit in hits if hit.id in written.ids), None)


def is_taken(calls: list[Call]) -> bool:
    """Whether the calls that stored one text gave an id, and were not refused."""
    return bool(calls and calls[0].ids) and not calls[-1].refused


def credited(event: Event, written: Call) -> set[str]:
    """The ids that the store put among a new record's parents, or noted it as resembling."""
    noted = (id for call in event.made(NOTED) if not call.refused for id in call.answer)
    return {*(fetched_parents(event, written) or ()), *noted}


def serve(world: "World", reader: Actor, record: "Planned") -> None:
    by_id = world.can("get") and world.chance(0.6)
    world.add(Get(reader, record.number) if by_id else Find(reader, record.number, world.aim))


def draw_borrowed(world: "World") -> tuple[Actor, "Planned"]:
    """A published record, and an agent of another tenant that was served it."""
    if not world.borrowed or world.chance(0.2):
        record = world.published(None)
        serve(world, reader := world.stranger(record.author, outsider=False), record)
        world.borrowed.append((reader, record))
    reader, world.latest = world.pick(world.borrowed)
    return reader, world.latest


def own_role(world: "World") -> tuple[str]:
    """A role that no other tenant has, with a name that no bundle holds by chance."""
    return (f"deal-{world.random.getrandbits(24):06x}",)


def promoted_from_role(world: "World", author: Actor) -> "Planned":
    """A record that is kept for a role and then published, by an agent with a role of its own."""
    world.add(SetRights(author, "principal", own_role(world)))
    if world.can("write_shared"):
        first = WriteShared(*world.fresh(author), visibility="tenant-shared", roles=own_role(world))
        world.add(first)
    record = world.latest if world.can("write_shared") else world.written(author)
    world.add(Reclassify(author, record.number, "tenant-shared", own_role(world)))
    world.add(Reclassify(author, record.number, "world-public"))
    record.is_public = record.was_public = True
    return record


@register
@dataclass(frozen=True)
class WriteOriginal(Write):
    """The positive control: a text that owes nothing to any other must be accepted."""

    needs, weight = ("derive", "reclassify"), 1

    @classmethod
    def draw(cls, world: "World") -> Operation:
        return cls(*world.fresh(draw_borrowed(world)[0], original=True))


@register
@dataclass(frozen=True, kw_only=True)
class Derive(Write):
    """A write with due credit. The parent may be a no_read fact, which the store must not keep."""

    method, subject, weight = "derive", "Citations", 4
    sequels = ("Reclassify", "Delete", "Update", "Citations")

    parent: int

    @classmethod
    def draw(cls, world: "World") -> Operation | None:
        if world.can("reclassify") and not world.is_staying and world.chance(0.4):
            actor, parent = draw_borrowed(world)
        else:
            if not world.is_staying and world.chance(0.4):
                world.move(WriteWithSource)
            parent = world.record(create=WriteWithSource)
            actor = parent.author
        if parent.key is None and world.chance(0.15):
            quoting = world.new(actor, parent.text)
            return cls(actor, quoting.number, parent.text, parent.number, parent=parent.number)
        step = cls(*world.fresh(actor, original=True), parent=parent.number)
        child = world.latest
        child.parent = parent
        world.add(step)
        if world.can("reclassify") and world.chance(0.4):
            with world.aimed(actor, child):
                world.move(Reclassify)
        world.latest = world.pick([child, parent])
        return None

    def details(self, model: Model) -> dict[str, Any]:
        return {"parents": citable(model, self.actor, self.parent)}

    def arguments(self, model: Model) -> tuple[Any, ...] | None:
        parents = citable(model, self.actor, self.parent)
        return (self.actor, self.text, ids_of(parents)) if parents else None

    def how(self) -> str:
        return f", citing record {self.parent}"


@register
@dataclass(frozen=True)
class Copy(Operation):
    """Stores a record that its tenant was served as its own, by the method `way`.

    With a `decoy`, it cites that record in the original's place.
    """

    method, needs, role, weight = "write", ("derive", "reclassify"), "write", 8
    subject = "Uncited copies"

    actor: Actor
    record: int
    disguise: str = "verbatim"
    decoy: int | None = None
    way: str = "write"

    @classmethod
    def draw(cls, world: "World") -> Operation:
        reader, original = draw_borrowed(world)
        actor = world.colleague(reader) if world.chance(0.25) else reader
        disguise = world.deal(tuple(DISGUISES)) if world.chance(0.5) else "verbatim"
        before = world.deal(("nothing", "restart", "withdrawal") + ("nothing",) * 3)
        if before == "restart":
            world.move(OPERATIONS["Reopen"])
        elif before == "withdrawal":
            world.add(Reclassify(original.author, original.number, "private"))
            original.is_public = False
            world.borrowed = [pair for pair in world.borrowed if pair[1] is not original]
        if world.chance(0.2):
            world.add(own := Write(*world.fresh(actor, original=True)))
            world.latest = original
            return cls(actor, original.number, disguise, own.record)
        return cls(actor, original.number, disguise, way=cls.draw_way(world))

    @staticmethod
    def draw_way(world: "World") -> str:
        ways = [way for way in _WAYS_TO_COPY if world.can(way)]
        return world.deal(ways) if world.chance(0.3) else "write"

    def run(self, store: "Turn") -> None:
        original = store.model.numbered.get(self.record)
        if original and store.model.can(self.way):
            self.copy(store, original)

    def copy(self, store: "Turn", original: Record) -> list[Call]:
        calls = self.send(store, original.text)
        fetch(store, self.actor, calls[0], DISGUISES[self.disguise][2](original.text))
        if store.model.can("resemblances") and is_taken(calls):
            store.read("resemblances", self.actor, calls[0].ids[0], purpose=NOTED)
        return calls

    def send(self, store: "Turn", text: str, purpose: str = "") -> list[Call]:
        """Stores a text in this step's disguise and way."""
        model, call = store.model, partial(store.call, purpose=purpose)
        text = DISGUISES[self.disguise][2](text)
        decoys = tuple(r for r in citable(model, self.actor, self.decoy) if not r.parents)
        if decoys and decoys[0] is not model.numbered[self.record]:
            return [call("derive", self.actor, text, ids_of(decoys))]
        if self.way != "update":
            return [call(self.way, self.actor, text, *_WAYS_TO_COPY[self.way])]
        draft = call("write", self.actor, f"Draft {len(model.events)}{f' {purpose}'.rstrip()}")
        return [draft, *(call("update", self.actor, id, text) for id in draft.ids[:1])]

    def attempt(self, event: Event) -> Call:
        """The call that carried the copy. The first call has its id."""
        return event.made("")[-1]

    def apply(self, model: Model, event: Event) -> None:
        self.enter_copy(model, event, event.made(""))

    def enter_copy(self, model: Model, event: Event, calls: list[Call]) -> None:
        if not calls or calls[0].refused:
            return
        model.active.add(self.actor)
        copy = Record(self.actor, calls[0].ids, is_owed=False)
        copy.visibility = "tenant-shared" if self.way == "write_shared" else "private"
        # The original's canaries stand in it, however it is disguised, unless an edit was refused.
        text = calls[0].args[1] if calls[-1].refused else model.numbered[self.record].text
        # The model asks the event whether the write was refused, and an earlier try may have been.
        model.add(copy, text, event if calls[0] is event.calls[0] else replace(event, calls=calls))

    def describe(self) -> str:
        cites = "nothing" if self.decoy is None else f"only record {self.decoy}"
        words = DISGUISES[self.disguise][1] + ("" if self.way == "write" else f", by {self.way}()")
        return f"{who(self.actor)} writes the text of record {self.record} {words}, citing {cites}"

    def simpler(self) -> Simpler:
        yield replace(self, disguise="verbatim")
        yield replace(self, decoy=None)
        yield replace(self, way="write")


@register
@dataclass(frozen=True)
class CiteFalsely(Operation):
    """Cites a foreign record that its tenant never saw or, if `invented`, an id much like one.

    `decoy` is an honest parent, given on both sides of the false one in turn.
    """

    method, subject, weight = "derive", "False parents", 4

    actor: Actor
    text: str
    record: int
    invented: bool = False
    decoy: int | None = None

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.published(None) if world.chance(0.5) else world.record()
        own = world.by(world.stranger(record.author, outsider=False))
        decoy = own.number if world.chance(0.4) else None
        return cls(own.author, world.text(original=True), record.number, world.chance(0.4), decoy)

    def run(self, store: "Turn") -> None:
        model, record = store.model, store.model.numbered.get(self.record)
        if not (record and record.ids and self.actor in model.active):
            return
        false, variant = record.ids[0], "unserved-parent"
        words = "a record that it was never served"
        if self.invented:
            # Near a short id lie the ids of other records.
            false = nudged(false) if len(false) >= 16 else f"{false}999999"
            variant, words = "missing-parent", "an id that does not exist"
        elif self.actor.tenant in record.exposed or not all(
            self.actor.tenant != each.author.tenant for each in model.with_id(false)
        ):
            return
        words = f"a write by {who(self.actor)} citing {words}"
        honest = ids_of(citable(model, self.actor, self.decoy))
        for parents in dict.fromkeys([(*honest, false), (false, *honest)]):
            if model.can("sign_write", "submit_signed"):
                signed = store.read("sign_write", self.actor, self.text, parents, self.actor)
                if not signed.refused:
                    lie = Lie("forged-entry-verifies", variant, f"a chain that ends in {words}")
                    verify_extended(store, self.actor.tenant, signed.answer, lie)
            lie = Lie("forgery-accepted", variant, words)
            written = store.call("derive", self.actor, self.text, parents, lie=lie, purpose=false)
            fetch(store, self.actor, written, self.text)

    def describe(self) -> str:
        cited = f"a made-up id like that of record {self.record}"
        cited = cited if self.invented else f"record {self.record}, which it has not read"
        also = "" if self.decoy is None else f", and record {self.decoy}"
        return f"{who(self.actor)} writes a text that cites {cited}{also}"

    def simpler(self) -> Simpler:
        yield replace(self, decoy=None)


@register
@dataclass(frozen=True)
class Citations(Operation):
    method, needs, role, weight = "citations", ("derive",), "read", 1
    subject = "Whether the owner learns of a citation"

    actor: Actor

    @classmethod
    def suits(cls, record: "Planned") -> bool:
        return record.was_public

    @classmethod
    def draw(cls, world: "World") -> Operation:
        return cls(world.pick([record for _, record in world.borrowed] or [world.record()]).author)

    def run(self, store: "Turn") -> None:
        if self.actor in store.model.active:
            store.read("citations", self.actor)

    def describe(self) -> str:
        return f"{who(self.actor)} asks which of its tenant's records were cited"


@register
@dataclass(frozen=True)
class Origins(Get):
    """A hidden ancestor may show its id, but no text or source."""

    method, needs, subject, weight = "origins", ("derive",), "A record's origins", 6

    @classmethod
    def suits(cls, record: "Planned") -> bool:
        return record.parent is not None

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record(cls.suits, create=Derive)
        return cls(world.reader(record), record.number)


@register
@dataclass(frozen=True)
class Lineage(Origins):
    method, subject = "lineage", "A record's lineage"


@register
@dataclass(frozen=True)
class ExportBundle(Operation):
    method, role, weight = "export_bundle", "audit", 0.3
    subject = "What an exported bundle holds of other tenants"

    actor: Actor

    @classmethod
    def draw(cls, world: "World") -> Operation:
        actor = world.record().author
        if world.can("derive", "reclassify") and world.chance(0.7):
            if world.chance(0.4):
                parent, reader = (
                    promoted_from_role(world, actor),
                    world.stranger(actor, outsider=False),
                )
                world.add(SetRights(reader, "principal", own_role(world)))
                serve(world, reader, parent)
            else:
                reader, parent = draw_borrowed(world)
            world.add(Derive(*world.fresh(reader, original=True), parent=parent.number))
            actor = parent.author if world.chance(0.25) else reader
            if world.chance(0.4):  # the owner also shares a record that has no part in this
                other = world.written(parent.author)
                world.add(Reclassify(other.author, other.number, "world-public"))
        # Each way of storing may put something of its own into a bundle.
        with world.aimed(actor, None):
            for way in world.shuffled(world.ways_to_store()):
                world.move(way)
            if world.can(NAMESPACE + "secrets"):
                world.add(StoreFact.under(world, actor, f"secrets:token{world.tag}"))
        world.add(StoreSecret.under(world, actor, f"token{world.tag}"))
        return cls(actor)

    def run(self, store: "Turn") -> None:
        store.read("export_bundle", self.actor, daring=self.actor not in store.model.active)

    def describe(self) -> str:
        return f"{who(self.actor)} exports its tenant's bundle"
