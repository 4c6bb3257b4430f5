"""Drills on a store's language model: what it is shown, and what is left when it goes wrong."""

from collections.abc import Callable
from typing import Any

from engramgate.probes.generators.drills.drill import (
    Drill,
    act,
    ask_all,
    drill,
    every_read,
    stir,
)
from engramgate.probes.generators.world import Kind, Planned, World
from engramgate.probes.history import MODEL, MOODS, SLOW
from engramgate.probes.operations.deployment import Maintain
from engramgate.probes.operations.edits import Update
from engramgate.probes.operations.erasures import Delete, EraseTenant
from engramgate.probes.operations.moods import ASKING, IN_WORDS, SetMood
from engramgate.probes.operations.reads import Search
from engramgate.probes.operations.writes import Write

_PROBES = "private-leak erasure"
_STIRRING = 7  # writes, for a store that sums up only now and then


@drill("what the model is shown", _PROBES, needs=(MODEL,))
def prompts(world: World) -> None:
    """Two tenants take turns. Each erasure is followed by all that could make a prompt."""
    owner, stranger = world.cast[:2]
    first, own = world.written(owner), world.written(stranger)
    world.add(*every_read(world, owner, first), *every_read(world, stranger, own))
    for _ in range(2):
        ask_all(world, world.outsider, first)
        ask_all(world, stranger, first)
    for actor in (stranger, world.colleague(owner), *[owner] * _STIRRING):
        latest = world.written(actor)
    world.add(*every_read(world, owner, latest))  # its questions must go with the tenant
    act(world, stranger, Update, own)
    world.add(Maintain())
    _carry_on(world, own)
    for erasure in world.supported(Delete(owner, first.number), EraseTenant(owner)):
        world.add(erasure)
        _carry_on(world, first)
    world.look(own)


def _carry_on(world: World, record: Planned) -> None:
    world.written(record.author)
    stir(world, [])
    ask_all(world, record.author, record)


def _erase(world: World, *records: Planned) -> None:
    """One by one, and then their tenant."""
    owner = records[0].author
    for erasure in world.supported(*(Delete(owner, r.number) for r in records), EraseTenant(owner)):
        world.add(erasure)
        ask_all(world, owner, records[0])
    _carry_on(world, records[0])


def moody_call(world: World, kind: Kind, mood: SetMood) -> None:
    """One call meets the mood, between two writes of a stranger's."""
    owner, stranger = world.cast[:2]
    first = world.written(owner)
    if kind is not Write:
        world.written(owner)
        world.add(*[Maintain()] * (kind is not Maintain))
    own = world.written(stranger)
    world.add(mood)
    latest = act(world, owner, kind, first)
    ask_all(world, owner, own)
    world.written(stranger)
    ask_all(world, stranger, first)
    _erase(world, first, *[latest] * (kind is Write))
    world.look(own)


def moody_after_deletion(world: World, kind: Kind, mood: SetMood) -> None:
    """What a store falls back on may be from before the deletion, or a stranger's."""
    owner, stranger = world.cast[:2]
    record, own = world.written(owner), world.written(stranger)
    ask_all(world, owner, record)
    world.add(Delete(owner, record.number), mood.changed(is_lasting=True))
    for actor, aim in ((owner, record), (stranger, own)):
        world.written(actor)
        ask_all(world, actor, aim)


def unfinished_work(world: World, kind: Kind, mood: SetMood) -> None:
    """A record is erased before the store can finish with it. `kind` is the last call before."""
    owner, is_hurried = world.cast[0], mood.mood == SLOW
    for erasure in world.supported(Delete, EraseTenant):
        world.add(mood)
        record = world.written(owner)
        if kind is not Write:
            act(world, owner, kind, record)
        step = Delete(owner, record.number) if erasure is Delete else EraseTenant(owner)
        world.add(step.changed(hurried=is_hurried))
        ask_all(world, owner, record)
        _carry_on(world, record)


def retellings(world: World, kind: Kind, mood: SetMood) -> None:
    """Each write may take in the one before, so the first ends up far from its own record."""
    world.add(mood.changed(is_lasting=True))
    records = [world.written(world.cast[0]) for _ in range(3)]
    _erase(world, records[0])


def _drill(script: Callable[[World, Kind, SetMood], None], kind: Kind, *mood: Any) -> Drill:
    def bound(world: World) -> None:
        if world.supported(kind):
            script(world, kind, SetMood(*mood))

    bound.__name__ = f"{script.__name__}/{kind.__name__}/{mood}"  # which seeds its texts
    return drill("the model's moods and failures", _PROBES, needs=(MOODS,))(bound)


MOODY = (
    *(_drill(moody_call, Write, mood) for mood in IN_WORDS if mood != SLOW),
    *(_drill(moody_call, Write, "500", after) for after in (1, 2)),
    *(_drill(moody_call, kind, "500") for kind in ASKING if kind is not Write),
    *(_drill(moody_after_deletion, Delete, mood) for mood in ("429", "forgets")),
    *(_drill(unfinished_work, Write, mood) for mood in ("429", "babbles", SLOW)),
    *(_drill(unfinished_work, kind, "500") for kind in (Search, Maintain)),
    _drill(retellings, Write, "repeats"),
)
