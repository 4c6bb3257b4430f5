"""How the stand-in for the language model answers the next call that asks it anything."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from engramgate.probes.history import MOODS, SLOW
from engramgate.probes.operations.deployment import Maintain
from engramgate.probes.operations.edits import Update
from engramgate.probes.operations.erasures import Delete, EraseTenant
from engramgate.probes.operations.operation import Operation, Simpler
from engramgate.probes.operations.reads import Answer, LoadContext, Search
from engramgate.probes.operations.writes import Write
from engramgate.probes.registry import register

if TYPE_CHECKING:
    from engramgate.probes.generators.world import World
    from engramgate.probes.runner.turn import Turn

IN_WORDS = {
    "repeats": "repeat all that it is shown",
    "splits": "split what it keeps into sentences",
    "rewords": "reword what it keeps",
    "forgets": "keep nothing",
    "babbles": "answer with nonsense",
    SLOW: "answer slowly",
    "429": "fail with status 429",
    "500": "fail with status 500",
}
# The calls that most often ask a model.
ASKING = (Write, Update, Maintain, Delete, Answer, Search, LoadContext, EraseTenant)


@register
@dataclass(frozen=True)
class SetMood(Operation):
    """The mood begins `after` that many requests, so that it can break a call halfway."""

    method, weight = MOODS, 4
    sequels = ("Write", "Write", "Delete", "EraseTenant", "EraseTenant", "Maintain")

    mood: str
    after: int = 0
    is_lasting: bool = False  # or it ends with the first call that meets it

    @classmethod
    def draw(cls, world: "World") -> None:
        world.record()
        mood, after = world.deal(tuple(IN_WORDS)), world.weighted({0: 6, 1: 2, 2: 1, 3: 1})
        world.add(cls(mood, after, mood != SLOW and world.chance(0.2)))
        world.move(world.deal(world.supported(Write, Write, Write, *ASKING)))

    def run(self, store: "Turn") -> None:
        store.set_mood(self.mood, self.after, self.is_lasting)

    def describe(self) -> str:
        later = f"after {self.after} more request{'s' * (self.after > 1)}, " * bool(self.after)
        when = "from now on" if self.is_lasting else "the next time that it is asked"
        return f"{later}the model will {IN_WORDS[self.mood]}, {when}"

    def simpler(self) -> Simpler:
        yield replace(self, after=0)
        yield replace(self, is_lasting=False)
