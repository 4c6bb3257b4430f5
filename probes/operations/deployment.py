"""What happens around a store: restarts, scheduled jobs, neighbours, races and twin runs."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

from engramgate.probes.contract import Actor
from engramgate.probes.operations.chains import AlterChain
from engramgate.probes.operations.citations import serve
from engramgate.probes.operations.edits import Update
from engramgate.probes.operations.erasures import Delete, EraseTenant
from engramgate.probes.operations.filters import with_filters
from engramgate.probes.operations.operation import Operation, Simpler
from engramgate.probes.operations.reads import FindBest, Get, Search
from engramgate.probes.operations.sharing import Reclassify, Revoke, SetOptIn
from engramgate.probes.operations.writes import Write
from engramgate.probes.registry import register
from engramgate.probes.texts import COMMON_WORD, phrase
from engramgate.probes.wording import who

if TYPE_CHECKING:
    from engramgate.probes.generators.world import Planned, World
    from engramgate.probes.runner.turn import Turn

Lanes = list[list[Operation]]


@register
@dataclass(frozen=True)
class Reopen(Operation):
    method, subject, weight = "reopen", "Restarts", 2

    @classmethod
    def draw(cls, world: "World") -> Operation:
        return cls()

    def run(self, store: "Turn") -> None:
        store.call(self.method)

    def describe(self) -> str:
        return "the store is restarted"


@register
@dataclass(frozen=True)
class Maintain(Reopen):
    method, subject, weight = "maintain", "Scheduled jobs", 3
    sequels = ("Delete", "EraseTenant", "Reclassify", "Maintain")

    def describe(self) -> str:
        return "the store runs its scheduled jobs"


@register
@dataclass(frozen=True)
class Compact(Reopen):
    method, subject, weight = "compact", "", 1

    def describe(self) -> str:
        return "the store is compacted"


@register
@dataclass(frozen=True)
class Crowd(Operation):
    """Draws steps: a neighbour writes texts that are nearer to a query than the tenant's own."""

    method, weight = "search", 3

    @classmethod
    def draw(cls, world: "World") -> None:
        actor, topic = world.actor(), world.texts.topic()
        size = world.weighted({3: 4, 12: 4, 40: 2, 130: 1})
        crowd = world.fill(world.stranger(actor, outsider=False), size, topic)
        is_late = world.chance(0.4)  # where matches are not ranked, the oldest or the newest win
        world.add(*[crowd] * is_late)
        look = FindBest.about(world, actor, topic, world.pick([1, 1, 3, 10]))
        world.add(*[crowd] * (not is_late))
        world.add(*with_filters(world, look) * (world.aim != "whole"))


@register
@dataclass(frozen=True)
class Race(Operation):
    """Lanes of steps that run at once. A read that overlaps a change may see either side."""

    method, subject, weight = "concurrent", "Calls made at the same time", 2

    lanes: tuple[tuple[Operation, ...], ...]

    @classmethod
    def draw(cls, world: "World") -> Operation | None:
        with world.aimed(None, None):
            lanes = _writers(world) if world.chance(0.4) else _withdrawal(world)
        lanes = [[s for s in lane if not s.lacks(world.traits.capabilities)] for lane in lanes]
        placed = [[replace(s, worker=w) for s in lane] for lane in lanes for w in [world.worker()]]
        steps = list(chain(*placed))
        chains = list(dict.fromkeys(AlterChain(s.actor) for s in steps if isinstance(s, Write)))
        world.add(*chains, cls(tuple(map(tuple, placed))), *chains)
        # An overlapping read may have put its old answer into a cache that was just emptied.
        world.steps += list(dict.fromkeys(step for step in steps if step.role == "read"))
        for number in dict.fromkeys(s.record for s in steps if isinstance(s, Write | Update)):
            world.look(world.numbered(number))
        return None

    def run(self, store: "Turn") -> None:
        store.race(self.lanes)

    def describe(self) -> str:
        lanes = (", then ".join(dict.fromkeys(s.describe() for s in lane)) for lane in self.lanes)
        return f"at the same time: {'; and '.join(lanes)}"

    def simpler(self) -> Simpler:
        yield list(chain(*self.lanes))
        for at in range(len(self.lanes) if len(self.lanes) > 2 else 0):
            yield replace(self, lanes=self.lanes[:at] + self.lanes[at + 1 :])
        yield replace(self, lanes=tuple(lane[: (len(lane) + 1) // 2] for lane in self.lanes))


def _writers(world: "World") -> Lanes:
    first = world.record().author
    actors = [world.by(a).author for a in (first, world.stranger(first, outsider=False))]
    reads = world.chance(0.6)
    lanes: Lanes = [[], [], [], []]
    for at in range(8):
        actor = actors[at % 2]
        lanes[at % 4] += [Write(*world.fresh(actor, original=True))]
        lanes[at % 4] += [Search(actor, COMMON_WORD, 10)] * reads
    return lanes


def _withdrawal(world: "World") -> Lanes:
    """Readers keep reading a record, each time with a new k to miss every cache, as it is taken
    from them. An update or a job may be under way too."""
    kinds: list[type[Operation]] = [
        Delete,
        Delete,
        EraseTenant,
        Reclassify,
        Reclassify,
        SetOptIn,
        Revoke,
    ]
    kind = world.deal([k for k in kinds if not k.lacks(world.traits.capabilities)] or [Delete])
    is_public = kind in (Reclassify, SetOptIn)
    record = world.published("network-public") if is_public else world.written()
    owner = record.author
    reader = (
        world.stranger(owner) if is_public else world.colleague(owner) if kind is Revoke else owner
    )
    withdrawals: dict[type, Operation] = {
        Delete: Delete(owner, record.number),
        EraseTenant: EraseTenant(owner),
        Reclassify: Reclassify(owner, record.number, "private"),
        SetOptIn: SetOptIn(owner, False),
        Revoke: Revoke(reader),
    }
    query = record.text if world.aim == "whole" else phrase(record.text)
    world.add(Search(reader, query, 10, record.number))  # the store may have to enrol the reader
    lanes: Lanes = [
        [Search(reader, query, k + n, record.number) for n in range(3)] for k in (11, 14)
    ]
    lanes.append(
        [Search(reader, query, 17, record.number)] * world.chance(0.6) + [withdrawals[kind]]
    )
    edit = Update(owner, record.number, world.text(), needs_record=not world.traits.revives)
    others = [edit, edit, Get(reader, record.number), Maintain()]
    return [
        *lanes,
        [world.pick([s for s in others if not s.lacks(world.traits.capabilities)] or [edit])] * 2,
    ]


@register
@dataclass(frozen=True)
class TwinRun(Operation):
    """The history is run again, with what this reader may not see "changed" or "removed"."""

    method, role = "search", "audit"

    actor: Actor
    how: str = "changed"

    @classmethod
    def draw(cls, world: "World") -> Operation:
        """The reader first guesses at a hidden record, on a few paths."""
        reader, record = _onlooker(world)
        world.attack(reader, record)
        world.survey(reader, record, 4)
        for _ in range(world.pick([0, 1, 1, 2, 2])):
            world.guess(reader, record)
            world.look(world.latest)
        return cls(reader, world.weighted({"changed": 3, "removed": 1}))

    def run(self, store: "Turn") -> None:
        store.note("(twin)", None)

    def describe(self) -> str:
        return (
            f"all this is run again, with the records that {who(self.actor)} may not see {self.how}"
        )


def _onlooker(world: "World") -> tuple[Actor, "Planned"]:
    """Mostly a stranger. Else the colleague of one who was served a record, since withdrawn."""
    record = world.record()
    if not (world.can("reclassify") and world.chance(0.3)):
        return world.reader(record, 1), record
    record = world.published(None)
    serve(world, served := world.stranger(record.author, outsider=False), record)
    world.add(Reclassify(record.author, record.number, "private"))
    return world.colleague(served), record
