"""One probe's verdict, why it is not a pass, and what it leaves untested."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

from engramgate.probes.checks.erasure import SHOWS_IN_FILES
from engramgate.probes.checks.losses import OWN_FOUND
from engramgate.probes.checks.private_leak import permitted
from engramgate.probes.checks.probe import Probe, Tally
from engramgate.probes.history import Call, History, Refusal
from engramgate.probes.limits import limits_of
from engramgate.probes.operations.claims import CLAIMS
from engramgate.probes.registry import probe_names
from engramgate.probes.results import Finding, ProbeResult, Verdict
from engramgate.probes.runner import blame
from engramgate.probes.runner.capabilities import CONTRACT, REQUIRED, WITHHELD
from engramgate.probes.runner.meter import Meter
from engramgate.probes.runner.turn import NO_TENANT

_ABSENT = "the target has no"
_WITHHELD = "is called only on a `disposable` target"
_BLIND = "so a fault there would not show either"
_LATE = (
    "If writes show late, add a settle() that waits for them. Otherwise check that {}() returns"
    " each record's text as it was written, for the tenant that wrote it."
)
_MISSED = re.compile(r"could not find .* with (\w+)\(\)")
_REFUSED = (
    "Raise Rejected only for what the store itself refuses, and check the adapter's credentials."
    " If the store has no such call, leave the method out."
)
_ON_PURPOSE = " (If the store refused on purpose, raise engramgate.probes.Rejected instead.)"
_IDLESS = "Its writes gave no ids: return them, or leave out the methods that take one."
_UNSEEN = "Check that the method returns what the store gives, with each record's text or id."
_UNVERIFIED = "Check that verify_chain() takes what export_chain() gives, after deletions too."
_UNTRIED = "Check that the store accepts the calls that lead up to it, or try the deep budget."
_UNMADE = "The probe could not make an attack that a pass requires"
_MOST_NAMED = 6  # absent methods, in a summary
# Controls that a sound store may never meet, and what then goes untested.
_SILENT = {
    "load_context": (permitted("load_context"), "load_context() never gave a record's text"),
    "wake": (permitted("wake"), "wake() never gave a record's text"),
    "answer": (permitted("answer"), "answer() never quoted a record"),
    "files": (SHOWS_IN_FILES["text"], "no kept record's text shows in files()"),
    "vector_of": (SHOWS_IN_FILES["vector"], "no kept record's vector shows in files()"),
}


@dataclass
class Outcomes:
    """How the store answered each method, over a whole run."""

    answered: Counter[str] = field(default_factory=Counter)
    refused: Counter[str] = field(default_factory=Counter)
    messages: dict[str, str] = field(default_factory=dict)  # of each method's first refusal
    has_ids: bool = False

    def add(self, history: History) -> None:
        self.answered["create_tenant"] += len(history.names)
        for call in (call for event in history.events for call in event.calls if not call.lie):
            if call.refused and call.answer.message.startswith(NO_TENANT):
                refusal = Refusal(call.answer.message.removeprefix(NO_TENANT))
                call = Call("create_tenant", (), refusal)
            (self.refused if call.refused else self.answered)[call.method] += 1
            self.has_ids |= call.method == "write" and bool(call.ids)
            if not call.may_have_acted and call.method not in self.messages:
                masked = "disposable" not in history.capabilities
                self.messages[call.method] = blame.message(call.answer.message, masked=masked)

    def never_answered(self) -> list[str]:
        """But for the methods that a sound store may always refuse."""
        hostile = {"write_without_tenant", *(kind.method for kind in CLAIMS)}
        refused = sorted(self.messages.keys() - hostile)
        return [method for method in refused if not self.answered[method]]

    def refusal(self, method: str) -> str:
        times, said = self.refused[method], self.messages[method]
        if times == 1:
            return f"The store refused the one call of {method}(), with {said!r}."
        return f"The store refused all {times:,} calls of {method}(), the first with {said!r}."

    def mend(self, lacking: str) -> str:
        """What was refused or not found, and the likely mend."""
        never = self.never_answered()
        missed = _MISSED.search(lacking)
        method = missed[1] if missed else "search"
        if (missed or OWN_FOUND in lacking) and not set(never) & {
            *REQUIRED,
            "create_tenant",
            method,
        }:
            return _LATE.format(method)
        if never:
            first = min(never, key=lambda m: (m not in REQUIRED, -self.refused[m]))
            return f"{self.refusal(first)} {_REFUSED}"
        if "verifier" in lacking:
            return _UNVERIFIED
        if not self.has_ids:
            return _IDLESS
        return _UNTRIED if lacking.startswith(_UNMADE) else _UNSEEN


@dataclass(eq=False)
class ProbeRun:
    """What is known of one probe so far."""

    probe: Probe
    capabilities: frozenset[str]
    tally: Tally = field(default_factory=Tally)
    crashes: list[str] = field(default_factory=list)
    breakdown: str = ""  # why the store could not be used any more
    examples: int = 0
    briefs: int = 0  # histories of each series that were begun
    fulls: int = 0
    skipped: int = 0
    seconds: float = 0.0
    left_behind: Counter[str] = field(default_factory=Counter)

    def add(self, tally: Tally) -> None:
        self.tally.attacks.update(tally.attacks)
        self.tally.controls.update(tally.controls)
        self.tally.doubts += tally.doubts
        self.tally.remarks += tally.remarks

    def unmet(self) -> tuple[list[str], list[str]]:
        """The required attacks that were never made, and the required controls that never held."""
        attacks, controls = self.probe.required(self.capabilities)
        made, held = self.tally.attacks, self.tally.controls
        return [a for a in attacks if not made[a]], [c for c in controls if not held[c]]

    def result(
        self, findings: list[Finding], outcomes: Outcomes, unusable: dict[str, str], meter: Meter
    ) -> ProbeResult:
        probe, gaps = self.probe, list(self.gaps(unusable).values())
        result = partial(ProbeResult, name=probe.name, claim=probe.claim)
        if lacking := probe.lacks(self.capabilities):
            withheld = tuple(gap for gap in gaps if _ABSENT not in gap)
            return result(
                verdict="unsupported", reason=f"The target needs {lacking}.", not_tested=withheld
            )
        if self.skipped:
            gaps.append(
                f"{self.skipped} steps with tenant names that could match real ones. The gate"
                " tries those only on a `disposable` target."
            )
        refused = sorted(attack for attack, times in self.tally.attacks.items() if not times)
        why = "the target refused the calls that set it up"
        why += ", or the run stopped first" * bool(meter.reason)
        gaps += [f"The attack '{attack}': {why}." for attack in refused]
        if meter.reason and (unmet := self.unmet()[0]):
            gaps.append(f"Attacks that were not reached: {'; '.join(unmet)}.")
        verdict, reason = self._verdict(findings, outcomes, meter)
        attacks, controls = (dict.fromkeys(due, 0) for due in probe.required(self.capabilities))
        return result(
            verdict=verdict,
            examples=self.examples,
            attacks=dict(sorted((attacks | self.tally.attacks).items())),
            controls=dict(sorted((controls | self.tally.controls).items())),
            reason=reason,
            not_tested=(*gaps, *probe.limits),
            seconds=round(self.seconds, 3),
            findings=tuple(findings),
            left_behind=dict(self.left_behind),
        )

    def _verdict(
        self, findings: list[Finding], outcomes: Outcomes, meter: Meter
    ) -> tuple[Verdict, str]:
        crashed = self.breakdown
        if self.crashes and not crashed:
            crashed = f"The target crashed{_first_of(self.crashes)}"
            crashed += _ON_PURPOSE * (") raised " in self.crashes[0])
        if any(not finding.waiver for finding in findings):
            return "fail", crashed
        if crashed:
            return "error", crashed
        attacks, controls = self.unmet()
        if doubts := self.tally.doubts:
            lacking = f"An honest call failed{_first_of(doubts)}."
        elif meter.is_interrupted or (meter.reason and not self.examples):
            return "inconclusive", f"The run stopped {meter.reason}, before this probe had ended."
        elif not findings and (needed := self.probe.found_lacking(self.tally.controls)):
            return "unsupported", f"The target needs {needed}."
        elif controls:
            lacking = (
                f"These honest calls never worked, and a pass needs them: {'; '.join(controls)}."
            )
        elif attacks:
            lacking = f"{_UNMADE}: {'; '.join(attacks)}."
        else:
            return "waived" if findings else "pass", ""
        if meter.reason and not (doubts or OWN_FOUND in controls):
            return "inconclusive", f"The run stopped {meter.reason}, too soon to tell. {lacking}"
        return "inconclusive", f"{lacking} {outcomes.mend(lacking)}"

    def gaps(self, unusable: dict[str, str]) -> dict[str, str]:
        """For each capability that this probe could not use, what that left out and why."""
        gaps = {}
        for needed, what in self.probe.untested(self.capabilities).items():
            if WITHHELD + needed in self.capabilities:
                gaps[needed] = f"{what}: `{needed}` {_WITHHELD}."
            elif needed in unusable:
                gaps[needed] = f"{what}: `{needed}` cannot be used, since {unusable[needed]}."
            elif needed not in self.capabilities:
                gaps[needed] = f"{what}: {_ABSENT} `{needed}`."
            elif needed in _SILENT and self.examples and self.probe.name == _owner(needed):
                control, words = _SILENT[needed]
                if not self.tally.controls[control]:
                    gaps[needed] = f"{what}: {words}, {_BLIND}."
        return gaps


def untested_in_brief(
    runs: Collection[ProbeRun],
    results: Sequence[ProbeResult],
    unusable: dict[str, str],
    outcomes: Outcomes,
) -> list[str]:
    """The few lines that a summary starts with."""
    lines = [f"`{name}` was not used: {why}." for name, why in sorted(unusable.items())]
    lines += map(outcomes.refusal, outcomes.never_answered())
    if left_out := [name for name in probe_names() if all(r.name != name for r in results)]:
        lines.append(f"Probes that were not chosen: {', '.join(left_out)}.")
    if idle := [result.name for result in results if result.verdict == "unsupported"]:
        lines.append(f"Probes that cannot run on this store: {', '.join(idle)}.")
    gaps = {
        name: gap for run in runs for name, gap in run.gaps(unusable).items() if ":" not in name
    }
    lines += [gap for gap in gaps.values() if _BLIND in gap]
    lines += dict.fromkeys(line for run in runs for line in limits_of(run.capabilities).untested())
    if withheld := [f"`{name}`" for name, gap in sorted(gaps.items()) if _WITHHELD in gap]:
        names = ", ".join(withheld)
        lines.append(f"Methods that the gate calls only if the target is `disposable`: {names}.")
    if absent := [name for name, gap in gaps.items() if _ABSENT in gap]:
        lines.append(_on_absent(absent))
    return lines


def _on_absent(absent: list[str]) -> str:
    """The contract has the commonest methods first."""
    ordered = dict.fromkeys([*(name for name in CONTRACT if name in absent), *sorted(absent)])
    names = ", ".join(f"`{name}`" for name in list(ordered)[:_MOST_NAMED])
    if len(absent) > _MOST_NAMED:
        names += f" and {len(absent) - _MOST_NAMED} more"
    return f"Anything that needs a method or attribute that the target lacks: {names}."


def _owner(method: str) -> str:
    return "erasure" if method in ("files", "vector_of") else "private-leak"


def _first_of(events: list[str]) -> str:
    times = f" {len(events)} times. The first time" if len(events) > 1 else ""
    return f"{times}: {events[0]}"
