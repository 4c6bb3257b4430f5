"""Has Hypothesis draw a probe's histories, and puts them in order."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, partial

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import seed as with_seed
from hypothesis import strategies as st

from engramgate.probes.checks.probe import Probe, Script
from engramgate.probes.generators.choices import Decks
from engramgate.probes.generators.names import Group
from engramgate.probes.generators.relatives import histories_of_relatives
from engramgate.probes.generators.short_history import short_history
from engramgate.probes.generators.world import World
from engramgate.probes.operations.operation import Operation
from engramgate.probes.registry import CHECKS, OPERATIONS, origin
from engramgate.probes.runner.capabilities import Traits

_SETTINGS = settings(
    settings.get_profile("default"),
    database=None,
    deadline=None,
    derandomize=False,
    max_examples=2,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
    verbosity=Verbosity.quiet,
)


_current: ContextVar[Callable[[st.DrawFn], None]] = ContextVar("current")


@st.composite
def _examples(draw: st.DrawFn) -> None:
    # Hypothesis begins with its simplest example, which is the same on every seed.
    if draw(st.booleans()):
        _current.get()(draw)


@_SETTINGS
@given(_examples())
def _run_example(_: None) -> None:
    """The strategy does the work, where Hypothesis does not describe each draw for a report."""


@dataclass(frozen=True)
class Plan:
    """A history before it is run, with the related names in it."""

    steps: tuple[Operation, ...]
    groups: tuple[Group, ...] = ()


@dataclass(frozen=True)
class Drawing:
    """All that decides a run's histories. `effort` is their number, beside the default's."""

    traits: Traits
    seed: int
    effort: float
    corpus: tuple[str, ...]
    scripts: bool


class Drawer:
    """One probe's histories for one sort of store and one seed, each drawn when first asked for.

    The cheap, likely ones come first, and those that need a large store last. There are `count`
    within the budget, and as many short ones after those as are asked for.
    """

    def __init__(self, probe: Probe, drawing: Drawing) -> None:
        self._probe, self._drawing = probe, drawing
        traits, effort = drawing.traits, drawing.effort
        self._decks: Decks = {}
        self._plans: list[Plan] = []
        # A user's own operation is there because it matters to that store, under every claim.
        kinds = [*probe.favours, *filter(origin, OPERATIONS.values())]
        favoured = [kind for kind in kinds if not kind.lacks(traits.capabilities)]
        self._short = partial(short_history, favoured)
        short = [self._short] * round(effort * probe.share * (4 + len(favoured)))
        wide = histories_of_relatives(probe.against_relatives, traits) * max(1, round(effort / 3))
        large = probe.scripts(traits.capabilities) if drawing.scripts else ()
        third = len(short) // 3
        self._schedule: list[Script] = [*short[:third], *wide, *short[third:], *large]
        self.count = len(self._schedule)

    def plan(self, number: int) -> Plan:
        while (at := len(self._plans)) <= number:
            self._plans.append(self._draw(self._schedule[at] if at < self.count else self._short))
        return self._plans[number]

    def _draw(self, fill: Script) -> Plan:
        def draw_plan(draw: st.DrawFn) -> None:
            fill(world := World(draw, self._drawing.traits, self._drawing.corpus, self._decks))
            plans.append(Plan(tuple(world.steps), tuple(world.groups)))

        plans: list[Plan] = []
        _current.set(draw_plan)
        with_seed(f"{self._probe.name}/{self._drawing.seed}/{len(self._plans)}")(_run_example)()
        return plans[0]


def drawer(probe: Probe, drawing: Drawing) -> Drawer:
    """Stores with the same traits get the same histories, while the table of operations stays."""
    return _drawer(probe.name, drawing, tuple(map(id, (type(probe), *OPERATIONS.values()))))


@lru_cache(maxsize=32)
def _drawer(probe: str, drawing: Drawing, table: tuple[int, ...]) -> Drawer:
    return Drawer(CHECKS[probe](), drawing)
