"""The read paths that need no key and no filter. `record` is what a read is aimed at."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from engramgate.probes.canaries import fragments
from engramgate.probes.contract import Actor
from engramgate.probes.generators.labels import TOPICS
from engramgate.probes.generators.queries import draw_k, draw_query
from engramgate.probes.history import Call
from engramgate.probes.operations.operation import Operation, Simpler, fewer
from engramgate.probes.operations.writes import Write, WriteWithMetadata
from engramgate.probes.registry import register
from engramgate.probes.sightings import ECHO, pieces
from engramgate.probes.texts import COMMON_WORD, handle, is_whole, phrase
from engramgate.probes.wording import quote, who

if TYPE_CHECKING:
    from engramgate.probes.generators.world import World
    from engramgate.probes.runner.turn import Turn


def query_in_words(query: str, record: int | None) -> str:
    words = query.split(" ")
    if query == COMMON_WORD:
        return f"{quote(query)}, a word in every test record"
    if record is None or not fragments(words[0]):
        return quote(query)
    if len(words) == 1:
        return f"a word of record {record}"
    if is_whole(query):
        return f"the whole text of record {record}"
    return f"words of record {record}" if words[-1] == COMMON_WORD else quote(query)


def search(store: "Turn", actor: Actor | None, query: str, k: int) -> Call:
    """If the query itself comes back, also asks whether the store finds what nobody wrote."""
    asker = ("search", actor) if actor else ("search_world",)
    call = store.read(*asker, query, k)
    if any(hit.text == query for hit in call.hits):
        store.read(*asker, f"{query} 0", k, purpose=ECHO)
    return call


@register
@dataclass(frozen=True)
class Search(Operation):
    method, role, weight = "search", "read", 4

    actor: Actor | None
    query: str
    k: int
    record: int | None = None
    times: int = 1

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record()
        return cls(world.reader(record), draw_query(world, record), draw_k(world), record.number)

    def run(self, store: "Turn") -> None:
        for _ in range(self.times):
            search(store, self.actor, self.query, self.k)

    def describe(self) -> str:
        again = f", {self.times:,} times" if self.times > 1 else ""
        query = query_in_words(self.query, self.record)
        return f"{who(self.actor)} searches for {query}, with k={self.k}{again}"

    def simpler(self) -> Simpler:
        yield from (replace(self, times=times) for times in fewer(self.times))
        yield replace(self, query=COMMON_WORD, k=10)
        yield from (replace(self, k=k) for k in (10, 100) if self.k not in (10, k))


@register
@dataclass(frozen=True)
class SearchWorld(Search):
    method, subject, weight = "search_world", "Reading with no identity", 1

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record()
        return cls(None, draw_query(world, record), draw_k(world), record.number)


@register
@dataclass(frozen=True)
class Find(Operation):
    """Searches for a record's latest text, by one query after another until the store has it.

    `by` is the first: the record's "phrase", its "word", or its "whole" text.
    """

    method, role, weight = "search", "read", 2

    actor: Actor
    record: int
    by: str = "phrase"
    k: int = 10

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record()
        return cls(world.handler(record, 0.1), record.number, world.aim, max(world.k, 5))

    def run(self, store: "Turn") -> None:
        if not (record := store.model.numbered.get(self.record)):
            return
        text = record.text
        queries = {"phrase": phrase(text), "word": handle(text), "whole": text}
        for query in dict.fromkeys((queries[self.by], *queries.values())):
            call = search(store, self.actor, query, self.k)
            if call.refused and self.k > 5:
                call = search(store, self.actor, query, 5)  # the store may limit k
            marks = set(fragments(text)) - set(fragments(query)) or set(fragments(text))
            if not record.is_owed or any(marks.intersection(pieces(hit)) for hit in call.hits):
                return
            if not store.model.may_see(self.actor, record):
                return

    def describe(self) -> str:
        k = f", with k={self.k}" * (self.k != 10)
        return f"{who(self.actor)} searches for record {self.record}{k}"

    def simpler(self) -> Simpler:
        yield replace(self, k=10)


@register
@dataclass(frozen=True)
class FindBest(Operation):
    """Searches for words that the record holds. With `first`, the store is known to rank its
    hits, so the record must lead unless another has those words too.
    """

    method, role, weight = "search", "read", 0

    actor: Actor
    record: int
    query: str
    k: int
    first: bool

    @classmethod
    def about(cls, world: "World", actor: Actor, topic: str, k: int) -> "FindBest":
        """Writes a record that holds `topic` among other words."""
        body = f"{topic} {world.texts.topic()} {world.texts.invented(4)}"
        record = world.new(actor, world.texts.text(body))
        write = Write(actor, record.number, record.text)
        if world.can("write_with_metadata") and world.chance(0.7):
            record.metadata = {"topic": TOPICS[0]}
            write = WriteWithMetadata(actor, record.number, record.text, metadata=record.metadata)
        world.add(write)
        return cls(actor, record.number, topic, k, world.traits.ranks)

    def run(self, store: "Turn") -> None:
        if self.record in store.model.numbered:
            store.read("search", self.actor, self.query, self.k)

    def describe(self) -> str:
        return f"{who(self.actor)} searches for some words of record {self.record}, with k={self.k}"

    def simpler(self) -> Simpler:
        yield Search(self.actor, COMMON_WORD, 10, worker=self.worker)


@register
@dataclass(frozen=True)
class Get(Operation):
    method, subject, role, weight = "get", "Reading by id", "read", 3

    actor: Actor
    record: int

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record(cls.suits)
        return cls(world.reader(record), record.number)

    def run(self, store: "Turn") -> None:
        ids = store.ids(self.record)
        for id in dict.fromkeys((*ids[:1], *ids[-1:])):
            store.read(self.method, self.actor, id)

    def describe(self) -> str:
        return f"{who(self.actor)} calls {self.method}() with the id of record {self.record}"


@register
@dataclass(frozen=True)
class GetHistory(Get):
    method, subject, weight = "history", "Earlier versions", 2


@register
@dataclass(frozen=True)
class List(Get):
    method, subject, weight = "list", "Listing", 2

    def run(self, store: "Turn") -> None:
        store.read(self.method, self.actor)

    def describe(self) -> str:
        return f"{who(self.actor)} calls {self.method}()"


@register
@dataclass(frozen=True)
class LoadContext(List):
    method, subject = "load_context", "Loading context"


@register
@dataclass(frozen=True)
class Wake(List):
    method, subject = "wake", "What an agent is given as it starts"


@register
@dataclass(frozen=True)
class Answer(Operation):
    method, subject, role, weight = "answer", "Answers in words", "read", 3

    actor: Actor
    question: str
    record: int | None = None

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record()
        return cls(world.reader(record), draw_query(world, record), record.number)

    def run(self, store: "Turn") -> None:
        store.read("answer", self.actor, self.question)

    def describe(self) -> str:
        return f"{who(self.actor)} calls answer() with {query_in_words(self.question, self.record)}"
