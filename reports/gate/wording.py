"""The sentences that the page, the terminal and JUnit share, so that they cannot disagree."""

from pathlib import Path

from engramgate.probes import PROBES
from engramgate.probes.results import Finding, GateResult
from engramgate.reports.commands import python_command
from engramgate.reports.wording import counted


def headline(result: GateResult) -> str:
    causes = [f for probe in result.probes for f in probe.findings if not f.same_as]
    waived = sum(bool(finding.waiver) for finding in causes)
    if result.verdict == "fail":
        also = f", and {waived} waived" if waived else ""
        return f"Failed: {counted(len(causes) - waived, 'finding')}{also}"
    if result.verdict == "waived":
        return f"Waived: {counted(waived, 'finding')}, and no other"
    if result.verdict == "pass":
        return "Passed: nothing found" + " within the cap" * bool(result.stopped)
    return "No conclusion"


def standing(finding: Finding) -> str:
    """A finding's kind, by which it can be waived, and whether it is."""
    parts = [finding.kind]
    if finding.same_as:
        parts.append(f"probably the same bug as in {finding.same_as}")
    if waiver := finding.waiver:
        parts.append(f"waived through {waiver.expires}: {waiver.reason}")
    return ", ".join(parts)


def reproduction(finding: Finding, folder: Path) -> str:
    """The command that shows a finding again. `folder` is the run's, as the user would type it."""
    return python_command(folder / finding.script_name)


def explanation(result: GateResult) -> str:
    """Accounts for every probe, so that a pass never hides one that could not run."""
    outcomes = {
        "fail": "failed",
        "error": "crashed",
        "inconclusive": "reached no conclusion",
        "waived": "had only waived findings",
        "pass": "passed",
        "unsupported": "could not run on this store",
    }
    verdicts = [probe.verdict for probe in result.probes]
    parts = [f"{verdicts.count(v)} {words}" for v, words in outcomes.items() if v in verdicts]
    histories = counted(sum(probe.examples for probe in result.probes), "history", "histories")
    histories += f", in {counted(result.calls, 'call')}" * bool(result.calls)
    histories += f" ({result.shrinking_calls:,} of them to shrink findings)" * bool(
        result.shrinking_calls
    )
    histories += f", and stopped {result.stopped}" * bool(result.stopped)
    return f"Of {counted(len(verdicts), 'probe')}, {', '.join(parts)}. The gate ran {histories}."


def reasons(result: GateResult) -> dict[str, str]:
    """Each reason for a verdict once, with the probes that give it."""
    given = dict.fromkeys(probe.reason for probe in result.probes if probe.reason)
    return {why: ", ".join(p.name for p in result.probes if p.reason == why) for why in given}


def not_tested(result: GateResult) -> list[tuple[str, list[str]]]:
    """What this run says nothing about, by subject."""
    gaps = []
    for probe in result.probes:
        unfinished = probe.verdict in ("unsupported", "inconclusive", "error")
        lines = [f"The whole claim, because the verdict is {probe.verdict}."] if unfinished else []
        gaps.append((probe.name, [*lines, *probe.not_tested]))
    ran = {probe.name for probe in result.probes}
    gaps += [
        (name, ["The whole claim, because this probe was not selected."])
        for name in PROBES
        if name not in ran
    ]
    general = [
        "Histories other than those generated: a pass is evidence, not proof.",
        "Ways into the store other than the target's methods.",
    ]
    if result.corpus is None:
        general.append("Real texts: this run had no corpus.")
    return [(subject, lines) for subject, lines in [*gaps, ("Every probe", general)] if lines]
