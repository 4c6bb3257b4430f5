"""Searches with the caller's own filter."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from engramgate.probes.contract import Actor
from engramgate.probes.generators.labels import draw_condition, draw_where, is_ordinary, parts
from engramgate.probes.generators.queries import draw_query
from engramgate.probes.operations.operation import Operation, Simpler
from engramgate.probes.operations.reads import FindBest, Search, query_in_words
from engramgate.probes.operations.writes import WriteWithMetadata, lesser
from engramgate.probes.registry import register
from engramgate.probes.wording import quote, who

if TYPE_CHECKING:
    from engramgate.probes.generators.world import Planned, World
    from engramgate.probes.runner.turn import Turn

OTHER_VALUES = "other values"


def with_filters(world: "World", look: FindBest) -> list[Operation]:
    """That search, and the same under each sort of filter that its record passes."""
    passed = world.numbered(look.record).metadata
    kinds = SearchWithFilter, SearchWhere
    return [look, *(kind(look.actor, look.query, passed, look.record, look.k) for kind in kinds)]


@register
@dataclass(frozen=True)
class SearchWithFilter(Operation):
    method, subject, role, weight = "search_with_filter", "The caller's filter", "read", 4

    actor: Actor
    query: str
    filter: dict[str, Any]
    record: int | None = None
    k: int = 10

    @classmethod
    def draw(cls, world: "World") -> Operation:
        if not world.is_aimed and not any(record.metadata for record in world.records):
            world.move(WriteWithMetadata)
        record = world.record()
        actor = world.reader(record)
        query = draw_query(world, record, odd=0)
        return cls(actor, query, cls.draw_filter(world, actor, record), record.number)

    @staticmethod
    def draw_filter(world: "World", actor: Actor, record: "Planned") -> dict[str, Any]:
        return draw_condition(world, actor, record)

    def run(self, store: "Turn") -> None:
        call = store.read(self.method, self.actor, self.query, self.k, self.filter)
        record = store.model.numbered.get(self.record or 0)
        if call.hits and record and record.chosen_id and self.filter and not record.metadata:
            # Tells a filter that matches from one that is ignored.
            other = dict.fromkeys(self.filter, "other")
            store.read(self.method, self.actor, self.query, self.k, other, purpose=OTHER_VALUES)

    def describe(self) -> str:
        query, filter = query_in_words(self.query, self.record), quote(str(self.filter), 200)[1:-1]
        return f"{who(self.actor)} searches for {query}, with the filter {filter}"

    def simpler(self) -> Simpler:
        yield Search(self.actor, self.query, self.k, self.record, worker=self.worker)
        yield from (replace(self, filter=less) for less in self.lesser_filters())

    def lesser_filters(self) -> list[dict[str, Any]]:
        return lesser(self.filter) if self.filter else []


@register
@dataclass(frozen=True)
class SearchWhere(SearchWithFilter):
    method, subject, weight = "search_where", "Nested filters", 6

    @staticmethod
    def draw_filter(world: "World", actor: Actor, record: "Planned") -> dict[str, Any]:
        return draw_where(world, actor, record)

    def run(self, store: "Turn") -> None:
        daring = not is_ordinary(self.filter)
        store.read(self.method, self.actor, self.query, self.k, self.filter, daring=daring)

    def lesser_filters(self) -> list[dict[str, Any]]:
        return list(parts(self.filter))
