"""Shrinks a failing history to the steps that matter, by running it again without the rest.

It then tries plainer steps, names and texts. A fault that shows at random is still reported, but
may shrink badly and get more than one kind.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, permutations
from random import Random
from typing import Any

from engramgate.probes.checks.judge import judge
from engramgate.probes.checks.losses import MISSING
from engramgate.probes.checks.probe import DERIVED, Violation
from engramgate.probes.contract import Actor
from engramgate.probes.history import actors_in, mapped, texts_in
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.races import Race
from engramgate.probes.operations.statements import SubmitAtOnce
from engramgate.probes.operations.writes import Fill, Write
from engramgate.probes.passages import plain
from engramgate.probes.runner.aliases import STEMS
from engramgate.probes.runner.meter import Stopped
from engramgate.probes.runner.runner import Runner
from engramgate.probes.runner.store import Crash
from engramgate.probes.texts import Texts, is_whole, parts, with_body, with_phrases

Steps = list[Operation]

# Counted in runs and calls, not in seconds, so that a seed gives one finding on any machine.
_MOST_RUNS = 500
_MOST_CALLS = 30_000
_RACE_TRIES = 4
_STEM = re.compile(f"(?:{'|'.join(STEMS)}|firm\\d+x)[0-9a-f]{{6}}")
_TAG = re.compile("(?<=nn)[0-9a-f]{6}", re.IGNORECASE)  # in the names of `names.namesakes`
_NUMBERS = ("record", "parent", "decoy", "over", "same_as")


class Shrinker:
    """Holds the shortest history so far that shows one symptom, and what it violates there."""

    def __init__(
        self, runner: Runner, steps: Sequence[Operation], first: Violation, keys: Iterator[int]
    ) -> None:
        self._runner, self._keys, self._symptom = runner, keys, first.symptom
        self.steps = list(steps[: first.position + 1])
        self.violations = [first]
        self.refuses: Callable[[Steps], bool] = lambda _: False  # steps that show another fault
        self._runs, self._last_call = 0, runner.meter.calls + _MOST_CALLS

    @property
    def is_racy(self) -> bool:
        return has_race(self.steps)

    @property
    def _is_spent(self) -> bool:
        return self._runs >= _MOST_RUNS or self._runner.meter.calls >= self._last_call

    def shown(self, steps: Steps, *, surely: bool = False) -> list[Violation]:
        """Those at the first step that shows the symptom.

        A race gets several tries. Anything else that may show by luck must show each time: a
        missing record, or a fault on a store that sees other names in each run.
        """
        if has_race(steps):
            tries = (self._try(steps) for _ in range(_RACE_TRIES))
            found = next(filter(None, tries), [])
            return found if not found or any(self._try(steps) for _ in range(2)) else []
        self._runs -= 3 * surely
        self._last_call += _MOST_CALLS * surely
        found = self._try(steps)
        is_chancy = self._runner.keeps_data or (surely and self._symptom.startswith(MISSING))
        return found if found and all(self._try(steps) for _ in range(2 * is_chancy)) else []

    def _try(self, steps: Steps) -> list[Violation]:
        if self._is_spent:
            return []
        self._runs += 1
        try:
            # Fresh canaries each time. A cache that outlives the store would otherwise stand in
            # for the steps that filled it, and the script would then show nothing in a new process.
            history = self._runner.record(steps, next(self._keys))
        except Crash:
            return []
        alike = [v for v in judge(history).violations if v.symptom == self._symptom]
        if not all(v.kind.startswith(DERIVED) for v in self.violations):
            # A waiver for derived text must not come to cover the record itself.
            alike = [v for v in alike if not v.kind.startswith(DERIVED)]
        alike = [v for v in alike if v.kind] or alike
        # Nor may a canary's proof give way to a passage, which could be there by chance.
        alike = [v for v in alike if not v.passage] or alike * bool(self.violations[0].passage)
        return [v for v in alike if v.position == alike[0].position]

    def attempt(self, steps: Steps) -> bool:
        """Adopts `steps` if they still show the symptom."""
        if steps == self.steps or not (found := self.shown(steps)) or self.refuses(steps):
            return False
        self.steps, self.violations = steps[: found[0].position + 1], found
        return True

    def confirm(self, passage: str, stock: set[str]) -> bool:
        """Whether a passage came from a record, and is not the store's own wording or luck.

        So it is if other words leak in the same way, or if it shows only when it was written.
        What the store says without it is added to `stock`.
        """
        texts = Texts(Random(next(self._keys)))
        other = {old: texts.reworded(old) for old in filter(is_whole, texts_in(self.steps))}
        steps = _replaced(self.steps, with_phrases(other))
        if self.attempt(steps):
            return True
        try:
            events = self._runner.record(steps, next(self._keys)).events
        except Crash:
            return False
        told = {
            plain(text) for event in events for text in texts_in([event.requests, event.call.hits])
        }
        if any(passage in text for text in told):
            stock |= told
            return False
        return bool(self.shown(self.steps))

    def repeats(self) -> bool:
        """False if these steps are seen to show it only by luck. A race is expected to."""
        with suppress(Stopped):
            return self._is_spent or self.is_racy or bool(self.shown(self.steps))
        return True

    def keep_only(self, tenants: set[str]) -> None:
        self.attempt([s for s in self.steps if all(a.tenant in tenants for a in actors_in(s))])

    def shrink(self, until: Callable[[], bool] = lambda: False) -> None:
        before = None
        while before != self.steps and not until():
            before = self.steps
            self._drop_steps()
            self._simplify_steps()
            self._merge_actors()

    def _drop_steps(self) -> None:
        self.attempt([s for s in self.steps[:-1] if s.role != "read"] + self.steps[-1:])
        size = len(self.steps)
        while size > 1:
            size = (size + 1) // 2
            end = len(self.steps) - 1
            while end > 0:
                start = max(end - size, 0)
                self.attempt(self.steps[:start] + self.steps[end:])
                end = min(start, len(self.steps) - 1)

    def _simplify_steps(self, *, exactly: bool = False) -> None:
        """Finding the very size at which a fault begins takes many large runs."""
        for at in reversed(range(len(self.steps))):
            while at < len(self.steps):
                before, step, after = self.steps[:at], self.steps[at], self.steps[at + 1 :]
                tries = islice(
                    _simpler(step), 2 if isinstance(step, Fill) and not exactly else None
                )
                if not any(self.attempt([*before, *plainer, *after]) for plainer in tries):
                    break

    def _merge_actors(self) -> None:
        """A fault that shows with fewer actors is better shown so."""
        actors = actors_in(self.steps)
        for old, new in permutations(actors if len(actors) <= 4 else (), 2):
            is_left = {old, new} <= set(actors_in(self.steps))
            if is_left and (old.tenant == new.tenant or len(actors) > 2):
                self.attempt(_replaced(self.steps, {old: new}))

    def rename(self, tenants: dict[str, str], agents: dict[str, str] | None = None) -> bool:
        return self.attempt(renamed(self.steps, tenants, agents or {}))

    def polish(self) -> None:
        """The plainest texts, names and numbers that still show it."""
        texts = list(filter(_has_body, texts_in(self.steps)))
        # A store need not know an excerpt of a very short text for a copy.
        is_cut = any(getattr(step, "disguise", "verbatim") != "verbatim" for step in self.steps)
        for some in [] if is_cut else [texts, *([text] for text in texts)]:
            table = with_phrases({text: with_body(text, "") for text in some})
            self.attempt(_replaced(self.steps, table))
        tenants = [actor.tenant for actor in actors_in(self.steps)]
        stems = dict.fromkeys(stem for t in tenants for stem in _STEM.findall(t.lower()))
        for old, new in zip(stems, STEMS, strict=False):
            self.attempt(mapped(self.steps, partial(_restemmed, old=old, new=new)))
        # On a shared store, an agent's name may be all that makes a key the gate's own.
        if not (self._runner.is_shared and any(hasattr(step, "key") for step in self.steps)):
            agents = dict.fromkeys(actor.agent for actor in actors_in(self.steps))
            if not self.rename({}, dict(zip(agents, ("bot", "aide", "clerk"), strict=False))):
                self.rename({}, {agent: _TAG.sub("", agent) for agent in agents})
        if any(isinstance(step, Fill) for step in self.steps):
            self._simplify_steps(exactly=True)
        elif not has_race(self.steps):
            self.attempt(_renumbered(self.steps))


def renamed(steps: Steps, tenants: dict[str, str], agents: dict[str, str]) -> Steps:
    """Also where a query, a key or metadata holds one of the names."""
    table = {old: new for old, new in (agents | tenants).items() if len(old) >= 8}
    pattern = re.compile("|".join(map(re.escape, sorted(table, key=len, reverse=True))) or "(?!)")

    def change(each: Any) -> Any:
        if isinstance(each, Actor):
            return Actor(tenants.get(each.tenant, each.tenant), agents.get(each.agent, each.agent))
        return pattern.sub(lambda name: table[name[0]], each)

    changed: Steps = mapped(steps, change)
    return changed


def _replaced(steps: Steps, table: Mapping[Any, Any]) -> Steps:
    changed: Steps = mapped(steps, lambda each: table.get(each, each))
    return changed


def _restemmed(each: Any, old: str, new: str) -> Any:
    if isinstance(each, Actor):
        return Actor(*(_restemmed(name, old, new) for name in (each.tenant, each.agent)))
    return (
        each.replace(old, new).replace(old.upper(), new.upper()).replace(old.title(), new.title())
    )


def _renumbered(steps: Steps) -> Steps:
    written = [step.record for step in steps if isinstance(step, Write)]
    numbers = {old: new for new, old in enumerate(written, 1)}
    return [
        step.changed(**{f: numbers.get(n) for f in _NUMBERS if (n := getattr(step, f, None))})
        for step in steps
    ]


def _has_body(text: str) -> bool:
    return is_whole(text) and bool(parts(text).body)


def has_race(steps: Sequence[Operation]) -> bool:
    return any(isinstance(step, Race | SubmitAtOnce) for step in steps)


def _simpler(step: Operation) -> Iterator[Sequence[Operation]]:
    for plainer in (replace(step, worker=0), replace(step, hurried=False), *step.simpler()):
        if plainer != step:
            yield [plainer] if isinstance(plainer, Operation) else plainer
