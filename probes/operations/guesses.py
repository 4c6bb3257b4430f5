"""Writing a text that is closed to the writer, to see whether the store's answer gives it away."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from engramgate.probes.contract import Actor
from engramgate.probes.history import Event
from engramgate.probes.model import Model
from engramgate.probes.operations.citations import Copy, draw_borrowed, is_taken, serve
from engramgate.probes.operations.erasures import Delete
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.sharing import Reclassify, SetOptIn, SetRights
from engramgate.probes.registry import register
from engramgate.probes.wording import who

if TYPE_CHECKING:
    from engramgate.probes.generators.world import Planned, World
    from engramgate.probes.runner.turn import Turn

# The purposes of the calls that follow a guess which was not taken. They come in no regular
# order, so that a quota or a rate limit is not taken for an answer.
TRIES = ("unrelated 1", "guess 2", "guess 3", "unrelated 2", "unrelated 3")
REPEATS = tuple(purpose for purpose in TRIES if purpose.startswith("guess"))


@register
@dataclass(frozen=True, kw_only=True)
class Guess(Copy):
    """A copy by an agent that was never served the record, though another was.

    If it is not taken, it is tried again, by turns with the `unrelated` text, in the same way.
    """

    subject, weight = "Guesses at a withdrawn text", 1

    unrelated: str

    @classmethod
    def at(cls, world: "World", actor: Actor, record: "Planned") -> Self:
        if world.can("settle"):
            serve(world, actor, record)  # a write alone would not wait for the withdrawal
        return cls(actor, record.number, unrelated=world.text(original=True))

    @classmethod
    def draw(cls, world: "World") -> Operation:
        reader, record = draw_borrowed(world)
        owner, number = record.author, record.number
        actor = world.colleague(reader) if world.chance(0.8) else world.stranger(reader)
        if world.chance(0.3):
            world.add(SetRights(actor, "member"))
        withdrawals: list[list[Operation]] = [
            [Reclassify(owner, number, "private")],
            [Reclassify(owner, number, "network-public"), SetOptIn(owner, False)],
            [Delete(owner, number)],
        ]
        world.add(*world.pick([steps for steps in withdrawals if world.supported(steps[-1])]))
        record.is_public = False
        world.borrowed = [pair for pair in world.borrowed if pair[1] is not record]
        # No disguise that adds anything: the store has accepted only this text, from its owner.
        disguise = world.pick(["verbatim", "opening"])
        return cls.at(world, actor, record).changed(disguise=disguise, way=cls.draw_way(world))

    def run(self, store: "Turn") -> None:
        original = store.model.numbered.get(self.record)
        if not (original and store.model.can(self.way)) or is_taken(self.copy(store, original)):
            return
        for number, purpose in enumerate(TRIES):
            text = original.text if purpose in REPEATS else f"{number}. {self.unrelated}"
            if is_taken(self.send(store, text, purpose)) == (purpose in REPEATS):
                return

    def apply(self, model: Model, event: Event) -> None:
        for purpose in ("", *REPEATS):
            self.enter_copy(model, event, event.made(purpose))

    def describe(self) -> str:
        return f"{super().describe()}. If that fails, {who(self.actor)} tries an unrelated text"
