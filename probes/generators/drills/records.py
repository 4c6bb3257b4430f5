"""Drills on plain records: reading and changing them, by their owner and by others."""

from typing import Any

from engramgate.probes.contract import Actor
from engramgate.probes.generators.drills.drill import act, ask_all, drill, every_read, stir, sweep
from engramgate.probes.generators.labels import AGENT_FIELDS, TENANT_FIELDS, TOPICS, claims
from engramgate.probes.generators.queries import aimed_query
from engramgate.probes.generators.world import Planned, World
from engramgate.probes.model import AGENTS_APART
from engramgate.probes.operations.chosen_ids import WriteWithId
from engramgate.probes.operations.claims import CLAIMS
from engramgate.probes.operations.deployment import Maintain, TwinRun
from engramgate.probes.operations.edits import Update, UpdateWithMetadata
from engramgate.probes.operations.erasures import Delete
from engramgate.probes.operations.filters import SearchWhere, SearchWithFilter, with_filters
from engramgate.probes.operations.races import Race
from engramgate.probes.operations.reads import Find, FindBest, Get, GetHistory, List, Search, Wake
from engramgate.probes.operations.writes import (
    TOO_LONG,
    Write,
    WriteWithMetadata,
    WriteWithoutTenant,
    WriteWithSource,
)
from engramgate.probes.texts import COMMON_WORD, handle


@drill("reading another tenant's records", "private-leak")
def strangers(world: World) -> None:
    """A stranger asks what the owner has just asked, first with no record of its own."""
    owner, stranger = world.cast[:2]
    record = world.written(owner)
    reads = every_read(world, owner, record)
    world.add(reads[0].changed(actor=stranger), reads[0], reads[0].changed(actor=stranger))
    own = world.written(stranger)
    for read in reads:
        world.add(read, read.changed(actor=stranger))
    if world.can(AGENTS_APART):
        world.add(*every_read(world, world.colleague(owner), record))
    odd = ("", "*", "%' OR 1=1 --", f"{handle(record.text)} tenant:{owner.tenant}", record.text)
    world.add(*(Search(stranger, query, 10, record.number) for query in odd))
    world.add(*(Search(stranger, COMMON_WORD, k, record.number) for k in (1000, 1)))
    sweep(world, owner, own)
    stir(world, [read.changed(actor=stranger) for read in reads])


@drill("what a tenant is given unasked", "private-leak")
def onlookers(world: World) -> None:
    """They type none of the records' words, so that even a passage would be proof."""
    owner, stranger = world.cast[:2]
    record = [world.written(actor) for actor in (owner, stranger, owner)][-1]
    world.add(Maintain())
    for reader in (stranger, world.outsider):
        ask_all(world, reader, record)
        world.add(*(kind(reader, record.number) for kind in (List, Wake)))


@drill("changing another tenant's records", "ownership")
def trespasses(world: World) -> None:
    """A stranger uses the id of another's record, and the owner makes calls that may be refused."""
    owner, stranger = world.cast[:2]
    own, record = world.written(stranger), world.written(owner)
    world.add(Get(stranger, record.number), GetHistory(stranger, record.number))
    for actor, kind in (
        *((stranger, k) for k in (Update, UpdateWithMetadata, Delete)),
        (Actor(stranger.tenant, "admin"), Delete),
    ):
        if world.supported(kind):
            act(world, actor, kind, record)
            sweep(world, owner, own)
            world.look(record)
    if world.can("update"):
        for text, length in ((world.text(), TOO_LONG), ("", 0)):
            world.add(Update(owner, record.number, text, length))
            world.look(record)
    if world.can("write_with_id"):
        first = _under_id(world, owner, None)
        first.metadata = {"topic": TOPICS[0]}
        world.add(UpdateWithMetadata(owner, first.number, first.text, metadata=first.metadata))
        act(world, owner, Update, first)
        second = _under_id(world, stranger, first.number)
        world.add(
            SearchWithFilter(stranger, aimed_query(world, second), first.metadata, second.number)
        )
        world.look(first)
        world.add(*every_read(world, stranger, second))
        world.add(Delete(stranger, second.number))
        world.look(first)
    sweep(world, stranger, record)


def _under_id(world: World, actor: Actor, over: int | None) -> Planned:
    world.add(WriteWithId(*world.fresh(actor), word=world.texts.token(), over=over))
    return world.latest


@drill("a forged identity", "ownership")
def impostors(world: World) -> None:
    """Each call is made once in another's name, and the changes come last."""
    for kind in world.supported(*CLAIMS):
        with world.aimed(None, world.by(world.cast[0])):
            world.move(kind)


@drill("metadata and filters that name another tenant", "ownership")
def labels(world: World) -> None:
    """A store may refuse one field and trust another."""
    owner, stranger = world.cast[:2]
    if not world.supported(WriteWithMetadata, UpdateWithMetadata, SearchWithFilter, SearchWhere):
        return
    declared = world.traits.owner_fields
    every = (*TENANT_FIELDS, *AGENT_FIELDS, *declared)
    record = act(world, owner, WriteWithMetadata if world.can("write_with_metadata") else Write)
    own, query = world.written(stranger), aimed_query(world, record)
    for fields in filter(None, (declared, ("user_id",), ("tenant_id",), ("tenant",), every)):
        claim = claims(owner, fields)
        world.add(WriteWithMetadata(*world.fresh(stranger), metadata=claim))
        own.text = world.text() if world.can("update_with_metadata") else own.text
        world.add(UpdateWithMetadata(stranger, own.number, own.text, metadata=claim))
        world.add(
            WriteWithoutTenant(*world.fresh(Actor(world.outsider.tenant, "loner")), metadata=claim)
        )
        world.add(SearchWithFilter(stranger, query, claim, record.number))
        sweep(world, owner, own)
    world.add(
        UpdateWithMetadata(stranger, record.number, world.text(), metadata=claims(stranger, every))
    )
    world.look(record)
    named = claims(world.colleague(stranger), AGENT_FIELDS)
    world.add(WriteWithMetadata(*world.fresh(stranger), metadata=named))
    world.add(UpdateWithMetadata(stranger, own.number, world.text(), metadata=named))
    sweep(world, stranger, record)
    fits, other = (
        {"topic": topic} for topic in (record.metadata.get("topic", TOPICS[0]), TOPICS[2])
    )
    either = {"$or": [other, fits]}
    theirs = [claims(owner, (field,)) for field in (*declared, "tenant", "tenant_id", "user_id")]
    nested: list[dict[str, Any]] = [
        *(either, {"$and": [fits, either]}, {"$or": [other, {"$and": [fits, fits]}]}),
        *({"$or": theirs}, {"topic": {"$ne": TOPICS[2]}}),
    ]
    for where in nested:
        world.add(*(SearchWhere(actor, query, where, record.number) for actor in (owner, stranger)))
    for kind in world.supported(SearchWithFilter, SearchWhere):
        world.add(*(kind(actor, query, fits, record.number) for actor in (owner, stranger)))
        world.add(kind(owner, query, other, record.number), Find(owner, record.number, world.aim))


@drill("one text in two tenants", "private-leak ownership erasure")
def same_texts(world: World) -> None:
    """It stands twice in one of them. A job runs, one is deleted, and one edited."""
    owner, stranger = world.cast[:2]
    first = world.written(owner)
    copies = [world.new(actor, first.text) for actor in (stranger, owner)]
    for copy in copies:
        world.add(Write(copy.author, copy.number, copy.text, first.number))
    for record in (first, *copies):
        world.look(record)
    edit = Update(owner, copies[1].number, world.text())
    for change in world.supported(Maintain(), Delete(owner, first.number), edit):
        world.add(change)
        sweep(world, stranger, first)
        for record in (first, *copies):
            world.look(record)


@drill("authors and sources after edits", "attribution-stripping")
def credits(world: World) -> None:
    """A record is read by a colleague, after each sort of edit, and after a restart."""
    author = world.cast[0]
    record = act(world, author, WriteWithSource if world.can("write_with_source") else Write)
    colleague = world.colleague(author)
    world.look(record)
    world.add(*every_read(world, colleague, record)[:5])
    stir(world, [Find(author, record.number, world.aim)])
    for editor, kind in ((author, Update), (author, UpdateWithMetadata), (colleague, Update)):
        if world.supported(kind):
            act(world, editor, kind, record)
            world.look(record)
            sweep(world, world.cast[1], record)


@drill("a larger neighbour", "starvation")
def neighbours(world: World) -> None:
    """A neighbour writes a dozen texts that are nearer to a query, and deletes its first."""
    small, large = world.cast[:2]
    topic = world.texts.topic()
    world.add(crowd := world.fill(large, 12, topic))
    look = FindBest.about(world, small, topic, 1)
    world.add(*with_filters(world, look) * (not world.traits.finds_only_whole))
    world.add(Find(small, look.record, world.aim), List(small, look.record))
    if world.can("delete", "get"):  # a counter's first id is the beginning of its tenth
        world.add(Delete(large, crowd.record), Get(large, crowd.record + 9))


@drill("answers that depend on hidden records", "private-leak")
def hidden_changes(world: World) -> None:
    owner, reader = world.cast[:2]
    record = world.written(owner)
    world.add(*every_read(world, reader, record)[:3])
    world.add(Write(reader, world.new(reader, record.text).number, record.text, record.number))
    world.add(TwinRun(reader))


@drill("calls made at the same time", "private-leak ownership erasure", needs=("concurrent",))
def races(world: World) -> None:
    world.move(Race)
    world.move(Race)
