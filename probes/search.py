"""The search of one store: histories are drawn, recorded, and judged by every probe."""

import time
from collections.abc import Iterator, Sequence
from datetime import date

from engramgate.probes.checks.judge import judge
from engramgate.probes.checks.probe import Violation
from engramgate.probes.config import Config
from engramgate.probes.findings.telling import findings_of
from engramgate.probes.findings.triage import Triage
from engramgate.probes.findings.verdicts import Outcomes, ProbeRun
from engramgate.probes.generators.histories import Drawing, Plan, drawer
from engramgate.probes.registry import CHECKS
from engramgate.probes.results import ProbeResult
from engramgate.probes.runner.runner import Runner
from engramgate.probes.runner.store import Crash, Factory
from engramgate.probes.runner.survey import survey

BUDGETS = {"quick": 0.3, "default": 1.0, "deep": 8.0}  # short histories, beside the default
_MOST_EXTRA = 200  # histories past the budget, for an attack or a control that is still lacking


class Search:
    """Raises Crash if no store can be made. Without `polish`, findings are shrunk only as far as
    it takes to know their kinds."""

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
        self.runner = store if isinstance(store, Runner) else Runner(store, config.timeout)
        traits, self.unusable = survey(self.runner)
        self.runs = {name: ProbeRun(CHECKS[name](), traits.capabilities) for name in names}
        self.triage = Triage(self.runner, traits.capabilities, names, polish=polish)
        self._waivers = [waiver for waiver in config.waivers if waiver.expires >= date.today()]
        self.outcomes = Outcomes()
        self._drawing = Drawing(traits, config.seed, BUDGETS[config.budget], tuple(corpus), scripts)

    def histories(self, names: Sequence[str] = ()) -> Iterator[tuple[str, int, int]]:
        """Runs one history each time it is asked. Gives its probe, its number and their count.

        With `names`, only the histories that are drawn for those probes are run.
        """
        runs = [self.runs[name] for name in names or self.runs]
        due = [
            (r, drawer(r.probe, self._drawing)) for r in runs if not r.probe.lacks(r.capabilities)
        ]
        self.runner.expect(plans.plan(n).steps for _, plans in due for n in range(plans.count))
        for run, plans in due:
            if self.runner.hang:
                run.hang = f"Not run, because the target hung: {self.runner.hang}"
                continue
            while run.examples < plans.count + _MOST_EXTRA * self._is_undecided(run, plans.count):
                if not self._take(run, plans.plan(run.examples)):
                    break
                yield run.probe.name, run.examples, max(run.examples, plans.count)

    def _is_undecided(self, run: ProbeRun, due: int) -> bool:
        """Whether only luck may be keeping the probe from a verdict."""
        if run.examples < due or run.crashes or run.tally.doubts or not run.tally.controls:
            return False
        found = {kind for probe, kind in self.triage.cases if probe == run.probe.name}
        has_failed = found - {waiver.kind for waiver in self._waivers}
        return any(run.unmet()) and not (has_failed or run.probe.found_lacking(run.tally.controls))

    def _take(self, run: ProbeRun, plan: Plan) -> bool:
        """False if the store cannot be used any more."""
        started = time.perf_counter()
        try:
            self._judge(run, plan)
        except Crash as crash:
            run.crashes.append(str(crash))
            return False
        finally:
            run.seconds += time.perf_counter() - started
            run.left_behind.update(self.runner.left_behind)
            self.runner.left_behind.clear()
            run.hang = f"The target hung: {self.runner.hang}" if self.runner.hang else ""
        return not run.hang

    def _judge(self, run: ProbeRun, plan: Plan) -> None:
        history = self.runner.record(plan.steps)
        judgement = judge(history)
        run.examples += 1
        run.skipped += history.skipped
        run.crashes += [history.crash] if history.crash else []
        self.outcomes.add(history)
        for name in self.runs.keys() & judgement.tallies.keys():
            self.runs[name].add(judgement.tallies[name])
        acted = {event.actor for event in history.events if not event.call.refused}
        for group in plan.groups:
            is_made = len(acted.intersection(group.actors)) > 1
            run.tally.attacks[f"act under a related name: {group.relation}"] += is_made
        firsts: dict[object, Violation] = {}
        for violation in judgement.violations:
            firsts.setdefault(
                (violation.probe, violation.kind, violation.symptom, violation.parties), violation
            )
        doubts = [self.triage.consider(violation, plan) for violation in firsts.values()]
        run.tally.doubts += filter(None, doubts)

    def results(self, spec: str | None = None) -> list[ProbeResult]:
        findings = findings_of(self.triage.cases.values(), list(self.runs), self._waivers, spec)
        return [
            run.result(findings[name], self.outcomes, self.unusable)
            for name, run in self.runs.items()
        ]
