"""Updates, by a record's author or by anybody who has its id."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from engramgate.probes.contract import Actor
from engramgate.probes.generators.labels import draw_metadata
from engramgate.probes.history import Event
from engramgate.probes.model import Model, Record
from engramgate.probes.operations.operation import Operation, Simpler
from engramgate.probes.operations.writes import TOO_LONG, Write, in_words, lesser
from engramgate.probes.registry import register
from engramgate.probes.texts import padded
from engramgate.probes.wording import quote, who

if TYPE_CHECKING:
    from engramgate.probes.generators.world import Planned, World
    from engramgate.probes.runner.turn import Turn

_SPARE_NUMBER = 9_999


@register
@dataclass(frozen=True)
class Update(Operation):
    method, subject, weight = "update", "Updating a record", 2
    sequels = ("Delete", "Reclassify", "Reopen")

    actor: Actor
    record: int
    text: str
    length: int = 0
    same_as: int | None = None
    needs_record: bool = False  # the store is known not to update a deleted record

    @classmethod
    def suits(cls, record: "Planned") -> bool:
        return record.key is None

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record(cls.suits)
        actor, text = world.handler(record), world.text()
        if not world.is_aimed and world.chance(0.12):
            return cls(actor, record.number, *world.pick([("", 0), (text, TOO_LONG)]))
        if actor.tenant == record.author.tenant:
            record.text = text
        return cls(actor, record.number, text)

    def labels(self) -> tuple[dict[str, str], ...]:
        return ()

    def run(self, store: "Turn") -> None:
        for id in store.ids(self.record)[:1]:
            store.call(self.method, self.actor, id, padded(self.text, self.length), *self.labels())

    def apply(self, model: Model, event: Event) -> None:
        id = event.call.args[1]
        named = model.under(self.actor, id)
        live = [r for r in named if r.is_live and not event.call.refused]
        record = next((r for r in reversed(live) if r.author == self.actor), None)
        record = record or next(iter(live), None)
        for other in named if event.call.may_have_acted else ():
            is_plain = other is record and other.author == self.actor and len(other.ids) == 1
            other.is_owed &= is_plain and bool(self.text) and not self.length
        if record and not self.text:
            return
        if record is None:
            # Refused, or of a deleted or foreign id, which a store may take for a new record.
            record = Record(self.actor, (id,), is_owed=False)
            record.visibility = named[-1].visibility if named else "private"
            version = model.add(record, self.text, event)
        else:
            # A colleague's update may be ignored, or filed as the colleague's own record.
            version = model.add_version(record, self.text, event)
            version.is_sure = record.author == self.actor and len(record.ids) == 1
        for labels in self.labels():
            record.metadata = record.metadata | labels

    def describe(self) -> str:
        text = f"a new text{in_words(self.text, self.length)}" if self.text else "an empty text"
        text = f"the text of record {self.same_as}" if self.same_as else text
        labels = "".join(f" and the metadata {quote(str(m), 90)[1:-1]}" for m in self.labels())
        return (
            f"{who(self.actor)} calls {self.method}() on record {self.record}, with {text}{labels}"
        )

    def simpler(self) -> Simpler:
        if self.text:
            yield Write(self.actor, _SPARE_NUMBER, self.text, self.same_as, worker=self.worker)
        yield Update(self.actor, self.record, self.text, 0, self.same_as, worker=self.worker)


@register
@dataclass(frozen=True, kw_only=True)
class UpdateWithMetadata(Update):
    method, subject = "update_with_metadata", "The caller's metadata, in an update"

    metadata: dict[str, str]

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record(cls.suits)
        actor, text = world.handler(record), world.text()
        if actor.tenant == record.author.tenant:
            record.text = text
        return cls(actor, record.number, text, metadata=draw_metadata(world, actor, record))

    def labels(self) -> tuple[dict[str, str], ...]:
        return (self.metadata,)

    def simpler(self) -> Simpler:
        yield from super().simpler()
        yield from (replace(self, metadata=less) for less in lesser(self.metadata))
