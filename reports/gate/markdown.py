"""summary.md: a run in brief, for a CI job's page or a pull request."""

import re
from pathlib import Path
from textwrap import fill

from engramgate._readable import one_line
from engramgate.probes.results import Finding, GateResult
from engramgate.reports.gate import wording

MARK = "<!-- engramgate summary -->"
# GitHub drops a job's summary of over 1 MiB.
_MOST_FINDINGS, _MOST_STEPS, _LONGEST_LINE = 20, 12, 400


def gate_summary(result: GateResult, folder: Path) -> str:
    run = f"Target {_text(result.target)}, seed {result.seed}, budget {result.budget}."
    parts = [MARK, f"## engramgate · {wording.headline(result)}", wording.explanation(result), run]
    rows = ["| Probe | Verdict | Histories | Findings |", "| --- | --- | ---: | ---: |"]
    for probe in result.probes:
        verdict = (
            probe.verdict if probe.verdict in ("pass", "unsupported") else f"**{probe.verdict}**"
        )
        name = _text(probe.name).replace("|", "\\|")
        rows.append(f"| {name} | {verdict} | {probe.examples:,} | {len(probe.findings)} |")
    parts.append("\n".join(rows))
    findings = [(p.name, f) for p in result.probes for f in p.findings if not f.same_as]
    findings.sort(key=lambda each: bool(each[1].waiver))
    for name, finding in findings[:_MOST_FINDINGS]:
        parts += _finding(name, finding, folder)
    if more := len(findings[_MOST_FINDINGS:]):
        parts.append(f"The report has {more:,} more.")
    reasons = [f"{names}: {reason}" for reason, names in wording.reasons(result).items()]
    notes = [note for note in result.notes if note not in result.not_tested]
    for heading, lines in (("Not tested", result.not_tested), ("Notes", [*reasons, *notes])):
        parts += [f"### {heading}", _block(list(lines))] * bool(lines)
    return "\n\n".join(parts) + "\n"


def _finding(probe: str, finding: Finding, folder: Path) -> list[str]:
    steps = [f"{number}. {step}" for number, step in enumerate(finding.steps, 1)]
    if len(steps) > _MOST_STEPS:
        steps[_MOST_STEPS // 2 : -_MOST_STEPS // 2] = ["..."]
    return [
        f"### {_text(probe)}: {_text(wording.standing(finding))}",
        _block([finding.summary, "", *steps, *finding.prompt_lines()]),
        "Show it again, from the folder where the gate ran:",
        _fenced(wording.reproduction(finding, folder), "sh"),
    ]


def _text(text: str) -> str:
    """As code, where no link, mention or markup is made of a store's words."""
    fence = _fence(text := one_line(text)[:_LONGEST_LINE], 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _block(lines: list[str]) -> str:
    body = "\n".join(
        fill(one_line(line)[: _LONGEST_LINE * 3], 100, subsequent_indent="   ") for line in lines
    )
    return _fenced(body, "text")


def _fenced(body: str, language: str) -> str:
    return f"{_fence(body, 3)}{language}\n{body}\n{_fence(body, 3)}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
