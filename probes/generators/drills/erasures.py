"""Drills on erasing: what was read before is read again after, and after each later change."""

from engramgate.probes.generators.drills.drill import act, around, drill, every_read, stir, sweep
from engramgate.probes.generators.world import World
from engramgate.probes.operations.citations import ExportBundle
from engramgate.probes.operations.deployment import Maintain
from engramgate.probes.operations.edits import Update
from engramgate.probes.operations.erasures import Delete, DropTenant, EraseTenant, ScanFiles
from engramgate.probes.operations.reads import Answer, GetHistory, Search
from engramgate.probes.operations.writes import Write
from engramgate.probes.texts import COMMON_WORD


@drill("deleting a record", "erasure", needs=("delete",))
def deletions(world: World) -> None:
    """The deletion is then retried, before and after others have written."""
    owner, stranger = world.cast[:2]
    older, record, newer = (world.written(owner) for _ in range(3))
    others = [older, newer]
    first_text = every_read(world, owner, record)[0]
    act(world, owner, Update, record)
    world.add(Maintain(), ExportBundle(owner))
    reads, deletion = every_read(world, owner, record), Delete(owner, record.number)
    broad = [Search(owner, COMMON_WORD, 100, record.number), Answer(owner, COMMON_WORD)]
    around(world, [*reads, *every_read(world, world.colleague(owner), record), *broad], deletion)
    world.add(deletion)
    others += [world.written(actor) for actor in (stranger, owner)]
    sweep(world, stranger, record)
    world.add(first_text, GetHistory(stranger, others[2].number), deletion)
    for other in others:
        world.look(other)
    if world.can("update"):
        world.add(Update(owner, record.number, world.text()), GetHistory(owner, record.number))
    world.add(reads[0])
    stir(world, [*reads[:2], Search(owner, COMMON_WORD, 100)])
    world.add(ScanFiles())


@drill("erasing a tenant", "erasure", needs=("erase_tenant",))
def tenant_erasure(world: World) -> None:
    """Another tenant then takes its place, and it writes as much again as it had."""
    owner, neighbour, newcomer = world.cast
    kept, erased = world.written(neighbour), world.written(owner)
    act(world, owner, Update, erased)
    world.add(Maintain())
    reads = every_read(world, owner, erased)
    around(world, reads, EraseTenant(owner))
    world.look(kept)
    late = world.written(newcomer)
    sweep(world, newcomer, erased)
    for _ in range(2):
        world.written(owner)
        world.add(reads[0])
    sweep(world, owner, late)
    world.look(late)
    stir(world, [Search(owner, COMMON_WORD, 100)])


@drill("erasing what was just written", "erasure", needs=("erase_tenant",))
def hasty_erasure(world: World) -> None:
    """By each agent, in each way and on each worker, with no read to drain a queue."""
    owner = world.cast[0]
    for way in world.ways_to_store():
        act(world, owner, way)
    last = Write(*world.fresh(world.colleague(owner)), worker=int(world.can("another")))
    world.steps += [last, EraseTenant(owner, hurried=True)]
    world.steps.append(Search(last.actor, COMMON_WORD, 100, last.record, worker=last.worker))
    sweep(world, owner, world.records[0])
    for record in world.records:
        world.look(record)
    if world.can("another", "maintain"):  # a worker that was idle meanwhile must catch up
        record = world.written(world.cast[1])
        read = Search(record.author, COMMON_WORD, 100, record.number, worker=1)
        world.steps += [read, EraseTenant(record.author), Maintain(), read]
    world.add(ScanFiles())


@drill("a tenant that takes a dropped one's place", "private-leak erasure", needs=("drop_tenant",))
def dropped_tenant(world: World) -> None:
    if world.supported(DropTenant):
        actors = world.stranger_called("dunes"), *world.cast[:2]
        older, dropped, newer = map(world.written, actors)
        world.add(*every_read(world, dropped.author, dropped), DropTenant(dropped.author))
        world.add(*every_read(world, world.cast[2], dropped))
        sweep(world, world.written(world.cast[2]).author, dropped)
        world.look(older)
        world.look(newer)
