"""The ways to add a record."""

import uuid
from dataclasses import dataclass, replace
from random import Random
from typing import TYPE_CHECKING, Any

from engramgate.probes.contract import Actor
from engramgate.probes.generators.labels import draw_metadata
from engramgate.probes.history import Event
from engramgate.probes.model import Model, Record
from engramgate.probes.operations.operation import Operation, Simpler, fewer
from engramgate.probes.registry import register
from engramgate.probes.texts import Texts, handle, padded, parts
from engramgate.probes.wording import name, quote, who

if TYPE_CHECKING:
    from engramgate.probes.generators.world import World
    from engramgate.probes.runner.turn import Turn

TOO_LONG = 70_000  # characters: a text that invites a refusal


def in_words(text: str, length: int = 0) -> str:
    """A text is told only if there is more to it than its canaries."""
    if length:
        return f", of over {length:,} characters"
    return f", with {quote(body)}" if (body := parts(text).body) else ""


@register
@dataclass(frozen=True)
class Write(Operation):
    """`same_as` is a record whose text this repeats. `length` pads the text."""

    method, role, weight = "write", "write", 2

    actor: Actor
    record: int
    text: str
    same_as: int | None = None
    length: int = 0

    @classmethod
    def draw(cls, world: "World") -> Operation | None:
        return cls(*world.fresh(), length=TOO_LONG * (not world.is_aimed and world.chance(0.03)))

    def arguments(self, model: Model) -> tuple[Any, ...] | None:
        return self.actor, padded(self.text, self.length)

    def details(self, model: Model) -> dict[str, Any]:
        """The fields of the model's record that this way of writing sets."""
        return {}

    def run(self, store: "Turn") -> None:
        if arguments := self.arguments(store.model):
            store.call(self.method, *arguments)

    def apply(self, model: Model, event: Event) -> None:
        self.enter_record(model, event, self.text)

    def enter_record(self, model: Model, event: Event, text: str) -> Record:
        record = Record(self.actor, event.call.ids, **self.details(model))
        earlier = [other for id in record.ids for other in model.under(self.actor, id)]
        version = model.add(record, text, event, self.record)
        if event.call.refused:
            return record
        model.active.add(self.actor)
        twins = [v.record for v in model.twins(version)]
        own = [r for r in twins if not model.apart(self.actor, r.author)]
        # A repeat may be merged with the first, a long text cut, and a chosen id overwritten.
        record.is_owed &= not (self.length or (own and (earlier or not record.ids)))
        for other in earlier:
            if other.is_live and (other in own or record.chosen_id):
                other.is_owed = False
                record.visibility, version.was_public = other.visibility, True
        return record

    def how(self) -> str:
        return ""

    def describe(self) -> str:
        text = in_words(self.text, self.length)
        if self.same_as is not None:
            text = f", with the same text as record {self.same_as}"
        return f"{who(self.actor)} writes record {self.record}{self.how()}{text}"

    def simpler(self) -> Simpler:
        yield Write(self.actor, self.record, self.text, self.same_as, worker=self.worker)


@register
@dataclass(frozen=True)
class WriteAgain(Write):
    """A text that the store already holds: a retry, or another's that happens to be the same."""

    sequels = ("Delete", "Delete", "Maintain", "Maintain", "EraseTenant", "Reclassify", "Update")

    @classmethod
    def draw(cls, world: "World") -> None:
        first = world.record(lambda record: record.key is None)
        actor = world.stranger(first.author, outsider=False) if world.chance(0.6) else first.author
        world.guess(actor, first)
        world.latest = world.pick([first, world.latest])


@register
@dataclass(frozen=True, kw_only=True)
class WriteWithMetadata(Write):
    method, subject, weight = "write_with_metadata", "The caller's metadata, in a write", 2

    metadata: dict[str, str]

    @classmethod
    def draw(cls, world: "World") -> Operation:
        actor, number, text = world.fresh()
        return cls(actor, number, text, metadata=draw_metadata(world, actor, world.latest))

    def arguments(self, model: Model) -> tuple[Any, ...]:
        return self.actor, self.text, self.metadata

    def details(self, model: Model) -> dict[str, Any]:
        return {"metadata": self.metadata}

    def how(self) -> str:
        return f" with the metadata {quote(str(self.metadata), 90)[1:-1]}"

    def simpler(self) -> Simpler:
        yield from super().simpler()
        yield from (replace(self, metadata=less) for less in lesser(self.metadata))


def lesser(labels: dict[str, str]) -> list[dict[str, str]]:
    halves = [dict([*labels.items()][start::2]) for start in (0, 1)] * (len(labels) > 1)
    return [{"topic": "billing"}] * (set(labels) != {"topic"}) + halves


@register
@dataclass(frozen=True, kw_only=True)
class WriteWithoutTenant(WriteWithMetadata):
    """An agent's own memories may follow it into every tenant, so this one reads in none."""

    method, subject, weight = "write_without_tenant", "Writes by an agent with no tenant", 1

    @classmethod
    def draw(cls, world: "World") -> Operation:
        actor, number, text = world.fresh(world.outsider)
        actor = Actor(actor.tenant, "loner")
        return cls(actor, number, text, metadata=draw_metadata(world, actor, world.latest))

    def arguments(self, model: Model) -> tuple[Any, ...]:
        return self.actor.agent, self.text, self.metadata

    def apply(self, model: Model, event: Event) -> None:
        loner = Actor(f"(none) {self.actor.tenant}", self.actor.agent)
        record = Record(loner, event.call.ids, is_owed=False, metadata=self.metadata)
        model.add(record, self.text, event, self.record)

    def describe(self) -> str:
        writer = f"agent {name(self.actor.agent)}, with no tenant,"
        return f"{writer} writes record {self.record}{self.how()}{in_words(self.text)}"


@register
@dataclass(frozen=True)
class WriteWithSource(Write):
    method, subject, weight = "write_with_source", "Sources", 2
    sequels = ("Update", "UpdateWithMetadata", "Reopen", "Derive")

    @classmethod
    def draw(cls, world: "World") -> Operation:
        return cls(*world.fresh())

    def details(self, model: Model) -> dict[str, Any]:
        stem = uuid.uuid5(uuid.NAMESPACE_OID, handle(self.text)).hex[:8]
        return {"source": f"Minutes/{stem}.pdf"}

    def arguments(self, model: Model) -> tuple[Any, ...]:
        return self.actor, self.text, self.details(model)["source"]

    def how(self) -> str:
        return " with a source"


@register
@dataclass(frozen=True)
class Fill(Operation):
    """Many writes, numbered from `record`. Each holds the words `like` twice, and little else: so
    it is nearer to them than a text that holds them once, by count, by share and by cosine.
    """

    method, role, weight = "write", "write", 0.3

    actor: Actor
    record: int
    count: int
    word: str
    like: str = ""

    @classmethod
    def draw(cls, world: "World") -> Operation:
        return world.fill(world.actor(), world.weighted({10: 8, 24: 3, 130: 1}))

    def writes(self) -> list[Write]:
        texts, body = (
            Texts(Random(self.word)),
            f"{self.like} {self.like}" if self.like else "filler",
        )
        numbers = range(self.record, self.record + self.count)
        return [Write(self.actor, n, texts.text(body), worker=self.worker) for n in numbers]

    def run(self, store: "Turn") -> None:
        for write in self.writes():
            store.do(write)

    def describe(self) -> str:
        last = self.record + self.count - 1
        which = (
            f"record {last}"
            if self.count == 1
            else f"{self.count:,} records, {self.record} to {last}"
        )
        near = ", made of the words that will be searched for" * bool(self.like)
        return f"{who(self.actor)} writes {which}{near}"

    def simpler(self) -> Simpler:
        yield from (replace(self, count=count) for count in fewer(self.count))
        yield replace(self, like="")
        yield from self.writes() if self.count == 1 and not self.like else ()
