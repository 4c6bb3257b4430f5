"""Each probe's test: its outcome, and what it says of a finding."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from textwrap import indent

import pytest

from engramgate._readable import one_line, readable
from engramgate.errors import EngramgateError, InputError
from engramgate.probes.in_pytest.regressions import file_for
from engramgate.probes.in_pytest.runs import Run, run_for
from engramgate.probes.in_pytest.subject import Subject, Test, failure
from engramgate.probes.pytest_plugin import TOLD
from engramgate.probes.registry import probe_names
from engramgate.probes.results import Finding, ProbeResult
from engramgate.probes.search import FIRST_FINDING


def gate_test(subject: Subject, probes: Sequence[str] | None) -> Test:
    names = probe_names() if probes is None else list(probes)
    if not names or not set(names) <= set(probe_names()):
        raise InputError(f"probes must list some of {', '.join(probe_names())}, not {probes!r}")

    def test_gate(probe: str, request: pytest.FixtureRequest, **_: object) -> None:
        # Now, since a run that must be given up is told from another thread.
        folder = request.getfixturevalue("tmp_path")
        explain = partial(_explain, subject, request, folder)
        run = run_for(subject, request, lambda run: explain(run, run.result.probes))
        if isinstance(run, EngramgateError):
            raise failure(run)
        whole = run.result
        if run.was_signalled:
            request.session.shouldstop = f"engramgate stopped {whole.stopped}"
            pytest.fail(explain(run, whole.probes), pytrace=False)
        (result,) = (each for each in whole.probes if each.name == probe)
        lines = [*whole.not_tested[: bool(whole.stopped)], *set(whole.notes) & {*whole.not_tested}]
        request.node.user_properties += [(TOLD, line) for line in sorted(lines)]
        if result.verdict == "unsupported" and probe not in subject.config(request).require:
            pytest.skip(f"{probe} is unsupported: {one_line(result.reason)}")
        if result.verdict == "inconclusive" and whole.stopped == FIRST_FINDING:
            pytest.skip(one_line(result.reason))
        for note in whole.notes:
            request.node.add_report_section("call", "engramgate", readable(note))
        if result.verdict == "waived":
            pytest.xfail(explain(run, [result]))
        if result.verdict != "pass":
            pytest.fail(explain(run, [result]), pytrace=False)

    return pytest.mark.parametrize("probe", names)(subject.as_test(test_gate, "probe"))


def _explain(
    subject: Subject,
    request: pytest.FixtureRequest,
    folder: Path,
    run: Run,
    results: Sequence[ProbeResult],
) -> str:
    whole, parts = run.result, []
    for result in results:
        for finding in result.findings:
            parts.append(_story(finding))
            # A script has no fixtures to give the factory.
            parts += [] if subject.fixtures else [_script(finding, folder)]
            source = run.tests[result.name, finding.kind]
            parts.append(_test(subject, request, result.name, finding, source))
        if result.verdict not in ("fail", "waived") and result.reason:
            parts.append(f"{result.name} did not pass ({result.verdict}): {result.reason}")
    parts += (
        [f"The gate made {whole.calls:,} calls. {whole.not_tested[0]}"] if whole.stopped else []
    )
    parts += [*whole.notes, f"Repeat this run with --engramgate-seed={whole.seed}"]
    return readable("\n\n".join(parts))


def _story(finding: Finding) -> str:
    title = f"{finding.summary} ({finding.kind}{', waived' if finding.waiver else ''})"
    steps = [f"  {n}. {step}" for n, step in enumerate(finding.steps, 1)]
    return "\n".join([title, *steps, *(f"  {line}" for line in finding.prompt_lines())])


def _script(finding: Finding, folder: Path) -> str:
    """In full as well, because a CI job's temporary folder is gone when its log is read."""
    script = folder / finding.script_name
    script.write_text(finding.script, encoding="utf-8", errors="backslashreplace")
    return f"Reproduction: {script}\n{indent(finding.script, '    ')}".rstrip()


def _test(
    subject: Subject, request: pytest.FixtureRequest, probe: str, finding: Finding, source: str
) -> str:
    file = file_for(request.node, probe, finding.kind)
    if finding.same_as:
        return f"This looks like the same bug as {finding.same_as}."
    if request.config.getoption("engramgate_save", None) and not finding.waiver:
        try:
            with file.open("x", encoding="utf-8") as stream:
                stream.write(source)
        except FileExistsError:
            return f"{file} is there already, and was left as it is."
        except OSError as error:
            return f"{file} cannot be written: {error.strerror}"
        return f"Saved as a test: {file}"
    advice = "To keep it as a test, run again with --engramgate-save"
    if not subject.fixtures:
        return f"{advice}."
    return f"{advice}, or save this as {file}:\n{indent(source, '    ')}".rstrip()
