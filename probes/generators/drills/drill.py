"""What a drill declares, and the reads that drills share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from engramgate.probes.checks.probe import Script
from engramgate.probes.contract import Actor
from engramgate.probes.generators.queries import aimed_query
from engramgate.probes.generators.world import Kind, Planned, World
from engramgate.probes.operations.deployment import Maintain, Reopen
from engramgate.probes.operations.facts import FactHistory, GetFact, ListFacts
from engramgate.probes.operations.filters import SearchWhere, SearchWithFilter
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.reads import Answer, Get, LoadContext, Search, SearchWorld
from engramgate.probes.texts import COMMON_WORD


@dataclass(frozen=True)
class Drill:
    """It is run if one of its `probes` is, on a store with all that it `needs`."""

    subject: str  # what goes untried without it
    probes: tuple[str, ...]
    needs: tuple[str, ...]
    script: Script

    def __call__(self, world: World) -> None:
        world.warmth = 0  # a drill says when a record is read
        self.script(world)


def drill(subject: str, probes: str, needs: tuple[str, ...] = ()) -> Callable[[Script], Drill]:
    return lambda script: Drill(subject, tuple(probes.split()), needs, script)


def act(world: World, actor: Actor, kind: Kind, record: Planned | None = None) -> Planned:
    """One step of that kind, as the operation itself draws it. Gives the record last touched."""
    with world.aimed(actor, record):
        world.move(kind)
    return world.latest


def every_read(world: World, reader: Actor, record: Planned) -> list[Operation]:
    """One on each path that could give the record."""
    number, query = record.number, aimed_query(world, record)
    topic = {key: value for key, value in record.metadata.items() if key == "topic"}
    plain: dict[Kind, tuple[object, ...]] = {
        Search: (query, world.k, number),
        Answer: (query, number),
        **dict.fromkeys((SearchWithFilter, SearchWhere), (query, topic, number)),
        **dict.fromkeys((GetFact, FactHistory), (record.key, number)),
        ListFacts: ("", number),
    }
    steps: list[Operation] = []
    for kind in world.reads_for(record):
        if kind in plain or issubclass(kind, Get):
            make: Callable[..., Operation] = kind
            steps.append(make(reader, *plain.get(kind, (number,))))
    return steps


def around(world: World, reads: Sequence[Operation], *changes: Operation) -> None:
    """The same reads before and after, on each worker, since only that meets a stale cache."""
    workers = range(1 + world.can("another"))
    reads = [read.changed(worker=worker) for worker in workers for read in world.supported(*reads)]
    if world.supported(*changes):
        world.steps += [*reads, *world.supported(*changes), *reads]


def sweep(world: World, reader: Actor | None, record: Planned) -> None:
    """One search that gives every record that the reader can reach, or at least this one."""
    query = record.text if world.traits.finds_only_whole else COMMON_WORD
    world.add((Search if reader else SearchWorld)(reader, query, 100, record.number))


def ask_all(world: World, reader: Actor, record: Planned) -> None:
    """By calls that do not name the record."""
    world.add(Answer(reader, COMMON_WORD), LoadContext(reader, record.number))
    sweep(world, reader, record)


def stir(world: World, then: Sequence[Operation]) -> None:
    """A job and a restart may bring back what a store had half forgotten."""
    if stirs := world.supported(Maintain(), Reopen()):
        world.add(*stirs, *then)
