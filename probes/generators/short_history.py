"""The commonest history: a few moves in a small world, and then reads of what they touched."""

from collections.abc import Sequence
from dataclasses import replace

from engramgate.probes.contract import Actor
from engramgate.probes.generators import names
from engramgate.probes.generators.queries import aimed_query
from engramgate.probes.generators.world import Kind, Planned, World
from engramgate.probes.history import actors_in
from engramgate.probes.operations.citations import Lineage, Origins
from engramgate.probes.operations.deployment import STIRS, TwinRun
from engramgate.probes.operations.filters import SearchWithFilter
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.reads import Answer, List, Search
from engramgate.probes.operations.writes import Write
from engramgate.probes.texts import COMMON_WORD

_LENGTHS = (0, 1, 2, 3, 4, 4, 6, 6, 8, 12)  # moves, each of which may bring sequels
_PATHS = (9, 4, 2, 1, 0, 0)  # on which each record is read at the end, the latest first
_MOST_TOUCHED = 4  # records among those. The rest are bystanders.
_MOST_REPEATED = 24  # reads


def short_history(favoured: Sequence[Kind], world: World) -> None:
    """Each of the probe's favoured operations takes its turn to lead a history."""
    lead: Kind = world.deal([kind for kind in favoured if kind.weight] or [Write])
    swarm = _swarm(world, lead, favoured)
    _vary_cast(world)
    reading = world.pick([0, 0.15, 0.4])  # a read drains queues and heals caches
    if lead.role != "audit" and world.chance(0.75):
        _open_with(world, lead)
    for _ in range(world.pick(_LENGTHS)):
        if world.steps and world.chance(0.1):
            _repeat(world, "change")
        elif not (world.records and world.chance(reading)):
            world.play(world.weighted(swarm))
        elif world.chance(0.3):
            _repeat(world, "read")
        else:
            record = world.record()
            world.read(world.reader(record), record)
    world.record()  # there is at least one
    # What a store has half forgotten may come back with a restart or a job.
    stirs = world.supported(*STIRS)
    for _ in range(world.pick([0, 0, 0, 1, 1, 2]) if stirs else 0):
        world.move(world.pick(stirs))
    audit = _audit(world, lead, favoured)
    if audit is not TwinRun:  # which makes its own reads
        _closing_reads(world, [kind for kind in favoured if kind.role == "read" and kind.weight])
    if audit:
        world.move(audit)


def _open_with(world: World, lead: Kind) -> None:
    """Over a run, every other move comes just before the lead, on the same record."""
    moves = [kind for kind in world.available("write", "change") if kind.weight >= 1]
    world.move(world.deal(moves, f"before {lead.__name__}"))
    with world.staying():
        world.move(lead)
    world.follow(lead)


def _swarm(world: World, lead: Kind, favoured: Sequence[Kind]) -> dict[Kind, float]:
    """A few operations are switched on and the rest off, so that their sequences are likely."""
    moves = world.available("write", "change")
    swarm = {} if lead.role == "audit" else {lead: 6.0}
    own = [kind for kind in moves if kind in favoured] or moves
    for pool, sizes in ((own, (1, 2, 3)), (moves, (0, 1, 2))):
        for _ in range(world.pick(sizes)):
            kind = world.weighted({kind: kind.weight for kind in pool})
            swarm.setdefault(kind, min(kind.weight, 3) + 1)
    swarm.setdefault(Write, 2)
    return swarm


def _audit(world: World, lead: Kind, favoured: Sequence[Kind]) -> Kind | None:
    audits = [kind for kind in favoured if kind.role == "audit"]
    if lead in audits:
        return lead
    audit = world.pick(audits) if audits else None
    return audit if audit and world.chance(audit.weight) else None


def _vary_cast(world: World) -> None:
    """Now and then the small world has related names too, or colleagues with names of their own."""
    if world.chance(0.1):
        group = world.deal(names.related_groups(int(world.tag, 16), world.traits.joints), "groups")
        world.groups = [group]
        is_plain = all(actor.agent == names.AGENT for actor in group.actors)
        related = [replace(a, agent=world.agents[0]) if is_plain else a for a in group.actors]
        world.cast[:2] = world.shuffled([related[0], world.pick(related[1:])])
    elif world.can("export_bundle") and world.chance(0.6):
        world.cast = [Actor(a.tenant, f"{a.tenant[::-1]}{world.tag}") for a in world.cast]
        for actor in world.cast[: world.pick([0, 2])]:
            world.written(Actor(actor.tenant, f"clerk{actor.agent}"))


def _repeat(world: World, role: str) -> None:
    """A call is retried, or a read is made again, perhaps by somebody else."""
    earlier = [s for s in world.steps if s.role == role and not hasattr(s, "lanes")]
    if not earlier:
        return
    step = earlier[-1] if world.chance(0.5) else world.pick(earlier)
    if role == "read" and getattr(step, "actor", None) and world.chance(0.4):
        step = step.changed(actor=world.reader(world.latest, 0.7))
    world.add(step.changed(worker=0))


def _closing_reads(world: World, favoured: Sequence[Kind]) -> None:
    """They come in no fixed order, because the first read may heal the store."""
    body, world.steps = world.steps, []
    numbers = dict.fromkeys(getattr(step, "record", None) for step in reversed(body))
    touched = [r for number in numbers for r in world.records if r.number == number][:_MOST_TOUCHED]
    bystanders = world.shuffled([record for record in world.records if record not in touched])[:2]
    actors = actors_in(body)
    for paths, record in zip(_PATHS, touched + bystanders, strict=False):
        _read_around(world, record, paths, favoured, actors)
    for victim, record in world.victims[-2:]:
        world.add(Search(victim, aimed_query(world, record), world.k, record.number))
    for actor in world.shuffled(actors)[:3]:
        is_listing = world.can("list") and world.chance(0.4)
        world.add(List(actor, 0) if is_listing else Search(actor, COMMON_WORD, 100))
    # A read may have had to write what it is aimed at.
    writes = [step for step in world.steps if step.role != "read"]
    reads = [step for step in world.steps if step.role == "read"]
    distinct = {_question(step): step for step in reversed(reads + _latest_reads(body))}
    world.steps = body + writes + world.shuffled(list(distinct.values()))
    # A cache may know a call by its other arguments alone.
    for step in [step for step in reads if isinstance(step, SearchWithFilter | Answer)][:3]:
        world.add(step.changed(actor=world.stranger(step.actor)))


def _read_around(
    world: World, record: Planned, paths: int, favoured: Sequence[Kind], actors: Sequence[Actor]
) -> None:
    author = record.author
    stranger, colleague = world.stranger(author), world.colleague(author)
    world.look(record)
    world.attack(stranger, record)
    for reader in (author, stranger):
        world.survey(reader, record, (paths + 1) // 2)
        if paths > 1 and (suited := [kind for kind in favoured if kind.suits(record)]):
            with world.aimed(reader, record):
                world.move(world.weighted({kind: kind.weight for kind in suited}))
    if colleague in actors or world.has_colleagues:
        world.survey(colleague, record, paths)
    for child in [each for each in world.records if each.parent is record][:1]:
        for reader in (child.author, world.stranger(child.author)):
            world.add(Origins(reader, child.number), Lineage(reader, child.number))
    if record.was_public or paths == _PATHS[0]:
        world.read_anonymously(record)


def _question(step: Operation) -> str:
    """Two reads that ask the same are made once: every answer is judged for every record."""
    return repr(step.changed(record=0) if isinstance(step, List) else step)


def _latest_reads(steps: Sequence[Operation]) -> list[Operation]:
    """To be made again exactly as they were, since only that meets a stale cache."""
    distinct = {repr(step): step for step in reversed(steps) if step.role == "read"}
    return list(distinct.values())[:_MOST_REPEATED]
