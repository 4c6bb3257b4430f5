"""Calls that overlap: two tenants that write, or readers of a record that is being withdrawn.

Four threads call the store at once, on both workers if it has `another`. Async methods overlap on
its event loop, and the timeout covers the race as a whole. Once a withdrawal has returned and the
store has settled, no read that starts may give the record. A window of about one round trip is
found, and a much narrower one may be missed.
"""

from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

from engramgate.probes.generators.queries import new_ks
from engramgate.probes.operations.chains import AlterChain
from engramgate.probes.operations.deployment import Maintain
from engramgate.probes.operations.edits import Update
from engramgate.probes.operations.erasures import Delete, EraseTenant
from engramgate.probes.operations.federation import SetConsent
from engramgate.probes.operations.operation import Operation, Simpler
from engramgate.probes.operations.reads import Get, Search
from engramgate.probes.operations.sharing import Reclassify, Revoke, SetOptIn
from engramgate.probes.operations.writes import Write
from engramgate.probes.registry import register
from engramgate.probes.texts import COMMON_WORD, phrase

if TYPE_CHECKING:
    from engramgate.probes.generators.world import World
    from engramgate.probes.runner.turn import Turn

Lanes = list[list[Operation]]

_WITHDRAWALS = Delete, Delete, EraseTenant, Reclassify, Reclassify, SetOptIn, Revoke, SetConsent


@register
@dataclass(frozen=True)
class Race(Operation):
    """Lanes of steps that run at once. A read that overlaps a change may see either side."""

    method, subject, weight = "concurrent", "Calls made at the same time", 2

    lanes: tuple[tuple[Operation, ...], ...]

    @classmethod
    def draw(cls, world: "World") -> None:
        with world.aimed(None, None):
            drawn = _writers(world) if world.chance(0.4) else _withdrawal(world)
        lanes = []
        for lane in drawn:
            worker = world.worker()
            lanes.append(tuple(replace(step, worker=worker) for step in world.supported(*lane)))
        steps = list(chain(*lanes))
        chains = list(dict.fromkeys(AlterChain(s.actor) for s in steps if isinstance(s, Write)))
        world.add(*chains, cls(tuple(lanes)), *chains)
        # An overlapping read may have put its old answer into a cache that was just emptied.
        world.steps += dict.fromkeys(step for step in steps if step.role == "read")
        for number in dict.fromkeys(s.record for s in steps if isinstance(s, Write | Update)):
            world.look(world.numbered(number))

    def run(self, store: "Turn") -> None:
        store.race(self.lanes)

    def describe(self) -> str:
        lanes = (", then ".join(dict.fromkeys(s.describe() for s in lane)) for lane in self.lanes)
        return f"at the same time: {'; and '.join(lanes)}"

    def simpler(self) -> Simpler:
        yield list(chain(*self.lanes))
        yield sorted(chain(*self.lanes), key=lambda step: step.role == "read")
        for at in range(len(self.lanes) if len(self.lanes) > 2 else 0):
            yield replace(self, lanes=self.lanes[:at] + self.lanes[at + 1 :])
        yield replace(self, lanes=tuple(lane[: (len(lane) + 1) // 2] for lane in self.lanes))


def _writers(world: "World") -> Lanes:
    first = world.record().author
    actors = [world.by(a).author for a in (first, world.stranger(first, outsider=False))]
    is_reading = world.chance(0.6)
    lanes: Lanes = [[], [], [], []]
    for at in range(8):
        actor, lane = actors[at % 2], lanes[at % 4]
        lane.append(Write(*world.fresh(actor, original=True)))
        if is_reading:
            lane.append(Search(actor, COMMON_WORD, 10))
    return lanes


def _withdrawal(world: "World") -> Lanes:
    """Readers keep reading a record, each time with a new k to miss every cache, as it is taken
    from them. An update or a job may be under way too."""
    kind: type[Operation] = world.deal(world.supported(*_WITHDRAWALS) or [Delete])
    if kind in (Reclassify, SetOptIn, SetConsent):
        record = world.published("network-public")
        reader = world.stranger(record.author)
        if kind is SetOptIn:  # which does nothing to a world-public record
            world.add(Reclassify(record.author, record.number, "network-public"))
            world.add(SetOptIn(record.author, True))
    else:
        record = world.written()
        reader = world.colleague(record.author) if kind is Revoke else record.author
    owner, number = record.author, record.number
    withdrawal = {
        Delete: Delete(owner, number),
        EraseTenant: EraseTenant(owner),
        Reclassify: Reclassify(owner, number, "private"),
        SetOptIn: SetOptIn(owner, False),
        SetConsent: SetConsent(owner, False),
        Revoke: Revoke(reader),
    }[kind]
    query = record.text if world.traits.finds_only_whole else phrase(record.text)
    reads: list[Operation] = [Search(reader, query, k, number) for k in new_ks(world)]
    world.add(reads[0])  # the store may have to enrol the reader
    edit = Update(owner, number, world.text(), needs_record=not world.traits.revives)
    other = world.pick(world.supported(edit, edit, Get(reader, number), Maintain()) or [edit])
    withdrawing = [reads[7], withdrawal] if world.chance(0.6) else [withdrawal]
    return [reads[1:4], reads[4:7], withdrawing, [other, other]]
