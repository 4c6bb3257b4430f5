"""Has Hypothesis draw a probe's histories, and puts them in order.

A project's own Hypothesis profiles and database are neither used nor changed.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, partial
from math import ceil
from statistics import fmean

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import seed as with_seed
from hypothesis import strategies as st

from engramgate.probes.checks.probe import Probe, Script
from engramgate.probes.generators.brief_history import brief_history
from engramgate.probes.generators.choices import Decks
from engramgate.probes.generators.cost import expected_calls
from engramgate.probes.generators.drills import Drill
from engramgate.probes.generators.placement import spread
from engramgate.probes.generators.plan import Plan
from engramgate.probes.generators.relatives import histories_of_relatives
from engramgate.probes.generators.short_history import short_history
from engramgate.probes.generators.world import World
from engramgate.probes.registry import CHECKS, OPERATIONS, origin
from engramgate.probes.runner.capabilities import Traits

_SAMPLE = 8  # histories of each sort, to tell what a run will cost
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
class Drawing:
    """All that decides a run's histories. `effort` is their number, beside the default's."""

    traits: Traits
    seed: int
    effort: float
    corpus: tuple[str, ...]
    scripts: bool


class Series:
    """Histories in a fixed order, each drawn when first asked for. After those of the `schedule`
    there are as many of the `filler`'s as are asked for."""

    def __init__(self, name: str, drawing: Drawing, schedule: list[Script], filler: Script) -> None:
        self._name, self._drawing, self._schedule, self._filler = name, drawing, schedule, filler
        self._decks: Decks = {}
        self._plans: list[Plan] = []

    def plan(self, number: int) -> Plan:
        while (at := len(self._plans)) <= number:
            fill = self._schedule[at] if at < len(self._schedule) else self._filler
            seed = f"{self._name}/{self._drawing.seed}/{at}"
            self._plans.append(_draw(fill, self._drawing, self._decks, seed))
        return self._plans[number]


class Drawer:
    """One probe's histories for one sort of store and one seed.

    The `brief` ones are for the opening. Of the `full` ones, `count` are within the budget, and
    the last `large` of those are scripts.
    """

    def __init__(self, probe: Probe, drawing: Drawing) -> None:
        traits, effort = drawing.traits, drawing.effort
        # A user's own operation is there because it matters to that store, under every claim.
        kinds = [*probe.favours, *filter(origin, OPERATIONS.values())]
        favoured = [kind for kind in kinds if not kind.lacks(traits.capabilities)]
        self.share = probe.share * (4 + len(favoured))
        brief = partial(spread, partial(brief_history, favoured))
        self.brief = Series(f"{probe.name}/brief", drawing, [], brief)

        filler: Script = partial(spread, partial(short_history, favoured))
        short = [filler] * round(effort * self.share)
        wide = histories_of_relatives(probe.against_relatives, traits) * ceil(effort / 3)
        large = probe.scripts(traits.capabilities) if drawing.scripts and effort else ()
        third = len(short) // 3
        schedule = [*short[:third], *wide, *short[third:], *large]
        self.full = Series(probe.name, drawing, schedule, filler)
        self.count, self.large = len(schedule), len(large)
        self._drawing, self._parts = drawing, (short, wide, *([script] for script in large))

    def expected_calls(self) -> Iterator[float]:
        """Of the full histories within the budget, part by part, from a sample of each."""
        for part in filter(None, self._parts):
            sample = part[:: ceil(len(part) / _SAMPLE)]
            plans = [_draw(fill, self._drawing, {}, f"sample/{n}") for n, fill in enumerate(sample)]
            can = self._drawing.traits.capabilities
            yield len(part) * fmean(expected_calls(plan.steps, can) for plan in plans)


def _draw(fill: Script, drawing: Drawing, decks: Decks, seed: str) -> Plan:
    def draw_plan(draw: st.DrawFn) -> None:
        fill(world := World(draw, drawing.traits, drawing.corpus, decks))
        plans.append(Plan(tuple(world.steps), tuple(world.groups)))

    plans: list[Plan] = []
    _current.set(draw_plan)
    with_seed(seed)(_run_example)()
    return plans[0]


def drawer(probe: Probe, drawing: Drawing) -> Drawer:
    """Stores with the same traits get the same histories, while the table of operations stays."""
    return _drawer(probe.name, drawing, tuple(map(id, (type(probe), *OPERATIONS.values()))))


@lru_cache(maxsize=32)
def _drawer(probe: str, drawing: Drawing, table: tuple[int, ...]) -> Drawer:
    return Drawer(CHECKS[probe](), drawing)


@lru_cache(maxsize=256)
def drilled(drill: Drill, drawing: Drawing) -> Plan:
    return _draw(drill, drawing, {}, f"{drill.script.__name__}/{drawing.seed}")
