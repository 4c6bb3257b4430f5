"""JUnit XML: one test case a probe. Only a pass looks like a pass."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from engramgate._readable import readable
from engramgate.probes.results import FORMAT_VERSION, GateResult, ProbeResult
from engramgate.reports.gate.wording import reproduction, standing

_ELEMENTS = {
    "fail": "failure",
    "error": "error",
    "inconclusive": "error",
    "unsupported": "skipped",
    "waived": "skipped",
}


def gate_junit(result: GateResult, folder: Path) -> str:
    outcomes = [_ELEMENTS.get(probe.verdict) for probe in result.probes]
    totals = {
        "name": "engramgate",
        "tests": str(len(outcomes)),
        "failures": str(outcomes.count("failure")),
        "errors": str(outcomes.count("error")),
        "time": f"{result.seconds:.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, skipped=str(outcomes.count("skipped")))
    properties = SubElement(suite, "properties")
    facts = {"format_version": FORMAT_VERSION, "target": result.target, "seed": result.seed}
    for name, value in (facts | {"budget": result.budget} | result.versions).items():
        SubElement(properties, "property", name=name, value=str(value))
    suite.extend([_case(probe, folder) for probe in result.probes])
    if lines := dict.fromkeys((*result.not_tested, *result.notes)):
        SubElement(suite, "system-out").text = "\n".join(lines)
    # ElementTree escapes markup, but writes control characters that XML cannot hold.
    for element in root.iter():
        element.attrib = {key: readable(value) for key, value in element.attrib.items()}
        element.text = element.text and readable(element.text)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _case(probe: ProbeResult, folder: Path) -> Element:
    case = Element("testcase", classname="engramgate", name=probe.name, time=f"{probe.seconds:.3f}")
    if probe.verdict != "pass":
        findings = sorted(probe.findings, key=lambda finding: bool(finding.waiver))
        is_found = findings and probe.verdict in ("fail", "waived")
        message = findings[0].summary if is_found else probe.reason
        outcome = SubElement(case, _ELEMENTS[probe.verdict], type=probe.verdict, message=message)
        lines = [probe.reason] if probe.reason else []
        for finding in probe.findings:
            lines += [finding.summary, *(f"  {n}. {s}" for n, s in enumerate(finding.steps, 1))]
            lines += finding.prompt_lines()
            lines += [f"Kind: {standing(finding)}"]
            lines += [f"Show it again: {reproduction(finding, folder)}", ""]
        outcome.text = "\n".join(lines)
    return case
