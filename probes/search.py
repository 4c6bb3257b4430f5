"""The search of one store: histories are drawn, recorded, and judged by every probe.

Calls are what a run costs, so the cheap and likely histories come first. Every run opens with
brief ones, and `quick` is that opening alone. The full ones follow, the probes taking turns, and
the large scripts come last.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import accumulate, chain

from engramgate.probes.checks.judge import judge
from engramgate.probes.checks.probe import Violation
from engramgate.probes.config import Config
from engramgate.probes.findings.telling import findings_of
from engramgate.probes.findings.triage import Triage
from engramgate.probes.findings.verdicts import Outcomes, ProbeRun
from engramgate.probes.generators.drills import DRILLS, Drill
from engramgate.probes.generators.histories import Drawing, drawer, drilled
from engramgate.probes.generators.plan import Plan
from engramgate.probes.history import History
from engramgate.probes.registry import CHECKS
from engramgate.probes.results import ProbeResult
from engramgate.probes.runner.meter import Meter, Stopped
from engramgate.probes.runner.pulse import Pulse
from engramgate.probes.runner.runner import Runner
from engramgate.probes.runner.store import Crash, Factory
from engramgate.probes.runner.survey import survey

FIRST_FINDING = "at its first finding"
BUDGETS = {"quick": 0.0, "default": 1.0, "deep": 8.0}  # full histories, beside the default
OPENING = 1_000  # calls, though the drills are always finished
# A probe that lacks a required attack or control has the end of the opening, and may prolong it.
_EVEN_OPENING, _LONGEST_OPENING = 800, 3_000
_MOST_EXTRA = 200  # full histories past the budget, for one that is lacking even then
_SHRINKING = 5_000  # calls for all the findings of a run that is meant to be cheap


def meter_for(config: Config) -> Meter:
    is_cheap = config.max_calls or config.budget == "quick"
    shrinking = max(config.max_calls or 0, _SHRINKING) if is_cheap else math.inf
    return Meter(config.max_calls, config.max_seconds, shrinking)


class Search:
    """Raises Crash if no store can be made, and Stopped if a cap comes before the first history.
    Without `polish`, findings are shrunk only as far as it takes to know their kinds."""

    def __init__(
        self,
        store: Factory | Runner,
        names: Sequence[str],
        config: Config,
        corpus: Sequence[str] = (),
        *,
        scripts: bool = True,
        polish: bool = True,
    ) -> None:
        if not isinstance(store, Runner):
            store = Runner(store, config.timeout, meter_for(config))
        self.runner, self.meter, self._config = store, store.meter, config
        traits, self.unusable = survey(self.runner)
        self.capabilities = traits.capabilities
        self.runs = {name: ProbeRun(CHECKS[name](), self.capabilities) for name in names}
        self.triage = Triage(self.runner, self.capabilities, names, polish=polish)
        self._waivers = [waiver for waiver in config.waivers if waiver.expires >= date.today()]
        self.outcomes, self._pulse = Outcomes(), Pulse(self.runner)
        self._drilled: set[Drill] = set()
        self._cut = False  # the last history, before its end
        self._drawing = Drawing(traits, config.seed, BUDGETS[config.budget], tuple(corpus), scripts)
        self.drawers = {
            run: drawer(run.probe, self._drawing)
            for run in self.runs.values()
            if not run.probe.lacks(run.capabilities)
        }

    def expected_calls(self) -> int:
        """Those of the search, if nothing is found."""
        parts = chain([OPENING], *(plans.expected_calls() for plans in self.drawers.values()))
        for total in accumulate(parts):
            if self.meter.most_calls and total >= self.meter.most_calls:
                return self.meter.most_calls
        return int(float(f"{total:.2g}"))

    def histories(self, names: Sequence[str] = ()) -> Iterator[tuple[str, int, int]]:
        """Runs one history each time it is asked. Gives its probe, its number and their count.

        With `names`, only the histories that are drawn for those probes are run.
        """
        runs = [run for run in self.drawers if not names or run.probe.name in names]
        return self._run(chain(self._opening(runs), self._full(runs)))

    def opening(self) -> Iterator[tuple[str, int, int]]:
        """The same, for those of the opening alone."""
        return self._run(self._opening(list(self.drawers)))

    def _run(self, plans: Iterator[tuple[ProbeRun, Plan]]) -> Iterator[tuple[str, int, int]]:
        for run, plan in plans:
            if not self._take(run, plan):
                break
            yield (
                run.probe.name,
                run.examples,
                run.examples + max(0, self.drawers[run].count - run.fulls),
            )

    def _opening(self, runs: list[ProbeRun]) -> Iterator[tuple[ProbeRun, Plan]]:
        for drill, run in self._drills(runs):
            self._drilled.add(drill)
            yield run, drilled(drill, self._drawing)
        while (calls := self.meter.searching) < _LONGEST_OPENING:
            undecided = list(filter(self._is_undecided, runs))
            if not (due := undecided * (calls > _EVEN_OPENING) or runs * (calls < OPENING)):
                return
            run = min(due, key=lambda run: run.briefs / self.drawers[run].share)
            run.briefs += 1
            yield run, self.drawers[run].brief.plan(run.briefs - 1)

    def _drills(self, runs: list[ProbeRun]) -> Iterator[tuple[Drill, ProbeRun]]:
        """Those that are still to be run, each with the first of its probes."""
        for drill in DRILLS if self._drawing.scripts else ():
            run = next((run for run in runs if run.probe.name in drill.probes), None)
            is_due = run and run.capabilities.issuperset(drill.needs) and drill not in self._drilled
            if run and is_due and drilled(drill, self._drawing).steps:
                yield drill, run

    def _full(self, runs: list[ProbeRun]) -> Iterator[tuple[ProbeRun, Plan]]:
        turns = [
            (number >= plans.count - plans.large, number / plans.count, run, number)
            for run, plans in self.drawers.items()
            for number in range(run.fulls, plans.count * (run in runs))
        ]
        turns.sort(key=lambda turn: turn[:2])
        self.runner.expect(self.drawers[run].full.plan(number).steps for *_, run, number in turns)
        for *_, run, number in turns:
            run.fulls += 1
            yield run, self.drawers[run].full.plan(number)
        for run in (run for run in runs if self.drawers[run].count):
            while self._is_undecided(run) and run.fulls < self.drawers[run].count + _MOST_EXTRA:
                run.fulls += 1
                yield run, self.drawers[run].full.plan(run.fulls - 1)

    def _is_undecided(self, run: ProbeRun) -> bool:
        """Whether only luck may be keeping the probe from a verdict."""
        if run.crashes or run.tally.doubts or not (run.tally.controls or run.briefs < 8):
            return False
        is_settled = self._has_failed(run) or run.probe.found_lacking(run.tally.controls)
        return any(run.unmet()) and not is_settled

    def _has_failed(self, run: ProbeRun) -> bool:
        found = {kind for probe, kind in self.triage.cases if probe == run.probe.name}
        return bool(found - {w.kind for w in self._waivers if w.probe == run.probe.name})

    def _take(self, run: ProbeRun, plan: Plan) -> bool:
        """False if the search must end."""
        started, broken = time.perf_counter(), ""
        try:
            self._judge(run, plan, history := self.runner.record(plan.steps))
            with suppress(Stopped):
                broken = self._pulse.failure(history)
        except Stopped as stopped:
            if stopped.history and stopped.history.events:
                self._judge(run, plan, stopped.history)
            self._cut = True
        except Crash as crash:
            broken = f"The target crashed: {crash}"
        finally:
            run.seconds += time.perf_counter() - started
            run.left_behind.update(self.runner.left_behind)
            self.runner.left_behind.clear()
        if self.runner.hang:
            broken = f"The target hung: {self.runner.hang}"
        # What ends the gate may have ended the store's own processes too.
        for each in self.drawers if not self.meter.is_interrupted else ():
            each.breakdown = broken
        return not (broken or self.meter.reason)

    def _judge(self, run: ProbeRun, plan: Plan, history: History) -> None:
        judgement = judge(history)
        run.examples += 1
        run.skipped += history.skipped
        run.crashes += [history.crash] if history.crash and not self.meter.is_interrupted else []
        self.outcomes.add(history)
        for name in self.runs.keys() & judgement.tallies.keys():
            self.runs[name].add(judgement.tallies[name])
        acted = {event.actor for event in history.events if not event.call.refused}
        for group in plan.groups:
            is_made = len(acted.intersection(group.actors)) > 1
            run.tally.attacks[f"act under a related name: {group.relation}"] += is_made
        firsts: dict[object, Violation] = {}
        for violation in sorted(judgement.violations, key=lambda v: bool(v.passage)):
            firsts.setdefault(
                (violation.probe, violation.kind, violation.symptom, violation.parties), violation
            )
        for violation in firsts.values():
            run.tally.doubts += filter(None, [self.triage.consider(violation, plan)])
            if self._config.fail_fast and any(map(self._has_failed, self.drawers)):
                self.meter.interrupt(FIRST_FINDING)
                return

    def not_reached(self) -> list[str]:
        """What a run that ended early left out."""
        if not self.meter.reason:
            return []
        left = list(dict.fromkeys(drill.subject for drill, _ in self._drills(list(self.drawers))))
        drawn = sum(max(0, p.count - p.large - run.fulls) for run, p in self.drawers.items())
        large = sum(min(p.large, max(0, p.count - run.fulls)) for run, p in self.drawers.items())
        left += [f"{drawn:,} longer random histories"] * bool(drawn)
        left += [f"{large:,} of the histories with many records, tenants or calls"] * bool(large)
        left = ["the end of the current history"] * self._cut + left or ["more random histories"]
        return [f"The run stopped {self.meter.reason}. Not reached: {'; '.join(left)}."]

    def results(self, spec: str | None = None) -> list[ProbeResult]:
        config = replace(self._config, target=spec)
        findings = findings_of(self.triage.cases.values(), list(self.runs), self._waivers, config)
        return [
            run.result(findings[name], self.outcomes, self.unusable, self.meter)
            for name, run in self.runs.items()
        ]
