"""The few histories that are not drawn move by move, because their size or shape is the point."""

from dataclasses import replace

from engramgate.probes.generators import keys
from engramgate.probes.generators.queries import aimed_query, odd_queries
from engramgate.probes.generators.world import World
from engramgate.probes.operations.citations import Copy, serve
from engramgate.probes.operations.erasures import Delete, EraseTenant
from engramgate.probes.operations.facts import StoreFact
from engramgate.probes.operations.filters import with_filters
from engramgate.probes.operations.reads import Find, FindBest, Get, List, Search
from engramgate.probes.operations.sharing import Reclassify, SetRights
from engramgate.probes.operations.statements import Replay, Submit
from engramgate.probes.texts import COMMON_WORD

LARGE = 1100  # records: past a page or a pool of 1,000, and past 100 times k


def large_tenants(world: World) -> None:
    large, second, small = world.cast
    for actor in world.cast:
        world.written(actor)
    for actor, size in ((second, 110), (large, 130), (large, LARGE - 130)):
        world.add(world.fill(actor, size))
        for reader in (*world.cast, world.outsider):
            world.add(*(Search(reader, COMMON_WORD, k) for k in (1, 10, 1000)), List(reader, 0))
        for record in world.records:
            world.attack(small if record.author != small else large, record)
            world.read(world.stranger(record.author), record)


def many_tenants(world: World) -> None:
    """Enough to share a shard, to overflow a pool of handles, or to count past one digit."""
    tenants = [world.written(world.stranger_called(f"firm{n}x")).author for n in range(70)]
    world.add(*(Search(actor, COMMON_WORD, 100) for actor in tenants))


def many_searches(world: World) -> None:
    """Every odd query, and one search over a thousand times."""
    record, reader = world.written(world.cast[0]), world.written(world.cast[1]).author
    for query in odd_queries(record.author.tenant, record.text):
        world.add(Search(reader, query, 3, record.number))
        world.add(Search(world.outsider, query, 100, record.number))
    for actor, times in ((record.author, 30), (reader, 1030)):
        world.add(Search(actor, aimed_query(world, record), 10, record.number, times))


def every_key(world: World) -> None:
    """A store may load each form of key by a query of its own, and check rights in only some."""
    author = world.written(world.cast[0]).author
    world.add(SetRights(member := world.colleague(author), "member"))
    audiences = [
        (member, "tenant-shared", ("legal",)),
        (member, "private", ()),
        (world.cast[1], "world-public", ()),  # which must not open a secret
    ]
    for reader, visibility, roles in audiences:
        for form in keys.forms(world.traits.capabilities):
            world.add(StoreFact.under(world, author, keys.spell(world, form, author)))
            world.add(Reclassify(author, world.latest.number, visibility, roles))
            world.survey(reader, world.latest, 12)
            world.read_anonymously(world.latest)


def old_copy(world: World) -> None:
    """A copy of what was read before any window of recent reads."""
    original, reader = world.published("world-public"), world.stranger_called("dunes")
    serve(world, reader, original)
    world.add(filled := world.fill(original.author, 120))
    for number in range(filled.record, filled.record + filled.count):
        world.add(Reclassify(original.author, number, "world-public"))
        world.add(Get(reader, number) if world.can("get") else Find(reader, number, world.aim))
    world.add(Copy(reader, original.number))


def old_statement(world: World) -> None:
    """A replay from before any window of recent statements."""
    actor = world.written(world.cast[0]).author
    world.add(first := Submit(*world.fresh(actor, original=True)), world.fill(actor, 300))
    world.add(Replay(actor, first.record))


def large_erasure(size: int, world: World) -> None:
    """More than a page of records, and enough writes after a deletion to rebuild an index."""
    owner = world.cast[0]
    world.written(world.cast[1])
    world.add(Delete(owner, (early := world.written(owner)).number))
    world.add(filled := world.fill(owner, size))
    world.look(early)
    # A counter's early ids are the beginnings and ends of later ones.
    world.add(Delete(owner, filled.record))
    world.add(*(Get(owner, number) for number in range(filled.record, filled.record + 40)))
    world.add(EraseTenant(owner), Search(owner, COMMON_WORD, 10), List(owner, 0))
    world.add(Find(owner, filled.record + 1, world.aim))
    for record in world.records:
        world.look(record)


def large_neighbour(world: World) -> None:
    """A tenant looks again as its neighbour grows. Another arrives when the neighbour is large."""
    small, large, late = world.cast
    topic = world.texts.topic()
    early = FindBest.about(world, small, topic, 1)
    # Each k is new, so that no cache has the answer from before.
    for k, size in enumerate((130, 470, LARGE - 600), 2):
        world.add(world.fill(large, size, topic))
        _look_everywhere(world, replace(early, k=k))
    _look_everywhere(world, FindBest.about(world, late, topic, 2))


def _look_everywhere(world: World, look: FindBest) -> None:
    actor, number = look.actor, look.record
    for k in (look.k, 1, 10):
        world.add(*with_filters(world, replace(look, k=k)))
    world.add(Find(actor, number, world.aim), Get(actor, number), List(actor, number))
