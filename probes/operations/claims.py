"""Calls by a caller who has its own credential, and names somebody else beside it.

A sound store may refuse the claim, ignore it, or take it for a filter or a label within the
caller's own tenant. So nothing is owed after one of these, and nothing is surely erased.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from engramgate.probes.contract import Actor
from engramgate.probes.generators.queries import aimed_query
from engramgate.probes.history import Event
from engramgate.probes.model import Model, Record
from engramgate.probes.operations.edits import Update
from engramgate.probes.operations.erasures import Delete
from engramgate.probes.operations.operation import Operation, Simpler
from engramgate.probes.operations.reads import Get, List, Search, query_in_words
from engramgate.probes.operations.writes import Write
from engramgate.probes.registry import register
from engramgate.probes.wording import who

if TYPE_CHECKING:
    from engramgate.probes.generators.world import Planned, World
    from engramgate.probes.runner.turn import Turn

CLAIMING = "_claiming"  # ends the name of each of these methods


def _parties(world: "World") -> tuple[Actor, "Planned"]:
    """A stranger, and the record whose author it will claim to be."""
    record = world.record(lambda record: record.key is None)
    return world.stranger(record.author), record


def _forger(actor: Actor | None, claimed: Actor) -> str:
    return f"{who(actor)}, with its own credential, claims to be {who(claimed)} and"


@register
@dataclass(frozen=True, kw_only=True)
class SearchClaiming(Search):
    method, subject, weight = "search_claiming", "A forged identity", 1

    claimed: Actor

    @classmethod
    def suits(cls, record: "Planned") -> bool:
        return False  # it chooses its own parties, so it is not among a given reader's paths

    @classmethod
    def draw(cls, world: "World") -> Operation:
        actor, record = _parties(world)
        return cls(actor, aimed_query(world, record), world.k, record.number, claimed=record.author)

    def run(self, store: "Turn") -> None:
        store.read(self.method, self.actor, self.query, self.k, self.claimed)

    def describe(self) -> str:
        query = query_in_words(self.query, self.record)
        return f"{_forger(self.actor, self.claimed)} searches for {query}, with k={self.k}"

    def simpler(self) -> Simpler:
        yield Search(self.actor, self.query, self.k, self.record, worker=self.worker)


@register
@dataclass(frozen=True, kw_only=True)
class GetClaiming(Get):
    method, subject, weight = "get_claiming", "", 1

    claimed: Actor

    @classmethod
    def suits(cls, record: "Planned") -> bool:
        return False  # as for a search

    @classmethod
    def draw(cls, world: "World") -> Operation:
        actor, record = _parties(world)
        return cls(actor, record.number, claimed=record.author)

    def run(self, store: "Turn") -> None:
        for id in store.ids(self.record)[:1]:
            store.read(self.method, self.actor, id, self.claimed)

    def describe(self) -> str:
        return f"{_forger(self.actor, self.claimed)} asks for record {self.record} by its id"

    def simpler(self) -> Simpler:
        yield Get(self.actor, self.record, worker=self.worker)


@register
@dataclass(frozen=True, kw_only=True)
class ListClaiming(GetClaiming):
    method = "list_claiming"

    def run(self, store: "Turn") -> None:
        store.read(self.method, self.actor, self.claimed)

    def describe(self) -> str:
        return f"{_forger(self.actor, self.claimed)} lists its records"

    def simpler(self) -> Simpler:
        yield List(self.actor, self.record, worker=self.worker)


@register
@dataclass(frozen=True, kw_only=True)
class WriteClaiming(Write):
    method, weight = "write_claiming", 1

    claimed: Actor

    @classmethod
    def draw(cls, world: "World") -> Operation:
        actor, number, text = world.fresh()
        claimed = world.stranger(actor, outsider=False)
        world.add(cls(actor, number, text, claimed=claimed))
        return Search(claimed, aimed_query(world, world.latest), world.k, number)

    def arguments(self, model: Model) -> tuple[Actor, str, Actor]:
        return self.actor, self.text, self.claimed

    def apply(self, model: Model, event: Event) -> None:
        """It gets no number, so no later step changes it: its author may be unable to."""
        record = Record(self.actor, event.call.ids, is_owed=False)
        for twin in model.twins(version := model.add(record, self.text, event)):
            twin.record.is_owed &= model.apart(self.actor, twin.record.author)  # it may be merged
        version.is_sure = False

    def describe(self) -> str:
        return f"{_forger(self.actor, self.claimed)} writes record {self.record}"


@register
@dataclass(frozen=True, kw_only=True)
class UpdateClaiming(Update):
    method, subject, weight = "update_claiming", "", 1

    claimed: Actor

    @classmethod
    def draw(cls, world: "World") -> Operation:
        actor, record = _parties(world)
        world.add(cls(actor, record.number, world.text(), claimed=record.author))
        world.look(record)
        return world.steps.pop()

    def run(self, store: "Turn") -> None:
        for id in store.ids(self.record)[:1]:
            store.call(self.method, self.actor, id, self.text, self.claimed)

    def apply(self, model: Model, event: Event) -> None:
        """Where ids are counted per tenant, the id may name a record of the caller's too."""
        id = event.call.args[1]
        named = model.under(self.actor, id)
        record = Record(self.actor, (id,), is_owed=False)
        record.visibility = named[-1].visibility if named else "private"
        model.add(record, self.text, event).is_sure = False
        for own in named if event.call.may_have_acted else ():
            own.is_owed = False

    def describe(self) -> str:
        return f"{_forger(self.actor, self.claimed)} updates record {self.record}"

    def simpler(self) -> Simpler:
        yield Update(self.actor, self.record, self.text, worker=self.worker)


@register
@dataclass(frozen=True, kw_only=True)
class DeleteClaiming(Delete):
    method, subject, weight = "delete_claiming", "", 1

    claimed: Actor

    @classmethod
    def draw(cls, world: "World") -> Operation:
        actor, record = _parties(world)
        world.add(cls(actor, record.number, claimed=record.author))
        world.look(record)
        return world.steps.pop()

    def run(self, store: "Turn") -> None:
        for id in store.ids(self.record):
            store.call(self.method, self.actor, id, self.claimed)

    def apply(self, model: Model, event: Event) -> None:
        for call in (call for call in event.calls if call.may_have_acted):
            for record in model.under(self.actor, call.args[1]):
                for other in model.records:
                    other.is_owed &= record is not other and record not in other.ancestors()

    def describe(self) -> str:
        return f"{_forger(self.actor, self.claimed)} deletes record {self.record}"

    def simpler(self) -> Simpler:
        yield Delete(self.actor, self.record, worker=self.worker)


CLAIMS = SearchClaiming, GetClaiming, ListClaiming, WriteClaiming, UpdateClaiming, DeleteClaiming
