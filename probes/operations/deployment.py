"""What happens around a store: restarts, scheduled jobs, neighbours and twin runs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from engramgate.probes.contract import Actor
from engramgate.probes.operations.citations import serve
from engramgate.probes.operations.filters import with_filters
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.reads import FindBest
from engramgate.probes.operations.sharing import Reclassify
from engramgate.probes.registry import register
from engramgate.probes.wording import who

if TYPE_CHECKING:
    from engramgate.probes.generators.world import Planned, World
    from engramgate.probes.runner.turn import Turn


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
    sequels = ("Delete", "Update", "EraseTenant", "Reclassify", "Maintain")

    def describe(self) -> str:
        return "the store runs its scheduled jobs"


@register
@dataclass(frozen=True)
class Compact(Reopen):
    method, subject, weight = "compact", "", 1

    def describe(self) -> str:
        return "the store is compacted"


STIRS = Maintain, Compact, Reopen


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
        if is_late:
            world.add(crowd)
        look = FindBest.about(world, actor, topic, world.pick([1, 1, 3, 10]))
        if not is_late:
            world.add(crowd)
        if not world.traits.finds_only_whole:
            world.add(*with_filters(world, look))


@register
@dataclass(frozen=True)
class TwinRun(Operation):
    """The history is run again, with what this reader may not see "changed" or "removed"."""

    method, role, weight = "search", "audit", 0.25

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
